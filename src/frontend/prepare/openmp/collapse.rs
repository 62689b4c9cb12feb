//! Gives a thread's share of collapsed loops its last two levels back.
//!
//! clang writes one loop, and finds the source's counters by division:
//!
//! ```text
//! for (k = first; k <= last; k++) body(k / n, k - k / n * n);
//! ```
//!
//! A share may start and end in the middle of a row. It is cut into rectangles, each of which is
//! either a part of one row or a run of whole rows, and these run in the same order:
//!
//! ```text
//! for (k = first; k <= last; k += rows * columns)
//!   for (i = 0; i < rows; i++)
//!     for (j = 0; j < columns; j++) body(k / n + i, k % n + j);
//! ```
//!
//! With more levels there are more divisions, and a rectangle ends before any earlier quotient
//! changes. Where a dividend is negative it has one iteration, so the rewrite needs no assumption.

use std::collections::HashMap;

use itertools::Itertools;

use super::{is_given, mark_dispatch};
use crate::contracts::hints;
use crate::frontend::ir::cfg::Cfg;
use crate::llvm::IntPredicate::*;
use crate::llvm::Opcode::*;
use crate::llvm::{Block, Builder, Module, Value};

/// How a value changes within a rectangle.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    /// By these multiples of the flat counter, and of the last quotient times its divisor.
    Linear(i32, i32),
    /// It is the last quotient.
    Row,
}

const FIXED: Form = Form::Linear(0, 0);
const FLAT: Form = Form::Linear(1, 0);
const COLUMN: Form = Form::Linear(1, -1);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Division {
    dividend: Value,
    divisor: Value,
    is_signed: bool,
}

/// A loop over a thread's share that divides its counter.
struct Collapsed {
    header: Block,
    body: Block,
    latch: Block,
    exit: Block,
    counter: Value,
    test: Value,
    /// The instructions at the start of the body that have a form, in order.
    forms: Vec<(Value, Form)>,
    /// The last one tells rows apart.
    divisions: Vec<Division>,
}

/// Returns whether any loop was rewritten.
pub fn rewrite(module: &Module, cfg: &Cfg) -> bool {
    let found = (0..cfg.loops.len()).filter_map(|id| Collapsed::find(cfg, id)).collect_vec();
    found.iter().for_each(|collapsed| collapsed.restore(module));
    !found.is_empty()
}

impl Division {
    fn of(value: Value) -> Option<Self> {
        value.divides().then(|| Division {
            dividend: value.operand(0),
            divisor: value.operand(1),
            is_signed: value.is_a(LLVMSDiv) || value.is_a(LLVMSRem),
        })
    }
}

impl Collapsed {
    fn find(cfg: &Cfg, id: usize) -> Option<Self> {
        let (blocks, (before, latch)) =
            (cfg.loops[id].blocks.clone(), cfg.preheader_and_latch(id)?);
        let &[body, exit] = &cfg.successors[blocks.start][..] else { return None };
        let is_sole = |block: usize| cfg.predecessors[block] == [blocks.start];
        if !blocks.contains(&body) || blocks.contains(&exit) || !is_sole(body) || !is_sole(exit) {
            return None;
        }
        let [before, header, body, latch, exit] =
            [before, blocks.start, body, latch, exit].map(|block| cfg.blocks[block]);
        let test = header.terminator().branch_condition()?;
        let counts_up = [LLVMIntSLE, LLVMIntULE, LLVMIntSLT, LLVMIntULT];
        test.int_predicate().filter(|predicate| counts_up.contains(predicate))?;
        let counter = Some(test.operand(0)).filter(|phi| header.phis().contains(phi))?;
        let (start, next) = (counter.incoming_from(before)?, counter.incoming_from(latch)?);
        let is_outside = |value| cfg.block_of(value).is_none_or(|block| !blocks.contains(&block));
        let is_fixed = |value: Value| {
            is_outside(value)
                || (value.is_a(LLVMAdd) && value.operands().into_iter().all(is_outside))
        };
        let rest = &header.instructions()[header.phis().len()..];
        let is_usual = (is_given(start) || start.operands().into_iter().any(is_given))
            && (next.is_a(LLVMAdd) && next.operands() == [counter, counter.ty().constant(1)])
            && counter.ty().int_bits().is_some_and(|bits| (32..=64).contains(&bits))
            && is_fixed(test.operand(1))
            && test.users().len() == 1
            && rest[..rest.len() - 1].iter().all(|&value| value == test || is_fixed(value))
            && body.phis().is_empty()
            && latch.successors().len() == 1;
        is_usual.then_some(())?;

        let (_, divisions) = classify(body, counter, None, &is_outside);
        let (forms, _) = classify(body, counter, Some(*divisions.last()?), &is_outside);
        Some(Self { header, body, latch, exit, counter, test, forms, divisions })
    }

