//! The blocks of a candidate region, and the instructions they may hold.

use std::collections::BTreeSet;

use super::cfg::Cfg;
use super::operations;
use crate::contracts;
use crate::frontend::limits;
use crate::frontend::refusal::Obstacle;
use crate::frontend::refusal::{Attempt, Failure, Unfit};
use crate::llvm::{CallEffect, Module, Opcode, Value};

/// Blocks with one way in and one way out. It starts at the branch that ends `entry`, and ends
/// after the phis of `exit`.
pub struct Span {
    pub entry: usize,
    pub exit: usize,
    /// The blocks strictly between them.
    pub blocks: BTreeSet<usize>,
    /// The loop around the whole span.
    pub outer: Option<usize>,
}

impl Span {
    /// The least span around these consecutive sibling loops that holds no others.
    pub fn around(cfg: &Cfg, nests: &[usize]) -> Attempt<Span> {
        // A call that may throw is a way out, but not one that the source shows.
        let refuse = |id: usize| {
            let mut ends = cfg.exits(id).map(|(from, _)| cfg.blocks[from].terminator());
            match ends.find(|end| end.is_a(Opcode::LLVMInvoke)) {
                Some(call) => opaque(call).at(call),
                None => Obstacle::Exits.at(cfg.latch_branch(id)),
            }
        };
        let (first, last) = (nests[0], nests[nests.len() - 1]);
        let mut entry = cfg.preheader_and_latch(first).ok_or_else(|| refuse(first))?.0;
        while !nests.iter().all(|&id| cfg.dominates(entry, cfg.loops[id].blocks.start)) {
            entry = cfg.dominator[entry];
        }
        let outer = cfg.loops[first].parent;
        let mut blocks = BTreeSet::new();
        let mut frontier = BTreeSet::from([entry]);
        while let Some(block) = frontier.pop_first() {
            let joins = |from| from == entry || blocks.contains(&from);
            let closed = block == entry || cfg.predecessors[block].iter().all(|&from| joins(from));
            match cfg.headed_by(block).filter(|_| block != entry) {
                Some(id) if nests.contains(&id) => {
                    blocks.extend(cfg.loops[id].blocks.clone());
                    frontier.insert(cfg.exit(id).ok_or_else(|| refuse(id))?);
                }
                _ if !closed => break,
                _ if frontier.is_empty() && blocks.contains(&cfg.loops[last].blocks.start) => {
                    if cfg.loop_of[block] != outer && !cfg.doomed[block] {
                        break;
                    }
                    return Ok(Span { entry, exit: block, blocks, outer });
                }
                _ if cfg.loop_of[block] != outer
                    || cfg.doomed[block]
                    || cfg.successors[block].iter().any(|&to| to <= block) =>
                {
                    break;
                }
                _ => {
                    blocks.extend((block != entry).then_some(block));
                    frontier.extend(cfg.successors[block].iter().filter(|&&to| !cfg.doomed[to]));
                }
            }
        }
        Err(refuse(first))
    }

    pub fn contains(&self, block: usize) -> bool {
        self.blocks.contains(&block)
    }

    /// The span's loops around a block, outermost first.
    pub fn loops_around(&self, cfg: &Cfg, block: usize) -> Vec<usize> {
        let innermost = cfg.loop_of[block].filter(|_| self.contains(block));
        let chain = std::iter::successors(innermost, |&id| cfg.loops[id].parent);
        let mut loops: Vec<_> = chain.take_while(|&id| Some(id) != self.outer).collect();
        loops.reverse();
        loops
    }

    pub fn instructions<'a>(&'a self, cfg: &'a Cfg) -> impl Iterator<Item = (usize, Value)> + 'a {
        let of = |&block: &usize| {
            cfg.blocks[block]
                .instructions()
                .into_iter()
                .map(move |instruction| (block, instruction))
        };
        self.blocks.iter().flat_map(of)
    }

    /// Refuses the first instruction that cannot be reordered.
    pub fn screen(&self, cfg: &Cfg, module: &Module) -> Attempt<()> {
        let entry = (self.entry, cfg.blocks[self.entry].terminator());
        for (count, (_, instruction)) in
            [entry].into_iter().chain(self.instructions(cfg)).enumerate()
        {
            limits::INSTRUCTIONS.check(count).map_err(Failure::from)?;
            role(instruction, module).map_err(|obstacle| obstacle.at(instruction))?;
            contracts::admit_instruction(instruction)
                .map_err(|objection| Obstacle::from(objection).at(instruction))?;
        }
        Ok(())
    }
}

