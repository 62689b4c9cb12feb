//! The handout's programming rules, which its own tools do not check.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use serde::Serialize;

use crate::llvm::{Function, Module, Opcode, Type, Value};

const MAX_LOCALS: usize = 12;
const ALLOCATORS: [&str; 7] =
    ["malloc", "calloc", "realloc", "reallocarray", "aligned_alloc", "posix_memalign", "mmap"];

/// A rule that is broken, or a reason why the handout's own tools may give another grade.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, thiserror::Error)]
#[serde(tag = "rule", rename_all = "snake_case")]
pub enum Violation {
    #[error(
        "{function} has {count} local variables at once, helpers included; the limit is {MAX_LOCALS}"
    )]
    Locals { function: String, count: usize },
    #[error("{function} uses the array `{name}`; arrays are not allowed")]
    Array { function: String, name: String },
    #[error("{function} has the variable `{name}`, which is wider than an int")]
    Wide { function: String, name: String },
    #[error("{function} uses the static variable `{name}`, which gets round the limit on locals")]
    Static { function: String, name: String },
    #[error("{function} calls {name}; allocating memory is not allowed")]
    Malloc { function: String, name: String },
    #[error("{function} is recursive, which is not allowed")]
    Recursion { function: String },
    #[error(
        "{function} has a switch that gcc makes a jump table; its loads are counted, but test-trans \
         may put the table in another set"
    )]
    JumpTable { function: String },
    #[error("{text}; the handout builds with -Wall -Werror, where a warning stops the build")]
    Compiler { text: String },
}

/// What the registered functions and their helpers break. `module` is clang's unoptimised IR, with
/// debug information and lifetime markers.
pub fn violations(module: &Module) -> Vec<Violation> {
    let mut checker = Checker { module, found: Vec::new(), peaks: HashMap::new() };
    let calls = module.functions().into_iter().flat_map(Function::instructions);
    let registrations = calls.filter(|call| {
        call.callee().is_some_and(|callee| callee.name() == "registerTransFunction")
    });
    for function in registrations.filter_map(|call| call.operand(0).as_function()) {
        let count = checker.peak(function);
        if count > MAX_LOCALS {
            checker.found.push(Violation::Locals { function: function.name(), count });
        }
    }
    checker.found.into_iter().unique().collect()
}

struct Checker<'m> {
    module: &'m Module,
    found: Vec<Violation>,
    /// The most locals alive during a call of each function; `None` while it is being checked.
    peaks: HashMap<Function, Option<usize>>,
}

impl Checker<'_> {
    /// Checks `function` and all that it calls, and returns the most locals alive at once.
    fn peak(&mut self, function: Function) -> usize {
        match self.peaks.get(&function) {
            Some(&Some(peak)) => return peak,
            Some(None) => {
                self.found.push(Violation::Recursion { function: function.name() });
                return 0;
            }
            None => self.peaks.insert(function, None),
        };
        let locals: HashSet<Value> = function.instructions().into_iter().filter(is_local).collect();
        // A variable that a jump bypasses has no markers, and lives throughout.
        let marked = |local: &Value| local.users().into_iter().any(|user| lifetime(user).is_some());
        let unscoped = locals.iter().filter(|local| !marked(local)).count();
        // Scopes nest, so every way into a block has the same variables alive.
        let mut pending = Vec::from_iter(function.blocks().first().map(|&entry| (entry, unscoped)));
        let (mut seen, mut peak) = (HashSet::new(), unscoped);
        while let Some((block, mut alive)) = pending.pop() {
            for instruction in block.instructions() {
                if locals.contains(&instruction) {
                    self.check_local(function, instruction);
                }
                self.check_uses(function, instruction);
                if let Some(change) =
                    lifetime(instruction).filter(|_| locals.contains(&instruction.operand(0)))
                {
                    alive = alive.saturating_add_signed(change);
                }
                let helper = instruction.callee().filter(|callee| callee.is_defined());
                peak = peak.max(alive + helper.map_or(0, |helper| self.peak(helper)));
            }
            let next = block.successors().into_iter().filter(|&next| seen.insert(next));
            pending.extend(next.map(|next| (next, alive)));
        }
        self.peaks.insert(function, Some(peak));
        peak
    }

    fn check_local(&mut self, function: Function, local: Value) {
        let (function, name) = (function.name(), local.variable_name().unwrap_or_default());
        let Some(ty) = local.allocated_type() else { return };
        if ty.array_parts().is_some() || local.operand(0).as_int() != Some(1) {
            self.found.push(Violation::Array { function, name });
        } else if self.is_wide(ty) {
            self.found.push(Violation::Wide { function, name });
        }
    }

    fn check_uses(&mut self, function: Function, instruction: Value) {
        if let Some(name) =
            instruction.callee().map(Function::name).filter(|name| ALLOCATORS.contains(&&**name))
        {
            self.found.push(Violation::Malloc { function: function.name(), name });
        }
        for mut used in instruction.operands() {
            while used.is_constant() && used.is_a(Opcode::LLVMGetElementPtr) {
                used = used.operand(0);
            }
            // String literals have no name, and `stderr` is not the student's.
            let (Some(ty), Some(name)) = (used.global_type(), used.variable_name()) else {
                continue;
            };
            if ty.array_parts().is_some() {
                self.found.push(Violation::Array { function: function.name(), name });
            } else if !used.is_read_only_global() {
                self.found.push(Violation::Static { function: function.name(), name });
            }
        }
    }

    fn is_wide(&self, ty: Type) -> bool {
        !ty.is_pointer() && self.module.alloc_size(ty).is_some_and(|bytes| bytes > 4)
    }
}

/// Whether this is the stack slot of a variable that is not a parameter.
fn is_local(instruction: &Value) -> bool {
    // clang names a parameter's slot `NAME.addr`, which no C identifier can be.
    instruction.is_a(Opcode::LLVMAlloca)
        && instruction.variable_name().is_some()
        && !instruction.name().ends_with(".addr")
}

/// 1 where a variable comes into scope, and -1 where it leaves.
fn lifetime(instruction: Value) -> Option<isize> {
    match instruction.intrinsic()?.as_str() {
        "llvm.lifetime.start" => Some(1),
        "llvm.lifetime.end" => Some(-1),
        _ => None,
    }
}
