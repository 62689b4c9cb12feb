//! Turns a load through a choice of addresses into a choice of values.
//!
//! `std::min` and `std::max` return a reference to one of the cells that they have just compared.

use itertools::Itertools;

use super::scratch::is_small;
use crate::frontend::ir::objects::{Cell, are_distinct};
use crate::frontend::ir::span::{Role, role};
use crate::llvm::{Builder, Function, Module, Opcode, Value};

/// The most choices on the way to one cell.
const CHOICES: usize = 7;

/// Says whether there was such a load.
pub fn load_before_choosing(module: &Module, function: Function) -> bool {
    let is_chosen = |load: &Value| {
        load.is_a(Opcode::LLVMLoad)
            && load.operand(0).is_a(Opcode::LLVMSelect)
            && role(*load, module) == Ok(Role::Load)
    };
    let mut has_changed = false;
    // A later load may take its value from an earlier one, which is then replaced in its turn.
    for load in function.instructions().into_iter().filter(is_chosen).rev().collect_vec() {
        let choice = Choice { module, load };
        if choice.arms_are_known(load.operand(0), CHOICES) {
            load.replace_with(choice.chosen(load.operand(0)));
            load.erase();
            has_changed = true;
        }
    }
    has_changed
}

struct Choice<'a> {
    module: &'a Module,
    load: Value,
}

impl Choice<'_> {
    /// Whether the value at each address that `select` chooses from can be had without a trap.
    fn arms_are_known(&self, select: Value, depth: usize) -> bool {
        let is_known = |&arm: &Value| {
            let cell = Cell::at(arm, self.load.ty(), self.module);
            self.loaded_before(arm).is_some()
                || cell.is_some_and(|at| is_small(self.module, at.object) && at.exists(self.module))
                || depth > 0 && self.arms_are_known(arm, depth - 1)
        };
        select.is_a(Opcode::LLVMSelect) && select.operands()[1..].iter().all(is_known)
    }

    fn chosen(&self, select: Value) -> Value {
        let builder = Builder::before(self.module, self.load);
        let [yes, no] = [1, 2].map(|at| select.operand(at)).map(|arm| {
            self.loaded_before(arm).unwrap_or_else(|| match arm.is_a(Opcode::LLVMSelect) {
                true => self.chosen(arm),
                false => builder.load(self.load.ty(), arm).aligned(1),
            })
        });
        builder.select(select.operand(0), yes, no)
    }

    /// An earlier load in the block of what is still at `address`.
    fn loaded_before(&self, address: Value) -> Option<Value> {
        let earlier = self.load.block()?.instructions().into_iter().rev();
        let keeps = |&other: &Value| match role(other, self.module) {
            Ok(Role::Store) => spares(other.operand(1), address, CHOICES),
            Ok(Role::Pure | Role::Load | Role::Ignored) => true,
            _ => false,
        };
        let mut since = earlier.skip_while(|&other| other != self.load).skip(1).take_while(keeps);
        since.find(|other| {
            other.is_a(Opcode::LLVMLoad)
                && (other.operand(0), other.ty()) == (address, self.load.ty())
        })
    }
}

/// Whether a store to `target` misses each cell that `address` may choose.
fn spares(target: Value, address: Value, depth: usize) -> bool {
    match address.is_a(Opcode::LLVMSelect) {
        true => depth > 0 && (1..3).all(|arm| spares(target, address.operand(arm), depth - 1)),
        false => are_distinct(target, address),
    }
}
