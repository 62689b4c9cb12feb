//! Writes out the assignments that flang leaves to its runtime, as `u = next` at the end of a time step.
//!
//! The runtime may have to allocate the left side anew, or to copy by way of a temporary. Once the
//! shapes agree and the sides lie apart it never does so again, and the assignment is a plain copy. So
//! each iteration of the loop first tests that, and then goes over to a second version of the loop,
//! which has nests in place of the calls.

use itertools::Itertools;

use super::ahead::{Ahead, Copies, require};
use super::array::{Array, firsts};
use super::{calls, is_assignment};
use crate::contracts::hints;
use crate::frontend::ir::cfg::Cfg;
use crate::frontend::ir::objects::{Cell, object};
use crate::llvm::IntPredicate::*;
use crate::llvm::Opcode::*;
use crate::llvm::{Block, Builder, Function, Module, Type, Value};

/// The hint on a loop that runs only until the shapes agree.
const PRELUDE: &str = "lxform.prelude";

/// One call of the runtime, for numbers or logicals that lie side by side along the first dimension.
struct Assignment {
    call: Value,
    /// The stores that make descriptors for the call.
    fills: Vec<Value>,
    source: Array,
    /// Unless the left side is a whole allocatable array, which has its own descriptor.
    section: Option<Array>,
    /// Another access to an element of the left side, which has the type and the tag for it.
    sample: Value,
    element: Type,
    /// Whether the loop allocates the right side, which then overlaps nothing that was there before.
    is_fresh: bool,
}

/// Gives one nest its second version, and returns whether there was one. The loops must be in
/// canonical form.
pub fn expand(module: &Module, function: Function) -> bool {
    let Ok(cfg) = Cfg::new(function) else { return false };
    let is_in_prelude = |id: usize| {
        std::iter::successors(Some(id), |&id| cfg.loops[id].parent).any(|id| is_prelude(&cfg, id))
    };
    let mut nests = (0..cfg.loops.len()).filter(|&id| cfg.height(id) > 1 && !is_in_prelude(id));
    nests.any(|id| expand_in(module, &cfg, id).is_some())
}

/// Whether a loop has a second version, which stands for it in plans and remarks.
pub fn is_prelude(cfg: &Cfg, id: usize) -> bool {
    hints::is_marked(cfg.latch_branch(id), PRELUDE)
}

fn expand_in(module: &Module, cfg: &Cfg, id: usize) -> Option<()> {
    let blocks = cfg.blocks[cfg.loops[id].blocks.clone()].iter();
    let instructions = blocks.flat_map(|block| block.instructions()).collect_vec();
    let calls = instructions.iter().filter(|&&call| is_assignment(call));
    let all = calls.map(|&call| Assignment::of(module, cfg, call, &instructions));
    let all = all.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())?;
    let known = all.iter().flat_map(|own| own.fills.iter().chain([&own.call])).copied();
    let mut ahead = Ahead::new(module, cfg, id, &known.collect_vec())?;
    all.iter().for_each(|own| ahead.writes_like(own.sample));
    all.iter().try_for_each(|own| own.read_ahead(&mut ahead))?;

    let (header, latch) = (cfg.blocks[cfg.loops[id].blocks.start], cfg.latch_branch(id));
    let (second, copies) = copy_loop(cfg, id);
    let (phis, returned) = (header.phis(), copies.of(latch).block()?);
    let prelude = Block::split_before(header.instructions()[phis.len()]);
    header.terminator().erase();
    let builder = Builder::at_end(module, header);
    builder.locate_like(all[0].call);
    let early = ahead.write(&builder, prelude, Copies::default());
    all.iter().for_each(|own| require(&builder, own.is_copy(module, &builder, &early), prelude));
    builder.jump(second);
    for phi in phis {
        let old = copies.of(phi);
        let incoming = [(phi, builder.block()), (old.incoming_from(returned)?, returned)];
        old.replace_with(Builder::at_start(module, second).phi(phi.ty(), &incoming));
        old.erase();
    }
    all.iter().for_each(|own| own.write_out(module, &copies));
    hints::mark(module, latch, PRELUDE);
    Some(())
}

/// The header of a copy of a loop, which leaves by the same exits and which nothing enters yet.
fn copy_loop(cfg: &Cfg, id: usize) -> (Block, Copies) {
    let range = cfg.loops[id].blocks.clone();
    let (old, new) = (&cfg.blocks[range.clone()], Block::copy_all(&cfg.blocks[range.clone()]));
    let [originals, copies] =
        [old, &new].map(|blocks| blocks.iter().flat_map(|block| block.instructions()));
    let copies = Copies(originals.zip(copies).collect());
    for (from, to) in cfg.exits(id) {
        for phi in cfg.blocks[to].phis() {
            if let Some(value) = phi.incoming_from(cfg.blocks[from]) {
                phi.add_incoming(copies.of(value), new[from - range.start]);
            }
        }
    }
    (new[0], copies)
}

