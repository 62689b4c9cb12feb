//! Writes out the assignments of strided sections that flang leaves to its runtime, as `u(1, :) = u(n, :)`.
//!
//! The two sides may overlap, so the elements go by way of a temporary. Even that is faster than the
//! runtime, which copies such a section one element at a time.

use itertools::Itertools;

use super::array::Array;
use super::is_assignment;
use crate::frontend::ir::cfg::Cfg;
use crate::llvm::Opcode::LLVMMul;
use crate::llvm::{Builder, Function, Metadata, Module, Value};

/// Replaces one call in a loop, and returns whether there was one.
pub fn expand(module: &Module, function: Function) -> bool {
    let Ok(cfg) = Cfg::new(function) else { return false };
    let all = cfg.repeated().filter(|&call| is_assignment(call)).collect_vec();
    ["malloc", "free"].iter().all(|name| module.can_import(name))
        && all.into_iter().any(|call| expand_one(module, &cfg, call).is_some())
}

fn expand_one(module: &Module, cfg: &Cfg, call: Value) -> Option<()> {
    let [target, source] = [0, 1].map(|at| Array::made_for(module, cfg, call, call.operand(at)));
    let ((target, fills), (source, more)) = target.zip(source)?;
    let bytes = source.element_bytes.as_int().filter(|bytes| [1, 2, 4, 8, 16].contains(bytes))?;
    // A stride that is merely loaded, as a pointer's is, mostly turns out to be that of a column.
    let is_strided = |side: &Array| {
        side.dimensions.first().is_some_and(|&[_, _, stride]| {
            stride.is_a(LLVMMul) || stride.as_int().is_some_and(|stride| stride != bytes)
        })
    };
    let are_alike = target.element_bytes == source.element_bytes
        && target.dimensions.len() == source.dimensions.len();
    (are_alike && (is_strided(&target) || is_strided(&source))).then_some(())?;

    let (builder, index) = (Builder::before(module, call), module.int(64));
    let (mut size, mut dimensions) = (source.element_bytes, Vec::new());
    for &[_, extent, _] in &target.dimensions {
        dimensions.push([index.constant(1), extent, size]);
        size = builder.mul_nsw(size, extent);
    }
    let ty = module.pointer().function(&[index], false);
    let base = builder.call_as(ty, module.declare("malloc", ty).value(), &[size]);
    let (temporary, tag) = (Array { base, dimensions, ..source }, data_tag(module, fills[0]));
    for (to, from) in [(&temporary, &source), (&target, &temporary)] {
        let (load, store) = to.copy_from(module, from, module.int(8 * bytes as u32), 1, call);
        [load, store].iter().for_each(|access| access.set_metadata("tbaa", tag));
    }
    let ty = module.void().function(&[module.pointer()], false);
    Builder::before(module, call).call_as(ty, module.declare("free", ty).value(), &[base]);
    fills.into_iter().chain(more).chain([call]).for_each(Value::erase);
    Some(())
}

/// flang's type tag for all that is not a descriptor, given an access to one.
fn data_tag(module: &Module, fill: Value) -> Option<Metadata> {
    let [name, parent, offset] = fill.metadata("tbaa")?.operands().first()?.operands()[..] else {
        return None;
    };
    (name.as_text()? == "descriptor member").then_some(())?;
    let data = module.md_node(&[module.md_string("any data access"), parent, offset]);
    Some(module.md_node(&[data, data, offset]))
}
