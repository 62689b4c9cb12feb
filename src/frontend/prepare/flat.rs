//! Turns a flat counter that `/` and `%` decode into a nest.
//!
//! ```text
//! for (at = 0; at < size; at++)      rows = width > 0 ? size / width : 0;
//!   f(at / width, at % width);       for (y = 0; y < rows; y++)
//!                                      for (x = 0; x < width; x++) f(y, x);
//!                                    for (at = rows * width; at < size; at++)
//!                                      f(at / width, at % width);
//! ```
//!
//! That is exact for all sizes. The loop over rows is a flat loop again, so further dimensions come
//! apart in the same way.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use crate::contracts::{self, hints};
use crate::frontend::ir::cfg::Cfg;
use crate::frontend::ir::objects::Cell;
use crate::frontend::ir::span::{Role, role};
use crate::llvm::IntPredicate::{self, LLVMIntEQ, LLVMIntSLT, LLVMIntULT};
use crate::llvm::Opcode::{self, *};
use crate::llvm::{Block, Builder, Function, Module, Value};

/// The metadata on the latch of a loop along a row, which had a division in each iteration.
pub const DECODED: &str = "lxform.decoded";
/// The most instructions in a loop that is copied.
const LARGEST: usize = 600;
/// LLVM does well with a shorter constant period.
const SHORTEST_ROW: i64 = 16;
/// The most operations that are followed back from a size.
const DEEPEST: usize = 6;

/// Splits one flat loop, and says whether there was one. The loops must be in canonical form.
pub fn split(module: &Module, function: Function) -> bool {
    let Ok(cfg) = Cfg::new(function) else { return false };
    let found = (0..cfg.loops.len()).find_map(|id| {
        let flat = Flat::of(module, &cfg, id)?;
        flat.width().map(|width| (flat, width))
    });
    found.map(|(flat, width)| flat.split(width)).is_some()
}

/// A loop that counts from 0 in steps of 1, and is left only by a test in its header.
struct Flat<'a> {
    module: &'a Module,
    cfg: &'a Cfg,
    id: usize,
    before: Block,
    header: Block,
    latch: usize,
    counter: Value,
    test: Value,
    less: IntPredicate,
    /// The loads from fixed places that nothing in the loop changes.
    steady: HashSet<Value>,
}

/// A quotient or remainder.
#[derive(Clone, Copy)]
struct Digit {
    value: Value,
    divisor: Value,
    is_quotient: bool,
}

impl<'a> Flat<'a> {
    fn of(module: &'a Module, cfg: &'a Cfg, id: usize) -> Option<Self> {
        let ((before, latch), first) = (cfg.preheader_and_latch(id)?, cfg.loops[id].blocks.start);
        let (before, header) = (cfg.blocks[before], cfg.blocks[first]);
        let test = header.terminator().branch_condition()?;
        let less = test.int_predicate().filter(|less| matches!(less, LLVMIntSLT | LLVMIntULT))?;
        let counter = test.operand(0);
        let next =
            header.phis().contains(&counter).then(|| counter.incoming_from(cfg.blocks[latch]));
        let next = next??;
        let counts = counter.incoming_from(before)?.as_int() == Some(0)
            && next.is_a(LLVMAdd)
            && (next.operand(0), next.operand(1).as_int()) == (counter, Some(1));
        let is_left_once = cfg.exits(id).eq([(first, *cfg.successors[first].get(1)?)]);
        let branch = cfg.latch_branch(id);
        let is_free = branch.metadata(DECODED).is_none() && hints::are_absent(branch);
        let is_divided = counter.users().into_iter().any(Value::divides);
        (counts && is_left_once && is_free && is_divided && test.users().len() == 1)
            .then_some(())?;
        let steady = HashSet::new();
        let mut flat = Flat { module, cfg, id, before, header, latch, counter, test, less, steady };
        let all = Some(flat.instructions()).filter(|all| all.len() <= LARGEST)?;
        for load in all.into_iter().filter(|value| value.is_a(LLVMLoad)) {
            if flat.is_fixed(load.operand(0), DEEPEST) && !header.may_change(load) {
                flat.steady.insert(load);
            }
        }
        Some(flat)
    }

    fn instructions(&self) -> Vec<Value> {
        let blocks = &self.cfg.blocks[self.cfg.loops[self.id].blocks.clone()];
        blocks.iter().flat_map(|block| block.instructions()).collect()
    }

