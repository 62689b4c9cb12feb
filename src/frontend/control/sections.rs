//! Numbers the iterations over a Fortran section by its subscripts.
//!
//! flang counts the elements of `a(k + 1:n, j)` from 1, and adds `k` in each subscript. The loop is
//! described as running from `k + 1` instead, so that a factorisation in array syntax has the same
//! triangle of iterations as one with `do` loops.

use crate::frontend::symbolic::Evaluator;
use crate::llvm::{Opcode, Value};
use crate::model::{Aff, Atom, Int, Substitution, one_var};

/// Whether this is one of flang's own counters, which are wider than the default integer.
pub fn is_counter(evaluator: &Evaluator, phi: Value, start: &Aff) -> bool {
    evaluator.module.is_fortran()
        && phi.ty().int_bits() == Some(64)
        && start.as_constant() == Some(1)
}

/// The subscript that an innermost loop stores to first, if that moves with an outer loop, and every
/// section in the loop moves alike. `lowering` gives the outer iterations in their dimensions.
pub fn first_subscript(
    evaluator: &mut Evaluator,
    id: usize,
    lowering: Substitution,
) -> Option<Aff> {
    let (cfg, mut starts) = (evaluator.cfg, Vec::new());
    cfg.loops[id].children.is_empty().then_some(())?;
    for access in
        cfg.blocks[cfg.loops[id].blocks.clone()].iter().flat_map(|block| block.instructions())
    {
        let address = match access.opcode() {
            Some(Opcode::LLVMLoad) => access.operand(0),
            Some(Opcode::LLVMStore) => access.operand(1),
            _ => continue,
        };
        let bytes = evaluator.read(address)?.poly;
        if let Some((stride, along)) = bytes.terms().find(|(_, aff)| aff.uses(id)) {
            let step = along.slope(id).filter(|&step| step > 0)?;
            let start = bytes.substitute(&one_var(id, 0.into())).substitute(lowering);
            let start = start.terms().find(|(factors, _)| *factors == stride);
            starts.push((access, start.map_or(0.into(), |(_, start)| elements(start, step))));
        }
    }
    let (_, first) = starts.iter().find(|(access, _)| access.is_a(Opcode::LLVMStore))?;
    let is_alike =
        |(_, start): &(Value, Aff)| (start.clone() - first.clone()).as_constant().is_some();
    (first.has_vars() && starts.iter().all(is_alike)).then(|| first.clone() + 1)
}

/// The elements of `step` bytes in an offset, apart from other dimensions of a constant shape.
fn elements(bytes: &Aff, step: Int) -> Aff {
    let (near, far): (Vec<_>, Vec<_>) =
        bytes.terms().partition(|&(atom, factor)| matches!(atom, Atom::Var(_)) && factor == step);
    let column = far.iter().map(|(_, factor)| factor.abs()).filter(|&column| column > step).min();
    let centred = |column: Int| (bytes.constant() + column / 2).rem_euclid(column) - column / 2;
    let constant = column.map_or(bytes.constant(), centred) / step;
    near.into_iter().fold(constant.into(), |sum: Aff, (atom, _)| sum + Aff::from(atom.clone()))
}
