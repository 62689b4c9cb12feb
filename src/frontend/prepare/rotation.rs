//! Turns pointers that trade places in each iteration into a table, indexed by a remainder.
//!
//! `for (t…) { step(u, v); swap(u, v); }` becomes `T = {u, v}; for (t…) step(T[t % 2], T[(t + 1) % 2])`.
//! Tables of rows are described already, so the time loop can then be part of a region. Once the new
//! loops are written, those of the source get their phis back, since LLVM can tell such pointers apart.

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

/// Undoes [`rewrite`] in the loops that are left.
pub fn restore(module: &Module, function: Function) {
    for header in function.blocks() {
        let loads = header.instructions().into_iter().filter(|&load| is_table_of_turns(load));
        let looks = loads.filter_map(Look::of).collect_vec();
        for (table, turn) in looks.iter().map(|look| (look.table, look.turn)).unique() {
            let Some(ring) = untabulate(module, table, turn) else { continue };
            for look in looks.iter().filter(|look| (look.table, look.turn) == (table, turn)) {
                look.load.replace_with(ring[look.shift % ring.len()]);
                look.load.erase();
            }
        }
    }
}

/// A load of `table[(turn + shift) % length]`, in the block of the phi `turn`.
struct Look {
    load: Value,
    table: Value,
    turn: Value,
    shift: usize,
}

impl Look {
    fn of(load: Value) -> Option<Look> {
        let parts = |value: Value, opcode| {
            value.is_a(opcode).then(|| value.operands())?.into_iter().collect_tuple()
        };
        let (table, row) = parts(load.operand(0), Opcode::LLVMGetElementPtr)?;
        let (shifted, length) = parts(row, Opcode::LLVMURem)?;
        (table.allocated_type()? == load.ty().array(length.as_int()? as u64)).then_some(())?;
        let (turn, shift) = match parts(shifted, Opcode::LLVMAdd) {
            Some((turn, shift)) => (turn, shift.as_int()?.try_into().ok()?),
            None => (shifted, 0),
        };
        let is_turn = turn.is_a(Opcode::LLVMPHI) && turn.block() == load.block();
        is_turn.then_some(Look { load, table, turn, shift })
    }
}

/// Phis that hand round the pointers in a table, if `turn` counts from 0.
fn untabulate(module: &Module, table: Value, turn: Value) -> Option<Vec<Value>> {
    let is_next = |value: Value| {
        value.is_a(Opcode::LLVMAdd) && value.operands() == [turn, turn.ty().constant(1)]
    };
    let ways = turn.incoming();
    ways.iter().all(|&(value, _)| value.as_int() == Some(0) || is_next(value)).then_some(())?;
    let firsts = contents(table)?;
    let builder = Builder::at_start(module, turn.block()?);
    let ring = firsts.iter().map(|first| builder.phi(first.ty(), &[])).collect_vec();
    for ((&phi, &next), first) in ring.iter().circular_tuple_windows().zip(firsts) {
        for &(value, from) in &ways {
            phi.add_incoming(if is_next(value) { next } else { first }, from);
        }
    }
    Some(ring)
}

/// What [`tabulate`] has stored in a table.
fn contents(table: Value) -> Option<Vec<Value>> {
    let slots = table.users().into_iter().filter(|user| user.is_a(Opcode::LLVMGetElementPtr));
    let slots = slots.filter_map(|slot| Some((slot.operand(1).as_int()?, slot)));
    let stored = slots.chain([(0, table)]).flat_map(|(at, slot)| {
        let is_into = move |user: &Value| user.is_a(Opcode::LLVMStore) && user.operand(1) == slot;
        slot.users().into_iter().filter(is_into).map(move |store| (at, store.operand(0)))
    });
    let (places, firsts): (Vec<_>, Vec<_>) = stored.sorted_by_key(|&(at, _)| at).unzip();
    let is_whole = table.allocated_type()? == firsts.first()?.ty().array(firsts.len() as u64);
    (is_whole && places.into_iter().eq(0..firsts.len() as i64)).then_some(firsts)
}