    fn holds(&self, value: Value) -> bool {
        let block = self.cfg.block_of(value);
        block.is_some_and(|block| self.cfg.loops[self.id].blocks.contains(&block))
    }

    /// Whether each iteration is sure to compute a value, after its test. The header runs once more.
    fn is_prompt(&self, value: Value) -> bool {
        self.cfg.block_of(value).is_some_and(|block| {
            let mut passed = self.cfg.loops[self.id].blocks.start..=block;
            self.cfg.blocks[block] != self.header
                && self.cfg.dominates(block, self.latch)
                && passed.all(|block| self.cfg.loop_of[block] == Some(self.id))
        })
    }

    /// Whether a value is the same in all iterations.
    fn is_fixed(&self, value: Value, depth: usize) -> bool {
        if !self.holds(value) {
            return !value.is_undefined();
        }
        let is_known = |operand| depth > 0 && self.is_fixed(operand, depth - 1);
        match role(value, self.module) {
            Ok(Role::Pure) => !value.is_a(LLVMFreeze) && value.operands().into_iter().all(is_known),
            Ok(Role::Load) => self.steady.contains(&value),
            _ => false,
        }
    }

    /// The divisions of a value by sizes, in each iteration.
    fn digits(&self, number: Value) -> Vec<Digit> {
        let direct = |value: Value| {
            let is_quotient = match value.opcode()? {
                LLVMSDiv | LLVMSRem if self.less == LLVMIntULT => return None,
                LLVMSDiv | LLVMUDiv => true,
                LLVMSRem | LLVMURem => false,
                _ => return None,
            };
            let digit = Digit { value, divisor: value.operand(1), is_quotient };
            (value.operand(0) == number).then_some(digit)
        };
        // `number - number / size * size`.
        let spelt_out = |value: Value| {
            let product =
                (value.is_a(LLVMSub) && value.operand(0) == number).then(|| value.operand(1));
            let factors = product.filter(|product| product.is_a(LLVMMul))?.operands();
            let quotient = factors.iter().find_map(|&factor| direct(factor))?;
            (quotient.is_quotient && factors.contains(&quotient.divisor)).then_some(Digit {
                value,
                is_quotient: false,
                ..quotient
            })
        };
        let users = number.users().into_iter().unique().filter(|&user| self.is_prompt(user));
        let digits = users.filter_map(|user| direct(user).or_else(|| spelt_out(user)));
        digits.filter(|digit| self.is_fixed(digit.divisor, DEEPEST)).collect()
    }

    /// The length of a row, if the loop has rows that are worth a copy of it.
    fn width(&self) -> Option<Value> {
        let (mut digits, mut at) = (self.digits(self.counter), 0);
        while let Some(&digit) = digits.get(at) {
            digits.extend(
                (!digit.is_quotient).then(|| self.digits(digit.value)).into_iter().flatten(),
            );
            at += 1;
        }
        let divides_all = |width: &Value| {
            digits.iter().all(|digit| cofactors(digit.divisor, *width, DEEPEST).is_some())
        };
        let width = digits.iter().map(|digit| digit.divisor).find(divides_all)?;
        let has_both = !digits.iter().map(|digit| digit.is_quotient).all_equal();
        let is_worth_it = match width.as_int() {
            Some(cells) => cells >= SHORTEST_ROW && has_both,
            // A loop over time that does something now and then stays whole.
            None => has_both || self.cfg.height(self.id) == 1 || self.is_over_rows(),
        };
        let (all, size) = (self.instructions(), self.test.operand(1));
        let may_repeat = |&value: &Value| {
            let is_early = value.block() == Some(self.header);
            let allowed = match role(value, self.module) {
                Ok(Role::Store | Role::Fill | Role::Copy | Role::Errno) => !is_early,
                other => other.is_ok(),
            };
            allowed && contracts::admit_instruction(value).is_ok()
        };
        let can_split = width != size && all.iter().all(may_repeat);
        (is_worth_it && can_split && self.is_fixed(size, DEEPEST)).then_some(width)
    }

    /// Whether an earlier split made this loop.
    fn is_over_rows(&self) -> bool {
        self.instructions().into_iter().any(|branch| branch.metadata(DECODED).is_some())
    }