impl Assignment {
    /// `others` are the instructions of its loop.
    fn of(module: &Module, cfg: &Cfg, call: Value, others: &[Value]) -> Option<Self> {
        let (source, mut fills) = Array::made_for(module, cfg, call, call.operand(1))?;
        let section = Array::made_for(module, cfg, call, call.operand(0)).map(|(section, more)| {
            fills.extend(more);
            section
        });
        let base = match &section {
            Some(section) => Cell::of(object(section.base), module)?,
            None => Cell::at(call.operand(0), module.pointer(), module)?,
        };
        let (sample, element) = others.iter().find_map(|&access| {
            let (data, start) = match access.opcode()? {
                LLVMLoad => (access, object(access.operand(0))),
                LLVMStore => (access.operand(0), object(access.operand(1))),
                _ => return None,
            };
            (Cell::of(start, module)? == base).then_some((access, data.ty()))
        })?;
        let bytes = module.alloc_size(element)? as i64;
        let is_dense = |side: &Array| {
            side.element_bytes.as_int() == Some(bytes)
                && side.dimensions.len() == source.dimensions.len()
                && side.dimensions.first().is_some_and(|first| first[2].as_int() == Some(bytes))
        };
        let is_number = element.is_float() || element.int_bits().is_some();
        let is_plain = is_number && is_dense(&source) && section.iter().all(is_dense);
        let is_fresh = calls(source.base, "malloc") && others.contains(&source.base);
        is_plain.then_some(Self { call, fills, source, section, sample, element, is_fresh })
    }

    fn read_ahead(&self, ahead: &mut Ahead) -> Option<()> {
        ahead.reach(self.call)?;
        for side in self.section.iter().chain([&self.source]) {
            let base = Some(side.base).filter(|&base| base != self.source.base || !self.is_fresh);
            let mut fields = side.dimensions.iter().flatten().copied().chain(base);
            fields.try_for_each(|field| ahead.compute(field))?;
        }
        let descriptor = self.call.operand(0);
        match self.section {
            Some(_) => Some(()),
            None => ahead.compute(descriptor).filter(|()| ahead.spares(self.fills[0], descriptor)),
        }
    }

    /// The left and the right side, where `copies` stand for the loop's instructions.
    fn sides(&self, module: &Module, builder: &Builder, copies: &Copies) -> [Array; 2] {
        let load = |offset: i64, ty| {
            let (descriptor, bytes) =
                (copies.of(self.call.operand(0)), module.int(64).constant(offset.into()));
            let field = builder.load(ty, builder.offset(module.int(8), descriptor, bytes, true));
            field.set_metadata("tbaa", self.fills[0].metadata("tbaa"));
            Some(field)
        };
        let whole = || Array::read(module, self.source.dimensions.len() as i64, load);
        let target = self.section.as_ref().map(|section| section.copied(copies)).or_else(whole);
        [target.expect("each field is loaded"), self.source.copied(copies)]
    }

    /// Whether the nest of [`write_out`](Self::write_out) does all that the runtime would.
    fn is_copy(&self, module: &Module, builder: &Builder, early: &Copies) -> Value {
        let sides = self.sides(module, builder, early);
        let (element, equal) = (sides[1].dimensions[0][2], |a, b| builder.compare(LLVMIntEQ, a, b));
        let mut tests = vec![equal(sides[0].element_bytes, element)];
        let packed = if self.section.is_some() { LLVMIntSGE } else { LLVMIntEQ };
        let mut spans = [element; 2];
        for (ours, theirs) in sides[0].dimensions.iter().zip(&sides[1].dimensions) {
            let [first, other_first] = firsts(module, ours, theirs);
            tests.extend([equal(first, other_first), equal(ours[1], theirs[1])]);
            tests.push(builder.compare(packed, ours[2], spans[0]));
            tests.push(builder.compare(LLVMIntSGE, theirs[2], spans[1]));
            spans =
                [ours, theirs].map(|&[_, extent, stride]| builder.binary(LLVMMul, extent, stride));
        }
        if !self.is_fresh {
            let [is_below, is_above] = [0, 1].map(|at| {
                let end = builder.offset(module.int(8), sides[at].base, spans[at], false);
                builder.compare(LLVMIntULE, end, sides[1 - at].base)
            });
            tests.push(builder.binary(LLVMOr, is_below, is_above));
        }
        // The other fields of an array that is not allocated have no values.
        let is_allocated = builder.compare(LLVMIntNE, sides[0].base, module.pointer().zero());
        let no = is_allocated.ty().zero();
        tests.into_iter().fold(is_allocated, |all, test| builder.select(all, test, no))
    }

    /// Replaces the call's copy by a nest.
    fn write_out(&self, module: &Module, copies: &Copies) {
        let call = copies.of(self.call);
        let builder = Builder::before(module, call);
        let [mut target, source] = self.sides(module, &builder, copies);
        if self.section.is_none() {
            // flang's own accesses go by the extents, and these must have the same shape.
            let mut bytes = source.dimensions[0][2];
            for [_, extent, stride] in &mut target.dimensions {
                (*stride, bytes) = (bytes, builder.mul_nsw(bytes, *extent));
            }
        }
        let (_, store) =
            target.copy_from(module, &source, self.element, self.sample.alignment(), call);
        store.set_metadata("tbaa", self.sample.metadata("tbaa"));
        self.fills.iter().chain([&self.call]).for_each(|&old| copies.of(old).erase());
    }
}