    fn restore(&self, module: &Module) {
        let (function, ty, phis) = (self.header.function(), self.counter.ty(), self.header.phis());
        let [setup, row_head, row_start, column_head, row_end] =
            ["omp.piece", "omp.rows", "omp.row", "omp.columns", "omp.row.end"]
                .map(|name| function.append_block(name));
        let back = self.latch.terminator();
        let piece_end = Block::split_before(back);
        self.latch.redirect(|_| column_head);
        // clang promises that of any dynamic chunk, but only plain rows would let LLVM act on it.
        hints::withdraw_independence(module, back);
        self.latch.terminator().set_metadata("llvm.loop", back.metadata("llvm.loop"));
        back.set_metadata("llvm.loop", None);
        mark_dispatch(module, back);
        self.header.redirect(|to| if to == self.body { setup } else { to });
        let users_inside = |phi: &Value| {
            let is_inside = |block| block != self.header && block != self.exit;
            phi.users().into_iter().filter(|user| user.block().is_some_and(is_inside)).collect_vec()
        };
        let users = phis.iter().map(users_inside).collect_vec();

        let at = Builder::at_end(module, setup);
        at.locate_like(self.header.terminator());
        let mut first = HashMap::new();
        for &(value, form) in &self.forms {
            let operands = value.operands().into_iter();
            let operands = operands.map(|old| first.get(&old).copied().unwrap_or(old));
            let copy = at.copy(value, &operands.collect_vec());
            // Frozen, it is read as one size, and not as a polynomial in others.
            first.insert(value, if form == COLUMN { at.freeze(copy) } else { copy });
        }
        let first = |value| first.get(&value).copied().unwrap_or(value);
        let [rows, columns] = self.rectangle(&at, &first);
        at.jump(row_head);

        // Each other phi passes through both new loops.
        let others = phis.iter().copied().filter(|&phi| phi != self.counter).collect_vec();
        let level = |head, from, starts: &[Value], count, [inside, after]: [Block; 2]| {
            at.move_to(head);
            let start = |&start: &Value| at.phi(start.ty(), &[(start, from)]);
            let (carried, number) = (starts.iter().map(start).collect_vec(), start(&ty.zero()));
            at.branch(at.compare(LLVMIntSLT, number, count), inside, after);
            (carried, number)
        };
        let (by_row, row) = level(row_head, setup, &others, rows, [row_start, piece_end]);
        let (by_column, column) =
            level(column_head, row_start, &by_row, columns, [self.body, row_end]);
        at.move_to(row_start);
        at.jump(column_head);
        at.move_to(row_end);
        row.add_incoming(at.add_nsw(row, ty.constant(1)), row_end);
        at.jump(row_head);
        let step = Builder::before(module, self.latch.terminator());
        column.add_incoming(step.add_nsw(column, ty.constant(1)), self.latch);

        let body = Builder::before(module, self.body.instructions()[0]);
        let passed = body.binary(LLVMAdd, body.binary(LLVMMul, row, columns), column);
        let mut inside: HashMap<_, _> = others.iter().copied().zip(by_column.clone()).collect();
        inside.insert(self.counter, body.binary(LLVMAdd, self.counter, passed));
        for (&phi, users) in phis.iter().zip(users) {
            users.iter().for_each(|user| user.replace_operand(phi, inside[&phi]));
        }
        let arrives = |phi: Value, value| {
            let position = phi.incoming().iter().position(|&(_, from)| from == piece_end);
            position.into_iter().for_each(|position| phi.set_operand(position, value));
        };
        for ((&phi, outer), inner) in others.iter().zip(by_row).zip(by_column) {
            let next = phi.incoming_from(piece_end).unwrap_or(phi);
            inner.add_incoming(inside.get(&next).copied().unwrap_or(next), self.latch);
            outer.add_incoming(inner, row_end);
            arrives(phi, outer);
        }
        let end = Builder::before(module, back);
        let size = end.binary(LLVMMul, rows, columns);
        arrives(self.counter, end.binary(LLVMAdd, self.counter, size));

        for &(value, form) in &self.forms {
            value.replace_with(match form {
                FIXED => first(value),
                COLUMN => body.binary(LLVMAdd, first(value), column),
                Form::Row => body.binary(LLVMAdd, first(value), row),
                Form::Linear(..) => continue,
            });
        }
    }