    fn split(&self, width: Value) {
        let (module, ty, function) = (self.module, self.counter.ty(), self.header.function());
        let resume = Block::split_before(self.before.terminator());
        let [setup, rows, row, next] =
            ["decode", "rows", "row", "row.end"].map(|name| function.append_block(name));
        self.before.terminator().erase();
        let at_end = |block| {
            let builder = Builder::at_end(module, block);
            builder.locate_like(self.test);
            builder
        };
        let (ahead, mut sizes) =
            (at_end(self.before), Sizes { flat: self, copies: HashMap::new() });
        let size = sizes.copy(&ahead, self.test.operand(1));
        ahead.branch(ahead.compare(self.less, ty.zero(), size), setup, resume);

        let (setup, rows, row, next) = (at_end(setup), at_end(rows), at_end(row), at_end(next));
        let length = sizes.copy(&setup, width);
        let is_regular = setup.compare(self.less, ty.zero(), length);
        let divisor = setup.select(is_regular, length, ty.constant(1));
        let y = rows.phi(ty, &[(ty.zero(), setup.block())]);
        let mut decoder = Decoder {
            sizes,
            setup: &setup,
            row: &row,
            width,
            divisor,
            is_regular,
            parts: Vec::new(),
        };
        decoder.flat(self.counter, y);
        let Decoder { sizes, is_regular, parts, .. } = decoder;
        let count =
            setup.select(is_regular, setup.binary(self.opcode(true), size, divisor), ty.zero());
        setup.jump(rows.block());

        let originals = self.instructions();
        let blocks = &self.cfg.blocks[self.cfg.loops[self.id].blocks.clone()];
        let ends = [[resume, row.block()], [self.header.successors()[1], next.block()]];
        let copies = Block::copy_loop(blocks, ends);
        let (header, latch) = (copies[&self.test], copies[&self.cfg.latch_branch(self.id)]);
        let [header, last] = [header, latch].map(|value| value.block().expect("an instruction"));
        let signed = self.less == LLVMIntSLT;
        let x = Builder::at_start(module, header).phi(ty, &[(ty.zero(), row.block())]);
        x.add_incoming(
            Builder::before(module, latch).exact(LLVMAdd, x, ty.constant(1), signed),
            last,
        );
        let top = Builder::before(module, header.instructions()[header.phis().len()]);
        top.locate_like(self.test);
        copies[&self.test].replace_with(top.compare(self.less, x, length));
        for (original, part) in parts {
            copies[&original].replace_with(match part {
                Part::Column => x,
                Part::Outer(value) => value,
                Part::Flat(y) => {
                    top.exact(LLVMAdd, top.exact(LLVMMul, y, length, signed), x, signed)
                }
            });
        }
        for original in originals.iter().filter(|&&value| value != self.test) {
            if let Some(size) = sizes.known(*original) {
                copies[original].replace_with(size);
            }
        }

        let resumed = Builder::at_start(module, resume);
        for phi in self.header.phis() {
            let at = phi.incoming().iter().position(|&(_, from)| from == resume);
            let at = at.expect("the preheader leads to the header");
            let first = phi.operand(at);
            let reached = if phi == self.counter {
                rows.exact(LLVMMul, y, divisor, signed)
            } else {
                let carried = [(first, setup.block()), (copies[&phi], next.block())];
                let carried = Builder::at_start(module, rows.block()).phi(phi.ty(), &carried);
                copies[&phi].set_operand(at, carried);
                carried
            };
            let sources = [(first, self.before), (reached, rows.block())];
            phi.set_operand(at, resumed.phi(phi.ty(), &sources));
        }
        rows.branch(rows.compare(self.less, y, count), row.block(), resume);
        row.jump(header);
        y.add_incoming(next.exact(LLVMAdd, y, ty.constant(1), signed), next.block());
        next.jump(rows.block());
        latch.set_metadata(DECODED, Some(module.md_node(&[])));
    }

    fn opcode(&self, is_quotient: bool) -> Opcode {
        match (self.less, is_quotient) {
            (LLVMIntSLT, true) => LLVMSDiv,
            (LLVMIntSLT, false) => LLVMSRem,
            (_, true) => LLVMUDiv,
            (_, false) => LLVMURem,
        }
    }
}

