//! Turns pointers that trade places in each iteration into a table, indexed by a remainder.
//!
//! `for (t…) { step(u, v); swap(u, v); }` becomes `T = {u, v}; for (t…) step(T[t % 2], T[(t + 1) % 2])`.
//! Tables of rows are described already, so the time loop can then be part of a region.

use itertools::Itertools;

use crate::frontend::ir::cfg::Cfg;
use crate::llvm::{Block, Builder, Function, Module, Opcode, Value};

/// The metadata on the loads from a table.
const TURN: &str = "lxform.turn";
/// The most pointers in one rotation.
const LONGEST: usize = 4;

pub fn rewrite(module: &Module, function: Function) {
    let Ok(cfg) = Cfg::new(function) else { return };
    for id in (0..cfg.loops.len()).filter(|&id| cfg.height(id) > 1) {
        let Some((before, latch)) = cfg.preheader_and_latch(id) else { continue };
        let [before, header, latch] =
            [before, cfg.loops[id].blocks.start, latch].map(|block| cfg.blocks[block]);
        while let Some(ring) = header.phis().into_iter().find_map(|phi| ring(module, phi, latch)) {
            tabulate(module, &ring, [before, header, latch]);
        }
    }
}

/// Whether a load is from such a table, which no store of the source can reach.
pub fn is_table_of_turns(load: Value) -> bool {
    load.metadata(TURN).is_some()
}

/// The phis from `first` on of which each takes the next one's value, if the last takes the first's.
fn ring(module: &Module, first: Value, latch: Block) -> Option<Vec<Value>> {
    let next = |phi: &Value| {
        phi.incoming_from(latch)
            .filter(|next| next.is_a(Opcode::LLVMPHI) && next.block() == first.block())
    };
    let chain = std::iter::successors(Some(first), next).take(LONGEST + 1).collect_vec();
    let length = 1 + chain[1..].iter().position(|&phi| phi == first)?;
    (length > 1 && first.ty() == module.pointer()).then(|| chain[..length].to_vec())
}

fn tabulate(module: &Module, ring: &[Value], [before, header, latch]: [Block; 3]) {
    let (pointer, index) = (module.pointer(), module.int(64));
    let entry = Builder::before(module, header.function().blocks()[0].instructions()[0]);
    let table = entry.alloca(pointer.array(ring.len() as u64));
    table.set_name(&ring.iter().filter_map(|phi| phi.variable_name()).unique().join("_"));

    let turn = Builder::at_start(module, header).phi(index, &[(index.zero(), before)]);
    let next = Builder::before(module, latch.terminator()).add_nsw(turn, index.constant(1));
    turn.add_incoming(next, latch);

    let setup = Builder::before(module, before.terminator());
    let body = Builder::before(module, header.instructions()[header.phis().len()]);
    for (&phi, at) in ring.iter().zip(0..) {
        let first = phi.incoming_from(before).unwrap_or(pointer.poison());
        setup.store(first, setup.offset(pointer, table, index.constant(at), true));
        let (shifted, length) = (body.add_nsw(turn, index.constant(at)), ring.len() as i128);
        let row = body.binary(Opcode::LLVMURem, shifted, index.constant(length));
        let current = body.load(pointer, body.offset(pointer, table, row, true));
        current.set_metadata(TURN, Some(module.md_node(&[])));
        phi.replace_with(current);
    }
    ring.iter().for_each(|phi| phi.erase());
}