    /// The rows and columns of the rectangle that starts at the counter, given the `first` values of
    /// the body's instructions in it.
    fn rectangle(&self, at: &Builder, first: &dyn Fn(Value) -> Value) -> [Value; 2] {
        let ty = self.counter.ty();
        let (one, greatest) = (ty.constant(1), (1 << (ty.int_bits().unwrap_or(64) - 1)) - 1);
        let least = |a, b| at.intrinsic("llvm.umin", &[ty], &[a, b]);
        let minus = |a, b| at.binary(LLVMSub, a, b);
        let is_strict = matches!(self.test.int_predicate(), Some(LLVMIntSLT | LLVMIntULT));
        let last = minus(self.test.operand(1), ty.constant(is_strict.into()));
        // The iterations after the first.
        let mut more = least(minus(last, self.counter), ty.constant(greatest - 1));
        let (mut length, mut skipped) = (one, ty.zero());
        for division in &self.divisions {
            let [dividend, divisor] = [division.dividend, division.divisor].map(first);
            (length, skipped) = (divisor, at.binary(LLVMURem, dividend, divisor));
            let top = ty.constant(if division.is_signed { greatest } else { -1 });
            more = least(more, minus(top, dividend));
            if division.is_signed {
                let signs = at.binary(LLVMOr, dividend, divisor);
                more = at.select(at.compare(LLVMIntSLT, signs, ty.zero()), ty.zero(), more);
            }
            if Some(division) != self.divisions.last() {
                more = least(more, minus(minus(length, skipped), one));
            }
        }
        let count = at.binary(LLVMAdd, more, one);
        let starts_row = at.compare(LLVMIntEQ, skipped, ty.zero());
        let is_whole = at.binary(LLVMAnd, starts_row, at.compare(LLVMIntUGE, count, length));
        let rows = at.select(is_whole, at.binary(LLVMUDiv, count, length), one);
        [rows, least(minus(length, skipped), count)].map(|size| at.freeze(size))
    }
}

/// The forms of the instructions that the body is sure to run, and its divisions of the counter.
/// Those other than `last` are taken to have a fixed quotient.
fn classify(
    body: Block,
    counter: Value,
    last: Option<Division>,
    is_outside: &dyn Fn(Value) -> bool,
) -> (Vec<(Value, Form)>, Vec<Division>) {
    let (mut forms, mut divisions) = (Vec::new(), Vec::new());
    let mut known = HashMap::from([(counter, FLAT)]);
    let returns = |value: &Value| !value.is_a(LLVMCall) || value.is_lifetime_marker();
    for value in body.instructions().into_iter().take_while(returns) {
        let form = |operand| known.get(&operand).copied().or(is_outside(operand).then_some(FIXED));
        let operands: Option<Vec<_>> = value.operands().into_iter().map(form).collect();
        let (Some(operands), Some(opcode)) = (operands, value.opcode()) else { continue };
        let is_divisor = |at| last.is_some_and(|last| last.divisor == value.operand(at));
        let form = match (opcode, &operands[..]) {
            (LLVMAdd | LLVMSub, &[Form::Linear(a, b), Form::Linear(c, d)]) => {
                let sign = if opcode == LLVMAdd { 1 } else { -1 };
                Form::Linear(a + sign * c, b + sign * d)
            }
            (LLVMSDiv | LLVMUDiv | LLVMSRem | LLVMURem, [FLAT, FIXED]) => {
                divisions.extend(Division::of(value));
                match (matches!(opcode, LLVMSDiv | LLVMUDiv), Division::of(value) == last) {
                    (true, true) => Form::Row,
                    (true, false) => FIXED,
                    (false, true) => COLUMN,
                    (false, false) => FLAT,
                }
            }
            (LLVMMul, [Form::Row, FIXED]) if is_divisor(1) => Form::Linear(0, 1),
            (LLVMMul, [FIXED, Form::Row]) if is_divisor(0) => Form::Linear(0, 1),
            (LLVMMul | LLVMSDiv | LLVMUDiv, [FIXED, FIXED])
            | (LLVMSExt | LLVMZExt | LLVMTrunc, [FIXED]) => FIXED,
            _ => continue,
        };
        // Long chains of sums would overflow the factors.
        if !matches!(form, Form::Linear(a, b) if a.abs() + b.abs() > 8) {
            known.insert(value, form);
            forms.push((value, form));
        }
    }
    (forms, divisions.into_iter().unique().collect())
}