/// The factors that make `product` of `width`, unless it wraps.
fn cofactors(product: Value, width: Value, depth: usize) -> Option<Vec<Value>> {
    if product == width {
        return Some(Vec::new());
    }
    if let Some((whole, part)) = product.as_int().zip(width.as_int()) {
        let fits = part > 0 && whole % part == 0;
        return fits.then(|| vec![product.ty().constant((whole / part).into())]);
    }
    (product.is_a(LLVMMul) && depth > 0).then_some(())?;
    (0..2).find_map(|side| {
        let rest = cofactors(product.operand(side), width, depth - 1)?;
        Some([rest, vec![product.operand(1 - side)]].concat())
    })
}

/// The loop's sizes, computed ahead of it.
struct Sizes<'a> {
    flat: &'a Flat<'a>,
    copies: HashMap<Value, Value>,
}

impl Sizes<'_> {
    fn copy(&mut self, builder: &Builder, value: Value) -> Value {
        if let Some(known) = self.known(value).or((!self.flat.holds(value)).then_some(value)) {
            return known;
        }
        let operands = value.operands().into_iter().map(|operand| self.copy(builder, operand));
        let copy = builder.copy(value, &operands.collect_vec());
        self.copies.insert(value, copy);
        copy
    }

    /// The copy of a value, or of a load from the same place.
    fn known(&self, value: Value) -> Option<Value> {
        let Flat { steady, module, .. } = self.flat;
        let cell = |load: Value| steady.contains(&load).then(|| Cell::of(load, module)).flatten();
        self.copies.get(&value).copied().or_else(|| {
            let ours = cell(value)?;
            let mut alike =
                self.copies.iter().filter(|(load, _)| cell(**load).as_ref() == Some(&ours));
            alike.next().map(|(_, copy)| *copy)
        })
    }
}

/// What a number is in the nest.
enum Part {
    Column,
    /// It is the same along a row.
    Outer(Value),
    /// So many whole rows, and the column.
    Flat(Value),
}

/// Works out what the divisions give.
struct Decoder<'a> {
    sizes: Sizes<'a>,
    setup: &'a Builder<'a>,
    row: &'a Builder<'a>,
    width: Value,
    /// The width, or 1 if that is not positive.
    divisor: Value,
    /// Whether the width is positive, and so is each multiple of it that divides, without wrapping.
    is_regular: Value,
    parts: Vec<(Value, Part)>,
}

impl Decoder<'_> {
    /// `number` is `rows` whole rows, and the column.
    fn flat(&mut self, number: Value, rows: Value) {
        let flat = self.sizes.flat;
        self.parts.push((number, Part::Flat(rows)));
        for Digit { value, divisor, is_quotient } in flat.digits(number) {
            let Some(factors) = cofactors(divisor, self.width, DEEPEST) else { continue };
            let outer = self.multiple(divisor, &factors);
            match (
                outer.map(|outer| self.row.binary(flat.opcode(is_quotient), rows, outer)),
                is_quotient,
            ) {
                (digit, true) => self.outer(value, digit.unwrap_or(rows)),
                (Some(digit), false) => self.flat(value, digit),
                (None, false) => self.parts.push((value, Part::Column)),
            }
        }
    }

    /// `number` is `known` throughout a row.
    fn outer(&mut self, number: Value, known: Value) {
        self.parts.push((number, Part::Outer(known)));
        for Digit { value, divisor, .. } in self.sizes.flat.digits(number) {
            // A quotient that a product takes back is no division of its own.
            if value.divides() {
                let operands = [known, self.sizes.copy(self.setup, divisor)];
                self.outer(value, self.row.copy(value, &operands));
            }
        }
    }

    /// The rows in `whole`, unless that is one row.
    fn multiple(&mut self, whole: Value, factors: &[Value]) -> Option<Value> {
        let (flat, setup) = (self.sizes.flat, self.setup);
        let factors = factors.iter().map(|&factor| self.sizes.copy(setup, factor)).collect_vec();
        let rows = factors.into_iter().reduce(|a, b| setup.binary(LLVMMul, a, b))?;
        let (whole, zero) = (self.sizes.copy(setup, whole), rows.ty().zero());
        let [quotient, rest] =
            [true, false].map(|kind| setup.binary(flat.opcode(kind), whole, self.divisor));
        for (predicate, a, b) in
            [(flat.less, zero, whole), (LLVMIntEQ, quotient, rows), (LLVMIntEQ, rest, zero)]
        {
            self.is_regular =
                setup.binary(LLVMAnd, self.is_regular, setup.compare(predicate, a, b));
        }
        Some(rows)
    }
}
