//! Gives each inner loop one block to leave to.
//!
//! `if (found) { at = k; break; }` leaves by a block of its own. All exits then go to a hub instead,
//! whose phis say which was taken, and the hub branches on. LLVM's `unify-loop-exits` does the same,
//! but it would also take in the failures of bounds checks.

use itertools::Itertools;

use crate::frontend::ir::cfg::Cfg;
use crate::llvm::{Block, Builder, Function, Module, Opcode};

/// The most loops of one function that are rewritten, since each needs a new graph.
const MOST_LOOPS: usize = 16;
/// The most blocks that one of them may leave to.
const MOST_EXITS: usize = 4;

/// The function must be in LCSSA form with dedicated exits, and `canonical` must restore that.
pub fn rewrite(module: &Module, function: Function, canonical: impl Fn()) {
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
