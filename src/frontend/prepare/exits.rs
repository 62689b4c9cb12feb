//! Brings the exits of inner loops into one form: each tests either a counter or data, and all lead
//! to one block.

use itertools::Itertools;

use crate::frontend::ir::cfg::Cfg;
use crate::llvm::{Block, Builder, Function, Module, Opcode, Value};

/// The most loops of one function that are rewritten, since each needs a new graph.
const MOST_LOOPS: usize = 16;
/// The most blocks that one of them may leave to.
const MOST_EXITS: usize = 4;
/// The most levels of `&&` or `||` in one test that are taken apart.
const DEEPEST: usize = 4;

/// Whether a loop branches on a phi of constants. clang writes that for a `break` or `continue` out
/// of a scope with variables, and jump threading removes it.
pub fn has_relayed_jumps(function: Function) -> bool {
    let Ok(cfg) = Cfg::new(function) else { return false };
    let is_relay = |tested: Value| {
        let tested = if tested.is_a(Opcode::LLVMICmp) { tested.operand(0) } else { tested };
        let is_code = |input: &Value| {
            input.is_constant() || input.is_a(Opcode::LLVMSelect) && input.operand(1).is_constant()
        };
        let is_merge = cfg.block_of(tested).is_some_and(|block| cfg.headed_by(block).is_none());
        tested.is_a(Opcode::LLVMPHI) && is_merge && tested.operands().iter().all(is_code)
    };
    let nested = (0..cfg.loops.len()).filter(|&id| cfg.loops[id].parent.is_some());
    let exiting = nested.flat_map(|id| cfg.exits(id)).map(|(from, _)| cfg.blocks[from]);
    exiting.filter_map(|block| block.terminator().branch_condition()).any(is_relay)
}

/// The function must be in LCSSA form with dedicated exits, and `canonical` must restore that.
pub fn rewrite(module: &Module, function: Function, canonical: impl Fn()) {
    let Ok(cfg) = Cfg::new(function) else { return };
    for id in (0..cfg.loops.len()).filter(|&id| cfg.loops[id].parent.is_some()) {
        let header = cfg.blocks[cfg.loops[id].blocks.start];
        for (from, to) in
            cfg.exits(id).filter(|&(from, to)| !cfg.doomed[to] && cfg.loop_of[from] == Some(id))
        {
            separate(module, header, cfg.blocks[from].terminator(), cfg.blocks[to], DEEPEST);
        }
    }
    for _ in 0..MOST_LOOPS {
        let Ok(cfg) = Cfg::new(function) else { return };
        let Some(edges) = (0..cfg.loops.len()).rev().find_map(|id| scattered_exits(&cfg, id))
        else {
            return;
        };
        unify(module, function, &edges);
        canonical();
    }
}

/// Makes two branches of `while (n < limit && x < 4)`, so that the first can bound the loop.
fn separate(module: &Module, header: Block, branch: Value, exit: Block, room: usize) {
    let (Some(test), Some(first)) = (branch.branch_condition(), branch.block()) else { return };
    let stays_if = first.successors()[0] != exit;
    let counts = tests(test, stays_if, room).into_iter().map(|part| is_of_counter(part, header));
    let Some([earlier, later]) = halves(test, stays_if).filter(|_| !counts.into_iter().all_equal())
    else {
        return;
    };
    let second = Block::split_before(branch);
    first.terminator().erase();
    let builder = Builder::at_end(module, first);
    builder.locate_like(branch);
    let [yes, no] = if stays_if { [second, exit] } else { [exit, second] };
    let added = builder.branch(earlier, yes, no);
    branch.set_operand(0, later);
    for phi in exit.phis() {
        phi.add_incoming(phi.incoming_from(second).unwrap_or(phi.ty().poison()), first);
    }
    [added, branch].into_iter().for_each(|half| separate(module, header, half, exit, room - 1));
}

