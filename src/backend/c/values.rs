//! The values of the code around the new loops: which get variables, and which are written in place.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::expr::{Expr, Level, Ty};
use super::flow::Graph;
use super::operations::unknown;
use super::symbols::{address_of, identifier, is_identifier};
use super::syntax::Stmt;
use super::{Inexpressible, Writer, Wrote};
use crate::llvm::Opcode::*;
use crate::llvm::{Block, CallEffect, Value};

/// The intrinsics that C can do without.
const HINTS: [&str; 7] = [
    "lifetime.start",
    "lifetime.end",
    "assume",
    "prefetch",
    "experimental.noalias.scope.decl",
    "stacksave",
    "stackrestore",
];

/// The source's name for a value, or else the IR's without its numbers.
pub fn name_of(value: Value) -> String {
    value.variable_name().filter(|name| is_identifier(name)).unwrap_or_else(|| {
        let name = value.name();
        let stem = name
            .split('.')
            .next()
            .unwrap_or_default()
            .trim_end_matches(|letter: char| letter.is_ascii_digit());
        identifier(if stem.is_empty() || stem.starts_with('_') { "t" } else { stem })
    })
}

fn is_hint(instruction: Value) -> bool {
    instruction.intrinsic().is_some_and(|name| HINTS.contains(&name.trim_start_matches("llvm.")))
}

/// Whether an instruction must run where it stands, even if nothing uses its value.
fn has_effect(instruction: Value) -> bool {
    match instruction.opcode() {
        Some(LLVMCall) => {
            !is_hint(instruction)
                && (instruction.intrinsic().is_none()
                    || instruction.call_effect() != CallEffect::None)
        }
        Some(LLVMLoad) => instruction.is_ordered(),
        Some(LLVMAtomicRMW | LLVMAtomicCmpXchg | LLVMVAArg) => true,
        _ => instruction.ty().is_void(),
    }
}

/// Whether it reads best written out at each use: an address, or a part of a subscript.
fn is_part_of_address(value: Value) -> bool {
    let is_length =
        |factor: Value| factor.is_a(LLVMZExt) && factor.operand(0).as_argument().is_some();
    match value.opcode() {
        Some(LLVMGetElementPtr | LLVMSExt | LLVMZExt) => true,
        Some(LLVMMul) => {
            is_length(value.operand(1))
                || value.operand(1).is_a(LLVMMul) && is_length(value.operand(1).operand(1))
        }
        _ => false,
    }
}

