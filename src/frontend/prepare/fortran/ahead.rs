//! Computes before a loop what is the same in all of its iterations.
//!
//! flang reads a descriptor anew at each use, and an absent argument has none. So a load moves only
//! behind copies of the tests that lead to it.

use std::collections::HashMap;

use itertools::Itertools;

use super::calls;
use crate::frontend::ir::cfg::Cfg;
use crate::frontend::ir::objects::{are_distinct, object};
use crate::frontend::ir::span::{Role, role};
use crate::llvm::Opcode::{LLVMLoad, LLVMStore};
use crate::llvm::{Block, Builder, Module, Value};

/// The most operations between a value and what it is computed from.
const DEEPEST: usize = 32;

/// The code that will stand before one loop. Nothing is changed until it is written.
pub struct Ahead<'a> {
    module: &'a Module,
    cfg: &'a Cfg,
    id: usize,
    /// Each access that may write in the loop, with its address.
    writes: Vec<(Value, Value)>,
    steps: Vec<Step>,
}

enum Step {
    Compute(Value),
    /// A loop's first test, with the operands that it has then.
    Enter(Value, Vec<Value>),
    /// The code goes on only if the test has this outcome.
    Expect(Value, bool),
}

/// For each instruction of the loop, its copy.
#[derive(Default)]
pub struct Copies(pub HashMap<Value, Value>);

impl Copies {
    pub fn of(&self, value: Value) -> Value {
        self.0.get(&value).copied().unwrap_or(value)
    }
}

impl<'a> Ahead<'a> {
    /// Fails if the loop may write memory by any call but those in `known`, which the caller answers for.
    pub fn new(module: &'a Module, cfg: &'a Cfg, id: usize, known: &[Value]) -> Option<Self> {
        cfg.preheader_and_latch(id)?;
        let blocks = cfg.blocks[cfg.loops[id].blocks.clone()].iter();
        let mut writes = Vec::new();
        for instruction in blocks.flat_map(|block| block.instructions()) {
            match role(instruction, module) {
                _ if known.contains(&instruction) => {}
                Ok(Role::Store) => writes.push((instruction, instruction.operand(1))),
                Ok(Role::Fill | Role::Copy) => writes.push((instruction, instruction.operand(0))),
                Ok(_) => {}
                Err(_) if calls(instruction, "malloc") || calls(instruction, "free") => {}
                Err(_) => return None,
            }
        }
        Some(Self { module, cfg, id, writes, steps: Vec::new() })
    }

    /// Takes note that the loop also writes anywhere in the array of this load or store.
    pub fn writes_like(&mut self, access: Value) {
        self.writes.push((access, access.operand(usize::from(access.is_a(LLVMStore)))));
    }

    /// Whether the loop leaves alone what an access of this type would find at `address`.
    pub fn spares(&self, access: Value, address: Value) -> bool {
        let misses = |&(write, target): &(Value, Value)| {
            write.has_other_type_than(access)
                || are_distinct(target, address)
                || is_part_of(target, address)
        };
        self.writes.iter().all(misses)
    }

    /// Adds the tests that decide, for the whole loop, whether any iteration comes to `instruction`.
    pub fn reach(&mut self, instruction: Value) -> Option<()> {
        let (cfg, header) = (self.cfg, self.cfg.loops[self.id].blocks.start);
        let above = |&block: &usize| (block != header).then(|| cfg.dominator[block]);
        let path = std::iter::successors(cfg.block_of(instruction), above).collect_vec();
        for (top, block) in path.into_iter().rev().tuple_windows() {
            let around = cfg.headed_by(top).filter(|&id| cfg.loops[id].blocks.contains(&block));
            let first = top + usize::from(around.is_some());
            if cfg.successors[top..block].iter().flatten().all(|to| (first..=block).contains(to)) {
                continue;
            }
            (cfg.predecessors[block] == [top]).then_some(())?;
            let test = cfg.blocks[top].terminator().branch_condition()?;
            match around.filter(|&id| cfg.exits(id).any(|(from, _)| from == top)) {
                Some(id) if cfg.block_of(test) == Some(top) => self.enter(id, test)?,
                _ => self.compute(test)?,
            }
            self.steps.push(Step::Expect(test, cfg.successors[top][0] == block));
        }
        Some(())
    }

    fn enter(&mut self, id: usize, test: Value) -> Option<()> {
        (role(test, self.module) == Ok(Role::Pure)).then_some(())?;
        let before = self.cfg.blocks[self.cfg.preheader_and_latch(id)?.0];
        let mut operands = test.operands();
        for operand in &mut operands {
            match operand.incoming_from(before) {
                Some(_) if id == self.id => {}
                first => {
                    *operand = first.unwrap_or(*operand);
                    self.compute(*operand)?;
                }
            }
        }
        self.steps.push(Step::Enter(test, operands));
        Some(())
    }

    /// Adds what computes `value`, whose place must have been reached.
    pub fn compute(&mut self, value: Value) -> Option<()> {
        self.compute_within(value, DEEPEST)
    }

    fn compute_within(&mut self, value: Value, room: usize) -> Option<()> {
        let blocks = &self.cfg.loops[self.id].blocks;
        let is_known = |step: &Step| matches!(step, Step::Compute(known) if *known == value);
        if self.cfg.block_of(value).is_none_or(|block| !blocks.contains(&block))
            || self.steps.iter().any(is_known)
        {
            return Some(());
        }
        match role(value, self.module).ok()? {
            Role::Pure => {}
            Role::Load if self.spares(value, value.operand(0)) => {}
            _ => return None,
        }
        for operand in value.operands() {
            self.compute_within(operand, room.checked_sub(1)?)?;
        }
        self.steps.push(Step::Compute(value));
        Some(())
    }

    /// Writes the code, which goes to `missed` if a test fails. `copies` starts with what the loop's
    /// own phis stand for.
    pub fn write(&self, builder: &Builder, missed: Block, mut copies: Copies) -> Copies {
        for step in &self.steps {
            let (original, operands) = match step {
                Step::Compute(value) => (*value, value.operands()),
                Step::Enter(test, operands) => (*test, operands.clone()),
                Step::Expect(test, outcome) => {
                    let test = copies.of(*test);
                    require(builder, if *outcome { test } else { builder.not(test) }, missed);
                    continue;
                }
            };
            let operands = operands.into_iter().map(|operand| copies.of(operand)).collect_vec();
            copies.0.insert(original, builder.copy(original, &operands));
        }
        copies
    }
}

/// Whether `part` leads into an array that an argument holds by a descriptor, and `whole` into that argument
/// itself. As it is no target, no pointer leads back there.
fn is_part_of(part: Value, whole: Value) -> bool {
    let (base, whole) = (object(part), object(whole));
    base.is_a(LLVMLoad)
        && object(base.operand(0)) == whole
        && whole.as_argument().is_some_and(|(function, at)| function.argument_has(at, "noalias"))
}

/// Goes on in a new block if `test` holds, and else to `missed`.
pub fn require(builder: &Builder, test: Value, missed: Block) {
    let next = missed.function().append_block("ahead");
    next.move_after(builder.block());
    builder.branch(test, next, missed);
    builder.move_to(next);
}