/// The two tests that must both be `outcome` for this one to be.
fn halves(test: Value, outcome: bool) -> Option<[Value; 2]> {
    let decides = |at| test.operand(at).as_int().is_some_and(|bit| (bit != 0) != outcome);
    let second = match (test.opcode().filter(|_| test.ty().int_bits() == Some(1))?, outcome) {
        (Opcode::LLVMAnd, true) | (Opcode::LLVMOr, false) => 1,
        (Opcode::LLVMSelect, true) if decides(2) => 1,
        (Opcode::LLVMSelect, false) if decides(1) => 2,
        _ => return None,
    };
    Some([test.operand(0), test.operand(second)])
}

fn tests(test: Value, outcome: bool, room: usize) -> Vec<Value> {
    match halves(test, outcome).filter(|_| room > 0) {
        Some(both) => both.into_iter().flat_map(|half| tests(half, outcome, room - 1)).collect(),
        None => vec![test],
    }
}

/// Whether a test compares a phi that takes constant steps, or a value next to it.
fn is_of_counter(test: Value, header: Block) -> bool {
    use Opcode::*;
    let before_step = |value: &Value| match value.opcode()? {
        LLVMSExt | LLVMZExt | LLVMTrunc => Some(value.operand(0)),
        LLVMAdd | LLVMSub | LLVMGetElementPtr => {
            value.operand(1).is_constant().then(|| value.operand(0))
        }
        _ => None,
    };
    let origin = |value| std::iter::successors(Some(value), before_step).last().unwrap_or(value);
    let counts = |phi: Value| {
        header.phis().contains(&phi) && phi.operands().into_iter().any(|next| origin(next) == phi)
    };
    test.is_a(LLVMICmp) && test.operands().into_iter().map(origin).any(counts)
}

/// The edges that leave an inner loop, if they lead to several blocks.
fn scattered_exits(cfg: &Cfg, id: usize) -> Option<Vec<(Block, Block)>> {
    cfg.loops[id].parent?;
    let edges = cfg.exits(id).filter(|&(_, to)| !cfg.doomed[to]).collect_vec();
    let is_plain = |&(from, to): &(usize, usize)| {
        cfg.blocks[from].terminator().is_a(Opcode::LLVMBr)
            && cfg.predecessors[to].iter().all(|&other| cfg.loop_of[other] == Some(id))
    };
    let targets = edges.iter().map(|&(_, to)| to).unique().count();
    ((2..=MOST_EXITS).contains(&targets) && edges.iter().all(is_plain))
        .then(|| edges.iter().map(|&(from, to)| (cfg.blocks[from], cfg.blocks[to])).collect())
}

/// `if (found) { at = k; break; }` leaves by a block of its own. All exits go to a hub instead, whose
/// phis say which was taken. LLVM's `unify-loop-exits` would also take in failed bounds checks.
fn unify(module: &Module, function: Function, edges: &[(Block, Block)]) {
    let targets = edges.iter().map(|&(_, to)| to).unique().collect_vec();
    let (hub, bit) = (function.append_block("exits"), module.int(1));
    let builder = Builder::at_end(module, hub);
    for phi in targets.iter().flat_map(|target| target.phis()) {
        let value = |from| phi.incoming_from(from).unwrap_or(phi.ty().poison());
        let incoming = edges.iter().map(|&(from, _)| (value(from), from)).collect_vec();
        phi.replace_with(builder.phi(phi.ty(), &incoming));
        phi.erase();
    }
    let Some((&last, others)) = targets.split_last() else { return };
    let was_taken = |&target: &Block| {
        let incoming = edges.iter().map(|&(from, to)| (bit.constant((to == target).into()), from));
        (builder.phi(bit, &incoming.collect_vec()), target)
    };
    for (nth, (taken, target)) in others.iter().map(was_taken).collect_vec().into_iter().enumerate()
    {
        let next = if nth + 1 == others.len() { last } else { function.append_block("exits") };
        builder.branch(taken, target, next);
        builder.move_to(next);
    }
    edges.iter().for_each(|&(from, to)| from.redirect(|next| if next == to { hub } else { next }));
}