/// What an instruction is to the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A function of its operands.
    Pure,
    Phi,
    Load,
    Store,
    Fill,
    Copy,
    /// A function of its operands that may also set `errno`.
    Errno,
    /// A branch, or a hint that the new loops can do without.
    Ignored,
}

pub fn role(instruction: Value, module: &Module) -> Result<Role, Obstacle> {
    use Opcode::*;
    let unsupported = || {
        let text = format!("{instruction:?}");
        let operation = text.split_once(" = ").map_or(&*text, |sides| sides.1);
        Obstacle::Instruction(operation.split(", !").next().unwrap_or_default().to_owned())
    };
    let access = |role, data: Value, address: Value| match () {
        _ if instruction.is_ordered() => Err(Obstacle::Ordered),
        _ if data.ty().is_vector() => Err(Obstacle::Vectorised),
        _ if address.ty().is_pointer() && module.store_size(data.ty()) > Some(0) => Ok(role),
        _ => Err(unsupported()),
    };
    match instruction.opcode().ok_or_else(unsupported)? {
        LLVMPHI => Ok(Role::Phi),
        LLVMBr => Ok(Role::Ignored),
        LLVMLoad => access(Role::Load, instruction, instruction.operand(0)),
        LLVMStore => access(Role::Store, instruction.operand(0), instruction.operand(1)),
        LLVMCall => call_role(instruction),
        LLVMSwitch => Err(Obstacle::TooLarge(limits::CASES.0, limits::CASES.1)),
        LLVMAlloca => Err(Obstacle::Allocation),
        LLVMAtomicRMW | LLVMAtomicCmpXchg | LLVMFence => Err(Obstacle::Ordered),
        LLVMInvoke => Err(opaque(instruction)),
        LLVMLandingPad | LLVMResume | LLVMCatchPad | LLVMCatchRet | LLVMCatchSwitch
        | LLVMCleanupPad | LLVMCleanupRet => Err(Obstacle::Exception),
        LLVMRet | LLVMUnreachable | LLVMIndirectBr | LLVMCallBr | LLVMVAArg => Err(unsupported()),
        _ => Ok(Role::Pure),
    }
}

fn call_role(call: Value) -> Result<Role, Obstacle> {
    let plain = |role| {
        let is_volatile = call.operand(3).as_int() != Some(0);
        let ordinary = call.operands()[..2]
            .iter()
            .all(|argument| argument.ty().is_pointer() || argument.ty().int_bits().is_some());
        match () {
            _ if is_volatile => Err(Obstacle::Ordered),
            _ if !ordinary => {
                Err(Obstacle::Instruction("a block copy in another address space".into()))
            }
            _ => Ok(role),
        }
    };
    match (call.intrinsic().as_deref(), call.call_effect()) {
        (Some("llvm.memset"), _) => plain(Role::Fill),
        (Some("llvm.memcpy" | "llvm.memmove"), _) => plain(Role::Copy),
        (Some("llvm.stacksave" | "llvm.stackrestore"), _) => Err(Obstacle::Allocation),
        (Some(name), _) if name.starts_with("llvm.masked.") => Err(Obstacle::Vectorised),
        (
            Some(
                "llvm.lifetime.start"
                | "llvm.lifetime.end"
                | "llvm.assume"
                | "llvm.prefetch"
                | "llvm.experimental.noalias.scope.decl",
            ),
            _,
        ) => Ok(Role::Ignored),
        (_, CallEffect::None) => Ok(Role::Pure),
        _ if operations::is_complex_arithmetic(call) => Ok(Role::Pure),
        (_, CallEffect::Errno) if !call.ty().is_void() => Ok(Role::Errno),
        _ => Err(opaque(call)),
    }
}

/// A call that may throw has other effects too, and those are the cause to name.
fn opaque(call: Value) -> Obstacle {
    match call.callee() {
        Some(callee) if callee.is_defined() => Obstacle::Helper(callee.name(), Unfit::Refused),
        Some(callee) if operations::is_openmps(callee) => Obstacle::Threads,
        Some(callee) => Obstacle::Call(callee.name()),
        None => Obstacle::IndirectCall,
    }
}
