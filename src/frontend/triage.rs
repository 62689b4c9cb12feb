//! A first look at a function as it stands, before it is copied and simplified.
//!
//! Most loops in most programs are single loops that call something, search, or fill one array.
//! Nothing can be gained there, and finding that out with isl would cost more than compiling them.

use super::Normaliser;
use super::Obstacle;
use super::Refusal;
use super::Survey;
use super::declined;
use super::ir::cfg::Cfg;
use super::ir::objects::object;
use super::ir::operations;
use super::ir::span::{Role, role};
use super::prepare::{fortran, openmp};
use crate::llvm::{Function, Module, Opcode, Value};

/// Which loops the requested transformations could do something for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interest {
    Nests,
    /// Also single loops that distribution, splitting, fusion or masked stores might speed up.
    Profitable,
    All,
}

/// What a loop with no loop in it offers.
enum Prospect {
    Blocked(Refusal),
    /// It stores nothing but its own variables.
    Nothing,
    /// One plain assignment, which only fusion could improve.
    Partner,
    Candidate,
    /// It calls a helper, which may hold anything, even a loop.
    Unknown,
}

/// The survey of a function, if it is plain that no loop in it is of interest.
pub fn dismiss(
    module: &Module,
    normaliser: &mut Normaliser,
    function: Function,
    interest: Interest,
) -> Option<Survey> {
    let cfg = (interest != Interest::All).then(|| Cfg::new(function).ok())??;
    if cfg.loops.iter().any(|natural| natural.parent.is_some()) || openmp::may_be_collapsed(&cfg) {
        return None;
    }
    let (mut survey, mut partners) = (Survey::default(), 0);
    for id in 0..cfg.loops.len() {
        match (prospect(module, normaliser, &cfg, id), interest) {
            (Prospect::Blocked(refusal), _) => survey.declined.push(declined(&cfg, id, refusal)),
            (Prospect::Unknown, _) | (Prospect::Candidate, Interest::Profitable) => return None,
            (Prospect::Partner, Interest::Profitable) => partners += 1,
            _ => {}
        }
    }
    normaliser.excuse_calls(function, &mut survey);
    (partners < 2).then_some(survey)
}

/// Whether a loop calls a function of another module, of which this one has a copy.
pub fn calls_import_in_loop(function: Function) -> bool {
    let Ok(cfg) = Cfg::new(function) else { return false };
    cfg.repeated()
        .filter_map(Value::callee)
        .any(|callee| callee.is_defined() && !callee.is_emitted())
}

fn prospect(module: &Module, normaliser: &mut Normaliser, cfg: &Cfg, id: usize) -> Prospect {
    let blocks = &cfg.blocks[cfg.loops[id].blocks.clone()];
    let (mut loads, mut stores) = (Vec::new(), Vec::new());
    let (mut variables, mut choices, mut has_helper, mut work) = (0, 0, false, 0);
    for instruction in blocks.iter().flat_map(|block| block.instructions()) {
        work += arithmetic(instruction);
        match role(instruction, module) {
            Ok(Role::Load) => loads.push(instruction.operand(0)),
            Ok(Role::Store) if is_variable(instruction.operand(1)) => variables += 1,
            Ok(Role::Store) => {
                stores.push(instruction.operand(1));
                choices += 2 * usize::from(may_change_own_pointer(instruction));
            }
            Ok(Role::Fill | Role::Copy) => stores.push(instruction.operand(0)),
            Ok(Role::Phi | Role::Errno) => variables += 1,
            // An index that wraps round has borders to split off.
            Ok(_) if matches!(instruction.opcode(), Some(Opcode::LLVMSRem | Opcode::LLVMURem)) => {
                choices += 2
            }
            // So may a flat counter have rows.
            Ok(_) if instruction.divides() && !instruction.operand(1).is_constant() => choices += 2,
            Ok(_) => choices += usize::from(instruction.branch_condition().is_some()),
            Err(_) if normaliser.helpers.is_helper_call(instruction) => has_helper = true,
            Err(_) if fortran::is_assignment(instruction) => has_helper = true,
            Err(Obstacle::Vectorised) if moves_pair(instruction) => choices += 2,
            Err(obstacle)
                if obstacle.is_call()
                    || matches!(obstacle, Obstacle::Ordered | Obstacle::Vectorised) =>
            {
                return Prospect::Blocked(Refusal { obstacle, location: instruction.location() });
            }
            // Simplification may remove it.
            Err(_) => choices += 2,
        }
    }
    let reads_elsewhere = |store| {
        loads.iter().any(|&load| load != store && base_pointer(load) == base_pointer(store))
    };
    match stores[..] {
        _ if has_helper => Prospect::Unknown,
        [] if work < WORTH_VECTORS => Prospect::Nothing,
        [store] if variables <= 1 && choices <= 1 && !reads_elsewhere(store) => Prospect::Partner,
        _ => Prospect::Candidate,
    }
}

/// The floating-point operations beside an ordered sum from which vectors for them may pay.
const WORTH_VECTORS: usize = 4;

/// What an instruction counts towards that.
fn arithmetic(instruction: Value) -> usize {
    match instruction.opcode() {
        _ if !instruction.ty().is_float() => 0,
        Some(Opcode::LLVMFDiv) => WORTH_VECTORS,
        // The greatest magnitude, which LLVM finds one term at a time.
        _ if instruction.is_intrinsic("llvm.fabs") => WORTH_VECTORS,
        Some(Opcode::LLVMCall) if operations::is_sqrt(instruction) => WORTH_VECTORS,
        Some(Opcode::LLVMLoad | Opcode::LLVMPHI) => 0,
        _ => 1,
    }
}

/// Whether a store is of a byte, through a pointer that is itself in memory, as `image->data` is.
fn may_change_own_pointer(store: Value) -> bool {
    let pointer = object(store.operand(1));
    store.operand(0).ty().int_bits() == Some(8)
        && pointer.is_a(Opcode::LLVMLoad)
        && !is_variable(pointer.operand(0))
}

fn moves_pair(access: Value) -> bool {
    access.operands().into_iter().chain([access]).any(|data| operations::is_pair(data.ty()))
}

fn is_variable(address: Value) -> bool {
    address.allocated_type().is_some()
}

/// The variable or argument that an address comes from, and the number of loads on the way.
fn base_pointer(mut address: Value) -> (Value, usize) {
    let mut loads = 0;
    while address.is_a(Opcode::LLVMGetElementPtr) || address.is_a(Opcode::LLVMLoad) {
        loads += usize::from(address.is_a(Opcode::LLVMLoad));
        address = address.operand(0);
    }
    (address, loads)
}