impl Writer<'_> {
    /// A value for the new loops. If an instruction computes it, that gets a variable.
    pub(super) fn pin(&mut self, value: Value) -> Wrote<Expr> {
        if value.block().is_some() {
            self.live.insert(value);
            self.pinned.insert(value);
        }
        self.value(value)
    }

    pub(super) fn value(&mut self, value: Value) -> Wrote<Expr> {
        if let Some(known) = self.known.get(&value) {
            return Ok(known.clone());
        } else if value.block().is_none() {
            return self.constant(value);
        } else if self.folded.contains(&value) {
            return self.computed(value);
        }
        let name = self.fresh(&name_of(value));
        let fixed = value
            .allocated_type()
            .and_then(|ty| Some(ty.array(value.operand(0).as_int()?.try_into().ok()?)));
        let expr = match fixed.zip(value.allocated_type()) {
            Some((whole, one)) => {
                let ty = if value.operand(0).as_int() == Some(1) { one } else { whole };
                let shape = self.shape_in_ir(ty).map_or_else(|| self.raw_bytes(ty), Ok)?;
                let is_aligned = u64::from(value.alignment()) > shape.bytes;
                let aligned = if is_aligned {
                    format!("_Alignas({}) ", value.alignment())
                } else {
                    String::new()
                };
                let declarator = format!("{name}{}", shape.brackets().unwrap_or_default());
                self.storage.push(format!("{aligned}{};", shape.element.declare(&declarator)));
                address_of(&name, Some(shape))
            }
            None => {
                let variable = Expr::atom(name, self.ty(value.ty())?);
                self.variables.push(variable.clone());
                variable
            }
        };
        Ok(self.known.entry(value).or_insert(expr).clone())
    }

    fn computed(&mut self, instruction: Value) -> Wrote<Expr> {
        if instruction.is_a(LLVMPHI) {
            return self.value(instruction.operand(0));
        }
        self.apply(instruction, &mut |this, at| this.value(instruction.operand(at)), false)
    }

    /// Finds the instructions that count, and those that can wait until their value is used.
    pub(super) fn fold(&mut self, graph: &Graph) {
        let blocks = graph.blocks();
        let written: HashSet<Block> = blocks.iter().copied().collect();
        let is_written =
            |value: &Value| value.block().is_some_and(|block| written.contains(&block));
        // Each use, with the instruction before which it is evaluated.
        let inputs = |user: Value| match user.opcode() {
            Some(LLVMPHI) => {
                let taken =
                    user.incoming().into_iter().filter(|&(_, from)| graph.leaves_as_before(from));
                taken.map(|(value, from)| (value, from.terminator())).collect_vec()
            }
            _ if graph.is_replaced(user) => Vec::new(),
            _ => user.operands().into_iter().map(|value| (value, user)).collect(),
        };
        let instructions = blocks.iter().flat_map(|block| block.instructions()).collect_vec();
        self.live.extend(instructions.iter().filter(|&&instruction| has_effect(instruction)));
        let mut work = self.live.iter().copied().filter(is_written).collect_vec();
        let mut uses = HashMap::<Value, Vec<(Value, Value)>>::new();
        while let Some(user) = work.pop() {
            for (input, place) in inputs(user).into_iter().filter(|(input, _)| is_written(input)) {
                uses.entry(input).or_default().push((user, place));
                work.extend(self.live.insert(input).then_some(input));
            }
        }

        let mut effects = 0;
        let mut effects_before = HashMap::new();
        for &instruction in &instructions {
            effects_before.insert(instruction, effects);
            effects += usize::from(has_effect(instruction));
        }
        let mut places = HashMap::<Value, Vec<Value>>::new();
        for &value in instructions
            .iter()
            .rev()
            .filter(|&&value| !has_effect(value) && !self.pinned.contains(&value))
        {
            let Some(uses) = uses.get(&value) else { continue };
            let at = uses
                .iter()
                .flat_map(|(user, place)| places.get(user).cloned().unwrap_or(vec![*place]));
            let at = at.unique().collect_vec();
            let is_near = uses.len() == 1 && uses[0].1.block() == value.block();
            let waits = match value.opcode() {
                Some(LLVMPHI) => value.incoming().len() == 1 && !graph.is_exit(value),
                Some(LLVMAlloca) => false,
                Some(LLVMLoad) => {
                    is_near
                        && at.iter().all(|place| effects_before[place] == effects_before[&value])
                }
                _ => is_part_of_address(value) || is_near && at.len() == 1,
            };
            if waits {
                self.folded.insert(value);
                places.insert(value, at);
            }
        }
    }

    /// A block's instructions, without its phis and its branch.
    pub(super) fn statements(&mut self, block: Block, is_in_loop: bool) -> Wrote<Vec<Stmt>> {
        let (instructions, mut written) = (block.instructions(), Vec::new());
        for &instruction in &instructions[block.phis().len()..instructions.len() - 1] {
            if !self.live.contains(&instruction) || self.folded.contains(&instruction) {
                continue;
            }
            let value = match instruction.opcode() {
                Some(LLVMStore) => {
                    let (value, address) =
                        (self.value(instruction.operand(0))?, self.value(instruction.operand(1))?);
                    let ty = self.ty(instruction.operand(0).ty())?;
                    let cell = self.accessed(instruction, &address, &ty)?;
                    written.push(Stmt::Line(format!("{cell} = {};", value.passed_as(&cell.ty))));
                    continue;
                }
                Some(LLVMAlloca) if is_in_loop => {
                    return Err(Inexpressible::new("an array of variable length inside a loop"));
                }
                Some(LLVMAlloca) if instruction.operand(0).as_int().is_some() => continue,
                Some(LLVMAlloca) if instruction.alignment() <= 16 => {
                    let bytes = self
                        .bytes(instruction.allocated_type().ok_or_else(|| unknown(instruction))?)?;
                    let bytes = self.value(instruction.operand(0))?.infix(
                        "*",
                        &Expr::atom(bytes, Ty::INT),
                        Ty::LONG,
                    );
                    Expr::call("__builtin_alloca", &[bytes], Ty::Pointer)
                }
                _ => self.computed(instruction)?,
            };
            written.push(if instruction.users().is_empty() {
                let discard = if value.level == Level::Atom { "" } else { "(void)" };
                Stmt::Line(format!("{discard}{};", value.within(Level::Prefix)))
            } else {
                let variable = self.value(instruction)?;
                Stmt::Assign(variable.text, value.passed_as(&variable.ty))
            });
        }
        Ok(written)
    }

    /// The assignments to the phis of `to`, in an order in which none spoils another's operand.
    pub(super) fn moves(&mut self, from: Block, to: Block) -> Wrote<Vec<Stmt>> {
        let mut pending = Vec::new();
        for phi in to
            .phis()
            .into_iter()
            .filter(|phi| self.live.contains(phi) && !self.folded.contains(phi))
            .collect_vec()
        {
            let Some(value) = phi.incoming_from(from).filter(|&value| value != phi) else {
                continue;
            };
            let variable = self.value(phi)?;
            pending.push((self.value(value)?.passed_as(&variable.ty), variable));
        }
        let mut written = Vec::new();
        while !pending.is_empty() {
            let is_read = |name: &str, own: usize| {
                pending.iter().enumerate().any(|(at, (value, _))| {
                    at != own && super::syntax::words(&value.text).contains(&name)
                })
            };
            // Counters come first among phis, and read best when they are stepped last.
            if let Some(at) = (0..pending.len()).rfind(|&at| !is_read(&pending[at].1.text, at)) {
                let (value, variable) = pending.remove(at);
                written.push(Stmt::Assign(variable.text, value));
                continue;
            }
            for (value, variable) in &mut pending {
                let next = Expr::atom(self.fresh(&format!("{variable}_next")), variable.ty.clone());
                self.variables.push(next.clone());
                written.push(Stmt::Assign(next.text.clone(), std::mem::replace(value, next)));
            }
        }
        Ok(written)
    }
}
