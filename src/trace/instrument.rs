//! Making each memory access of a function report itself.

use super::probe::{Probe, Probes, Site, Variable};
use super::recorder;
use crate::cache::{Kind, SiteId};
use crate::llvm::run::Event;
use crate::llvm::{Builder, Function, Module, Opcode, Type, Value};

/// Adds calls that record events, and keeps the table that explains them.
pub struct Instrumenter<'m> {
    pub module: &'m Module,
    pub probes: Probes,
    record: Function,
}

/// Where the lanes of a masked access are.
#[derive(Clone, Copy)]
enum Lanes {
    /// Each in its own place after one address.
    Consecutive,
    /// Only the active ones, one after another.
    Compressed,
    /// Each at its own address.
    Scattered,
}

impl<'m> Instrumenter<'m> {
    pub fn new(module: &'m Module) -> Self {
        Self { module, probes: Probes::new(), record: recorder::declare(module) }
    }

    /// Records an event of `size` bytes, which is an integer of any width.
    pub fn record(&self, at: &Builder, tag: u32, address: Value, size: Value) {
        self.record_if(at, self.module.int(1).constant(1), tag, address, size);
    }

    pub fn record_if(&self, at: &Builder, condition: Value, tag: u32, address: Value, size: Value) {
        if address.ty().is_pointer() {
            let size = at.resize(size, self.module.int(64), false);
            let size = at.binary(Opcode::LLVMShl, size, self.word(Event::TAG_BITS.into()));
            let mut word = at.binary(Opcode::LLVMOr, size, self.word(tag.into()));
            if condition.as_int().is_none_or(|number| number == 0) {
                word = at.select(condition, word, self.word(Probes::NOTHING.into()));
            }
            at.call(self.record, &[address, word]);
        }
    }

    pub fn word(&self, value: u64) -> Value {
        self.module.int(64).constant(value.into())
    }

    pub fn function(&mut self, function: Function) {
        let register_bytes = vector_register_bytes(function);
        let instructions = function.instructions();
        for (&instruction, &next) in instructions.iter().zip(instructions.iter().skip(1)) {
            let operand = |index| instruction.operand(index);
            let mut plain = |kind, address, ty| {
                self.plain(instruction, kind, address, ty, register_bytes);
            };
            match instruction.opcode() {
                Some(Opcode::LLVMLoad) => plain(Kind::Load, operand(0), instruction.ty()),
                Some(Opcode::LLVMStore) => plain(Kind::Store, operand(1), operand(0).ty()),
                Some(Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg) => {
                    plain(Kind::Modify, operand(0), operand(1).ty());
                }
                Some(Opcode::LLVMAlloca) => self.local(instruction, next),
                Some(Opcode::LLVMCall) => self.call(instruction, next),
                _ => {}
            }
        }
        // With these gone no two locals share a slot, so each address has one name.
        for instruction in instructions {
            if instruction.is_lifetime_marker() {
                instruction.erase();
            }
        }
    }

    /// A vector wider than the target's registers is as many accesses as the target needs.
    fn plain(&mut self, instruction: Value, kind: Kind, address: Value, ty: Type, widest: u64) {
        let Some(size) = self.module.store_size(ty) else { return };
        let lane = ty.vector_parts().and_then(|(lane, _)| self.module.store_size(lane));
        let site = self.site(instruction, address, lane.unwrap_or(size));
        let at = Builder::before(self.module, instruction);
        if size > widest && lane.is_none() {
            // An aggregate, which is copied as a block.
            let block = if kind == Kind::Load { Probe::Read(site) } else { Probe::Fill(site) };
            let tag = self.probes.add(block);
            return self.record(&at, tag, address, self.word(size));
        }
        let lane_bytes = lane.unwrap_or(0) as u32;
        let tag = self.probes.add(Probe::Access { kind, site, lane_bytes });
        for start in (0..size).step_by(widest as usize) {
            let address = at.offset(self.module.int(8), address, self.word(start), false);
            self.record(&at, tag, address, self.word(widest.min(size - start)));
        }
    }

    fn local(&mut self, alloca: Value, next: Value) {
        let Some(ty) = alloca.allocated_type() else { return };
        let Some(size) = self.module.alloc_size(ty) else { return };
        let tag = self.probes.add(Probe::Local(variable(alloca, ty, "(stack)")));
        let at = Builder::before(self.module, next);
        let count = at.resize(alloca.operand(0), self.module.int(64), false);
        self.record(&at, tag, alloca, at.binary(Opcode::LLVMMul, count, self.word(size)));
    }

