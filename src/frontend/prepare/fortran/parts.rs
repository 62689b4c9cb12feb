//! Parts the complex numbers that flang loads, stores and carries as structs, which have no vector form.
//!
//! That pays where a register tile may follow. A transpose or a recurrence is better planned whole.

use std::collections::HashMap;

use crate::frontend::ir::cfg::Cfg;
use crate::llvm::Opcode::*;
use crate::llvm::{Block, Builder, Function, Module, Value};

/// Returns whether there was any. What takes them apart and joins them again is left to simplify.
pub fn split(module: &Module, function: Function) -> bool {
    let Ok(cfg) = Cfg::new(function) else { return false };
    let within = |id: usize| {
        cfg.blocks[cfg.loops[id].blocks.clone()].iter().flat_map(|block| block.instructions())
    };
    let is_real_part = |value: Value| {
        value.is_a(LLVMFSub) && value.operands().iter().all(|term| term.is_a(LLVMFMul))
    };
    let products =
        (0..cfg.loops.len()).filter(|&id| cfg.height(id) == 3 && within(id).any(is_real_part));
    products.flat_map(within).filter_map(|whole| split_one(module, whole)).count() > 0
}

fn split_one(module: &Module, whole: Value) -> Option<()> {
    let opcode = whole.opcode().filter(|kind| matches!(kind, LLVMLoad | LLVMStore | LLVMPHI))?;
    let pair = if opcode == LLVMStore { whole.operand(0).ty() } else { whole.ty() };
    let [ty, other] = pair.literal_fields()?[..] else { return None };
    let bytes = ty.float_bytes().filter(|_| ty == other && !whole.is_ordered())?;
    let builder = Builder::before(module, whole);
    let parts = [0, 1].map(|at| {
        if opcode == LLVMPHI {
            // Several edges from one block must bring the same value.
            let mut known = HashMap::new();
            let field = |(value, from): (Value, Block)| {
                let own = || Builder::before(module, from.terminator()).field(value, at);
                (*known.entry(from).or_insert_with(own), from)
            };
            return builder.phi(ty, &whole.incoming().into_iter().map(field).collect::<Vec<_>>());
        }
        let start = whole.operand(usize::from(opcode == LLVMStore));
        let address = builder.offset(ty, start, module.int(64).constant(at.into()), true);
        let access = match opcode {
            LLVMStore => builder.store(builder.field(whole.operand(0), at), address),
            _ => builder.load(ty, address),
        };
        access.set_metadata("tbaa", whole.metadata("tbaa"));
        access.aligned(whole.alignment().min(bytes))
    });
    if opcode != LLVMStore {
        let block = whole.block()?;
        let place =
            if opcode == LLVMPHI { block.instructions()[block.phis().len()] } else { whole };
        let builder = Builder::before(module, place);
        let real = builder.with_field(pair.poison(), 0, parts[0]);
        whole.replace_with(builder.with_field(real, 1, parts[1]));
    }
    whole.erase();
    Some(())
}
