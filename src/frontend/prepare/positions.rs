//! Finds the best cell of a table row by row, as in `if (h > best) best = h, at_i = i, at_j = j`.
//!
//! Such a choice ties every cell to the one before. But the first greatest cell of the table is the first
//! greatest cell of the first row that has one. So each row makes its own choice, and the rows are then
//! compared in their order. Their cells are free to interleave, as those of an anti-diagonal do.

use itertools::Itertools;

use crate::frontend::ir::cfg::Cfg;
use crate::llvm::IntPredicate::{self, *};
use crate::llvm::Opcode::*;
use crate::llvm::{Block, Builder, Function, Module, Value};

/// The loops must be in canonical form.
pub fn rewrite(module: &Module, function: Function) {
    let Ok(cfg) = Cfg::new(function) else { return };
    for row in (0..cfg.loops.len()).filter_map(|id| Row::of(&cfg, id)) {
        if let Some(choice) = row.header.phis().into_iter().find_map(|best| row.choice(best)) {
            row.restart(module, &choice);
        }
    }
}

/// An innermost loop that fills a row, and is left only from its header.
struct Row {
    before: Block,
    header: Block,
    latch: Block,
    exit: Block,
    outer_header: Block,
}

struct Choice {
    /// The best term so far, and then what is noted with it.
    phis: Vec<Value>,
    test: Value,
    /// What holds of a better term and the best so far.
    is_better: IntPredicate,
}

impl Row {
    fn of(cfg: &Cfg, id: usize) -> Option<Row> {
        let own = Some(&cfg.loops[id]).filter(|own| own.children.is_empty())?;
        let (before, latch) = cfg.preheader_and_latch(id)?;
        let (exiting, exit) = cfg.exits(id).exactly_one().ok()?;
        let mut all = cfg.blocks[own.blocks.clone()].iter().flat_map(|block| block.instructions());
        let stores = all.any(|instruction| instruction.is_a(LLVMStore));
        let [before, header, latch, exit, outer_header] =
            [before, own.blocks.start, latch, exit, cfg.loops[own.parent?].blocks.start]
                .map(|block| cfg.blocks[block]);
        let is_simple = exiting == own.blocks.start && exit.predecessors() == [header];
        (stores && is_simple).then_some(Row { before, header, latch, exit, outer_header })
    }

    /// The choice whose best term is `best`, if all rows share it and the loop uses it for nothing else.
    fn choice(&self, best: Value) -> Option<Choice> {
        let start = best.incoming_from(self.before)?;
        let is_shared = start.is_a(LLVMPHI) && start.block() == Some(self.outer_header);
        let (update, inside) = (best.incoming_from(self.latch)?, self.users_inside(best));
        let &test = inside.iter().find(|&&user| user != update).filter(|_| is_shared)?;
        let (is_better, term) = match (test.int_predicate()?, &test.operands()[..]) {
            (predicate, &[term, right]) if right == best => (predicate, term),
            (LLVMIntSLT, &[_, term]) => (LLVMIntSGT, term),
            (LLVMIntSGT, &[_, term]) => (LLVMIntSLT, term),
            (LLVMIntULT, &[_, term]) => (LLVMIntUGT, term),
            (LLVMIntUGT, &[_, term]) => (LLVMIntULT, term),
            _ => return None,
        };
        let noted = |select: Value| {
            let phi = select.operands().get(2).copied().filter(|_| select.is_a(LLVMSelect))?;
            let is_own = self.header.phis().contains(&phi)
                && phi.incoming_from(self.latch) == Some(select)
                && select.users() == [phi];
            let alone = self.users_inside(phi) == [select] || phi == best;
            (is_own && alone && select.operand(1) != test).then_some(phi)
        };
        let phis = test.users().into_iter().map(noted).collect::<Option<Vec<_>>>()?;
        let is_plain = phis.len() > 1
            && phis.contains(&best)
            && inside.len() == 2
            && update.operand(1) == term
            && best.ty().int_bits().is_some_and(|bits| bits <= 64)
            && matches!(is_better, LLVMIntSGT | LLVMIntSLT | LLVMIntUGT | LLVMIntULT);
        let phis = [best].into_iter().chain(phis).unique().collect();
        is_plain.then_some(Choice { phis, test, is_better })
    }

    fn users_inside(&self, phi: Value) -> Vec<Value> {
        let is_inside = |user: &Value| !user.is_a(LLVMPHI) || user.block() != Some(self.exit);
        phi.users().into_iter().filter(is_inside).collect()
    }

    /// Starts the row's choice from the worst of all terms, and compares its outcome with the earlier rows'.
    fn restart(&self, module: &Module, Choice { phis, test, is_better }: &Choice) {
        // The worst may have another sign than the terms, which `samesign` rules out.
        test.drop_poison_flags();
        let (ty, half) = (phis[0].ty(), 1 << (phis[0].ty().int_bits().unwrap_or(1) - 1));
        let worst = ty.constant(match is_better {
            LLVMIntSGT => -half,
            LLVMIntSLT => half - 1,
            LLVMIntUGT => 0,
            _ => -1,
        });
        let old = self.exit.phis();
        let leaving = |&phi: &Value| {
            Builder::at_start(module, self.exit).phi(phi.ty(), &[(phi, self.header)])
        };
        let outcomes = phis.iter().map(leaving).collect_vec();
        let after = Builder::before(module, self.exit.instructions()[self.exit.phis().len()]);
        let mut wins = None;
        for (&phi, &outcome) in phis.iter().zip(&outcomes) {
            let Some(at) = phi.incoming().iter().position(|edge| edge.1 == self.before) else {
                continue;
            };
            let earlier = phi.operand(at);
            phi.set_operand(at, if wins.is_none() { worst } else { phi.ty().zero() });
            let wins = *wins.get_or_insert_with(|| after.compare(*is_better, outcome, earlier));
            let merged = after.select(wins, outcome, earlier);
            old.iter().filter(|old| old.operand(0) == phi).for_each(|old| old.replace_with(merged));
        }
    }
}