    fn call(&mut self, call: Value, next: Value) {
        let library = || call.declared_callee();
        let Some(name) = call.intrinsic().or_else(library) else { return };
        let (load, store) = (Kind::Load, Kind::Store);
        match (name.as_str(), &call.operands()[..]) {
            (
                "llvm.memcpy" | "llvm.memcpy.inline" | "llvm.memmove" | "memcpy" | "memmove"
                | "__memcpy_chk" | "__memmove_chk",
                &[to, from, size, _, ..],
            ) => self.block(call, next, Some(from), to, size),
            (
                "llvm.memset" | "llvm.memset.inline" | "memset" | "__memset_chk",
                &[to, _, size, _, ..],
            ) => self.block(call, next, None, to, size),
            ("llvm.masked.load", &[from, mask, value, _]) => {
                self.masked(call, load, Lanes::Consecutive, from, mask, value);
            }
            ("llvm.masked.expandload", &[from, mask, value, _]) => {
                self.masked(call, load, Lanes::Compressed, from, mask, value);
            }
            ("llvm.masked.gather", &[from, mask, value, _]) => {
                self.masked(call, load, Lanes::Scattered, from, mask, value);
            }
            ("llvm.masked.store", &[value, to, mask, _]) => {
                self.masked(call, store, Lanes::Consecutive, to, mask, value);
            }
            ("llvm.masked.compressstore", &[value, to, mask, _]) => {
                self.masked(call, store, Lanes::Compressed, to, mask, value);
            }
            ("llvm.masked.scatter", &[value, to, mask, _]) => {
                self.masked(call, store, Lanes::Scattered, to, mask, value);
            }
            _ => {}
        }
    }

    /// Recorded after the call, so that a wild length crashes the code and does not flood the trace.
    fn block(&mut self, call: Value, next: Value, from: Option<Value>, to: Value, size: Value) {
        if size.ty().int_bits().is_none() {
            return;
        }
        let at = Builder::before(self.module, if next.is_a(Opcode::LLVMRet) { call } else { next });
        if let Some(from) = from {
            let site = self.site(call, from, 0);
            let tag = self.probes.add(Probe::CopyFrom(site));
            self.record(&at, tag, from, size);
        }
        let site = self.site(call, to, 0);
        let tag = self.probes.add(Probe::Fill(site));
        self.record(&at, tag, to, size);
    }

    /// Each active lane is an access of its own.
    fn masked(
        &mut self,
        call: Value,
        kind: Kind,
        lanes: Lanes,
        base: Value,
        mask: Value,
        value: Value,
    ) {
        let Some((element, count)) = value.ty().vector_parts() else { return };
        let Some(size) = self.module.store_size(element) else { return };
        let site = self.site(call, base, size);
        let tag = self.probes.add(Probe::Access { kind, site, lane_bytes: 0 });
        let at = Builder::before(self.module, call);
        let mut active_so_far = self.word(0);
        for lane in 0..count {
            let active = at.lane(mask, lane);
            let address = match lanes {
                Lanes::Consecutive => at.offset(element, base, self.word(lane.into()), false),
                Lanes::Compressed => at.offset(element, base, active_so_far, false),
                Lanes::Scattered => at.lane(base, lane),
            };
            self.record_if(&at, active, tag, address, self.word(size));
            let step = at.resize(active, self.module.int(64), false);
            active_so_far = at.binary(Opcode::LLVMAdd, active_so_far, step);
        }
    }

    fn site(&mut self, instruction: Value, address: Value, element_bytes: u64) -> SiteId {
        self.probes.add_site(Site {
            function: instruction.block().map(|block| block.function().name()).unwrap_or_default(),
            location: instruction.location(),
            pointer: pointer_name(address),
            element_bytes: element_bytes as u32,
        })
    }
}

/// The name and shape of a variable of type `ty`.
pub fn variable(value: Value, ty: Type, fallback: &str) -> Variable {
    let dimensions = std::iter::successors(ty.array_parts(), |(element, _)| element.array_parts());
    Variable {
        name: source_name(value).unwrap_or_else(|| fallback.to_owned()),
        shape: dimensions.map(|(_, length)| length).collect(),
    }
}

/// The name in the source, or else in the IR.
pub fn source_name(value: Value) -> Option<String> {
    value.variable_name().or_else(|| Some(value.name()).filter(|name| !name.is_empty()))
}

/// The argument, global or variable that `address` is an offset from, or was loaded from.
fn pointer_name(mut address: Value) -> Option<String> {
    // The bound is for cycles of `phi`s.
    for _ in 0..32 {
        match address.opcode() {
            Some(Opcode::LLVMGetElementPtr | Opcode::LLVMPHI) => address = address.operand(0),
            Some(Opcode::LLVMLoad) if address.variable_name().is_none() => {
                address = address.operand(0)
            }
            Some(_) => return address.variable_name(),
            None => return source_name(address),
        }
    }
    None
}

fn vector_register_bytes(function: Function) -> u64 {
    let features = function.setting("target-features").unwrap_or_default();
    let has = |wanted| features.split(',').any(|feature| feature == wanted);
    [("+avx512f", 64), ("+avx", 32)]
        .into_iter()
        .find(|feature| has(feature.0))
        .map_or(16, |feature| feature.1)
}
