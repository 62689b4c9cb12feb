//! Reads pointers that trade places in memory from variables, for as long as their loop runs.
//!
//! A simulation that swaps `plate->now` and `plate->next`, or two vectors, then has a
//! [rotation](super::rotation) like one that swaps two local pointers. The stores stay.

use std::collections::HashMap;

use itertools::Itertools;

use crate::frontend::ir::cfg::Cfg;
use crate::frontend::ir::objects::{Cell, are_distinct, object};
use crate::frontend::ir::span::{Role, role};
use crate::llvm::{Block, Builder, Function, Module, Opcode, Value};

/// A loop around other loops that is left only by the test in its header.
struct Steps<'a> {
    module: &'a Module,
    cfg: &'a Cfg,
    id: usize,
    before: Block,
    latch: usize,
    exit: Block,
    instructions: Vec<(Value, Role)>,
}

/// Redirects the loads to local variables, and says whether there were any. The loops must be in
/// canonical form.
pub fn promote(module: &Module, function: Function) -> bool {
    let Ok(cfg) = Cfg::new(function) else { return false };
    let mut has_changed = false;
    for steps in (0..cfg.loops.len()).filter_map(|id| Steps::of(module, &cfg, id)) {
        let cells = steps.exchanged().into_iter();
        let cells = cells.filter_map(|cell| Some((steps.accesses(&cell)?, cell))).collect_vec();
        if cells.len() > 1 {
            let runs = is_entered(module, steps.before, steps.header(), steps.exit);
            cells.iter().for_each(|(accesses, cell)| steps.promote(cell, accesses, runs));
            has_changed = true;
        }
    }
    has_changed
}

impl<'a> Steps<'a> {
    fn of(module: &'a Module, cfg: &'a Cfg, id: usize) -> Option<Self> {
        let (before, latch) = cfg.preheader_and_latch(id).filter(|_| cfg.height(id) > 1)?;
        let (blocks, (exiting, exit)) = (&cfg.loops[id].blocks, cfg.exits(id).exactly_one().ok()?);
        let all = cfg.blocks[blocks.clone()].iter().flat_map(|block| block.instructions());
        let instructions = all.map(|each| Some((each, role(each, module).ok()?)));
        let instructions = instructions.collect::<Option<Vec<_>>>()?;
        let mut in_header =
            instructions.iter().take_while(|(each, _)| cfg.block_of(*each) == Some(exiting));
        let only_tests = in_header
            .all(|(_, role)| matches!(role, Role::Phi | Role::Pure | Role::Load | Role::Ignored));
        let is_canonical = cfg.successors[before].len() == 1;
        let (before, exit) = (cfg.blocks[before], cfg.blocks[exit]);
        (exiting == blocks.start && only_tests && is_canonical).then_some(Steps {
            module,
            cfg,
            id,
            before,
            latch,
            exit,
            instructions,
        })
    }

    fn header(&self) -> Block {
        self.cfg.blocks[self.cfg.loops[self.id].blocks.start]
    }

    /// The fixed cells to which every iteration stores a pointer that it has loaded.
    fn exchanged(&self) -> Vec<Cell> {
        let (cfg, mut cells) = (self.cfg, Vec::new());
        let is_fixed = |cell: &Cell| {
            cfg.block_of(cell.object).is_none_or(|at| !cfg.loops[self.id].blocks.contains(&at))
        };
        for &(store, _) in self.instructions.iter().filter(|(_, role)| *role == Role::Store) {
            let is_sure = |at| cfg.loop_of[at] == Some(self.id) && cfg.dominates(at, self.latch);
            if store.operand(0).is_a(Opcode::LLVMLoad)
                && store.operand(0).ty().is_pointer()
                && cfg.block_of(store).is_some_and(is_sure)
                && let Some(cell) = Cell::of(store, self.module).filter(is_fixed)
                && !cells.contains(&cell)
            {
                cells.push(cell);
            }
        }
        cells
    }

    /// The loads and stores of a cell, if nothing else in the loop may write it, and its test does not read it.
    fn accesses(&self, cell: &Cell) -> Option<Vec<Value>> {
        let cell_of = |access| Cell::of(access, self.module);
        let (own, others): (Vec<_>, Vec<_>) = self
            .instructions
            .iter()
            .partition(|(access, _)| cell_of(*access).as_ref() == Some(cell));
        let own = own.into_iter().map(|(access, _)| access).collect_vec();
        let misses = |&(other, role): &(Value, Role)| match role {
            Role::Store => {
                are_distinct(other.operand(1), cell.object)
                    || cell_of(other).is_some_and(|theirs| theirs.is_beside(cell))
                    || own.iter().all(|access| access.has_other_type_than(other))
            }
            Role::Fill | Role::Copy => are_distinct(other.operand(0), cell.object),
            _ => !other.is_lifetime_marker() || object(other.operand(0)) != cell.object,
        };
        let is_tested = own.iter().any(|access| access.block() == Some(self.header()));
        (!is_tested && others.iter().all(misses)).then_some(own)
    }

    /// Unless the loop `runs`, the cell need not exist, and a spare one takes its place.
    fn promote(&self, cell: &Cell, accesses: &[Value], runs: Value) {
        let module = self.module;
        let entry = Builder::before(module, self.cfg.blocks[0].instructions()[0]);
        let (variable, spare) = (entry.alloca(cell.ty), entry.alloca(cell.ty));
        let before = Builder::before(module, self.before.terminator());
        let start = module.int(64).constant(cell.start());
        let home =
            before.select(runs, before.offset(module.int(8), cell.object, start, false), spare);
        before.store(before.load(cell.ty, home).aligned(1), variable);
        for &access in accesses {
            if access.is_a(Opcode::LLVMStore) {
                Builder::before(module, access).store(access.operand(0), variable);
            } else {
                access.set_operand(0, variable);
            }
        }
    }
}

/// Makes a loop's first test ahead of it. Its header must do nothing but test.
pub fn is_entered(module: &Module, before: Block, header: Block, exit: Block) -> Value {
    let builder = Builder::before(module, before.terminator());
    let first = |phi: Value| Some((phi, phi.incoming_from(before)?));
    let mut copies: HashMap<_, _> = header.phis().into_iter().filter_map(first).collect();
    let copied = |copies: &HashMap<_, _>, value| copies.get(&value).copied().unwrap_or(value);
    for original in header.instructions() {
        if matches!(role(original, module), Ok(Role::Pure | Role::Load)) {
            let operands = original.operands().into_iter();
            let operands = operands.map(|operand| copied(&copies, operand)).collect_vec();
            copies.insert(original, builder.copy(original, &operands));
        }
    }
    let holds = copied(&copies, header.terminator().operand(0));
    if header.successors()[0] == exit { builder.not(holds) } else { holds }
}
