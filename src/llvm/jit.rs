//! Compiling a module into this process, with ORC's LLJIT.

use std::ptr::null_mut;

use inkwell::targets::{InitializationConfig, Target};
use llvm_sys::core::*;
use llvm_sys::orc2::lljit::*;
use llvm_sys::orc2::*;
use llvm_sys::target::{LLVMDisposeTargetData, LLVMSetModuleDataLayout};
use llvm_sys::target_machine::*;

use super::{Module, c_string, checked, take_message};

/// The triple of the machine that lxform runs on.
pub fn host_triple() -> String {
    unsafe { take_message(LLVMGetDefaultTargetTriple()) }
}

impl Module {
    /// Gives the module this machine's triple and data layout, and leaves the choice of
    /// instructions to this machine's processor.
    pub fn retarget_to_host(&self) -> Result<(), String> {
        Target::initialize_native(&InitializationConfig::default())?;
        let triple = c_string(&host_triple());
        let (mut target, mut message) = (null_mut(), null_mut());
        unsafe {
            if LLVMGetTargetFromTriple(triple.as_ptr(), &mut target, &mut message) != 0 {
                return Err(take_message(message));
            }
            let options = LLVMCreateTargetMachineOptions();
            let machine = LLVMCreateTargetMachineWithOptions(target, triple.as_ptr(), options);
            let layout = LLVMCreateTargetDataLayout(machine);
            LLVMSetTarget(self.raw(), triple.as_ptr());
            LLVMSetModuleDataLayout(self.raw(), layout);
            LLVMDisposeTargetData(layout);
            LLVMDisposeTargetMachine(machine);
            LLVMDisposeTargetMachineOptions(options);
        }
        Ok(())
    }
}

/// Compiles and links `module` against `symbols` and this process, and returns where `entry` is.
///
/// # Safety
/// The JIT takes the module and its context, and is never freed: the process must end without
/// using or dropping `module` again.
pub(super) unsafe fn compile(
    module: &Module,
    symbols: &[(&str, usize)],
    entry: &str,
) -> Result<usize, String> {
    for function in module.functions() {
        for key in [c"target-cpu", c"target-features", c"tune-cpu"] {
            let (whole, length) = (llvm_sys::LLVMAttributeFunctionIndex, key.count_bytes() as _);
            unsafe { LLVMRemoveStringAttributeAtIndex(function.0.0, whole, key.as_ptr(), length) };
        }
    }
    let (mut jit, mut address) = (null_mut(), 0);
    unsafe {
        llvm_sys::debuginfo::LLVMStripModuleDebugInfo(module.raw());
        checked(LLVMOrcCreateLLJIT(&mut jit, null_mut()))?;
        let library = LLVMOrcLLJITGetMainJITDylib(jit);
        let exported = LLVMJITSymbolGenericFlags::LLVMJITSymbolGenericFlagsExported as u8;
        let pair = |&(name, address): &(&str, usize)| LLVMOrcCSymbolMapPair {
            Name: LLVMOrcLLJITMangleAndIntern(jit, c_string(name).as_ptr()),
            Sym: LLVMJITEvaluatedSymbol {
                Address: address as u64,
                Flags: LLVMJITSymbolFlags { GenericFlags: exported, TargetFlags: 0 },
            },
        };
        let mut pairs: Vec<_> = symbols.iter().map(pair).collect();
        let unit = LLVMOrcAbsoluteSymbols(pairs.as_mut_ptr(), pairs.len());
        checked(LLVMOrcJITDylibDefine(library, unit))?;
        let context = LLVMOrcCreateNewThreadSafeContextFromLLVMContext(module.context());
        let module = LLVMOrcCreateNewThreadSafeModule(module.raw(), context);
        checked(LLVMOrcLLJITAddLLVMIRModule(jit, library, module))?;
        checked(LLVMOrcLLJITLookup(jit, &mut address, c_string(entry).as_ptr()))?;
    }
    Ok(address as usize)
}
