//! The length that a table keeps for each of its rows, as in `a[i].size()`.
//!
//! Where a bound or a check uses one, it is read as a parameter: the length of the first row. The
//! guard then inspects the table, and shows that the others are as long.

use super::{Evaluator, NeedKind, Needs, Sym};
use crate::llvm::{Opcode, Value};
use crate::model::{Int, Poly};

/// The most operations between a length and the branch that it decides.
const FARTHEST: usize = 8;

/// Where an iteration finds its length.
#[derive(Clone)]
pub struct LengthField {
    pub table: Value,
    /// The bytes from the table to the field, or to another table and from that to the field.
    pub offsets: Vec<Poly>,
    /// The load of the length. Or those of a row's start and end, and the bytes between their fields.
    pub loads: Vec<(Value, Int)>,
}

impl LengthField {
    /// The same for this field of any row.
    pub(super) fn shape(&self) -> Vec<Int> {
        let within_element = |offset: &Poly| {
            let (start, stride) = start_and_stride(offset);
            start.checked_rem_euclid(stride).unwrap_or(start)
        };
        self.offsets
            .iter()
            .map(within_element)
            .chain(self.loads.iter().map(|load| load.1))
            .collect()
    }
}

impl Evaluator<'_> {
    /// The field that `value` is the length in, if it is worth taking to be the same in all rows.
    pub(super) fn length_field(&mut self, value: Value) -> Option<(LengthField, Needs)> {
        let loads = loads_of(value)?;
        if self.distrusted.contains(&value)
            || self.triangles.is_some()
            || !self.decides_an_exit(value, FARTHEST)
        {
            return None;
        }
        let start = self.read(loads[0].operand(0))?;
        let (table, offsets) = (start.base.as_ref()?.pointer, path(&start));
        let mut field = LengthField { table, offsets, loads: vec![(loads[0], 0)] };
        let mut needs = start.needs.clone();
        if field.offsets.iter().all(Poly::is_invariant) || field.offsets.len() > 2 {
            return None;
        }
        if let Some(&load) = loads.get(1) {
            let end = self.read(load.operand(0))?;
            if end.base.as_ref()?.pointer != table || end.row_offsets() != start.row_offsets() {
                return None;
            }
            needs.extend(&end.needs);
            field.loads.push((load, (end.poly - start.poly).as_constant()?));
        } else {
            // A length shares its element with the row's pointer.
            let room = self.module.store_size(value.ty())? + u64::from(self.module.pointer_bytes());
            let (_, stride) = start_and_stride(&start.poly);
            if !start.poly.is_invariant() && stride < room.into() {
                return None;
            }
        }
        needs.push(value, self.site(value), NeedKind::SameLength(field.clone()));
        Some((field, needs))
    }

    /// Whether the value goes into the test of a loop's exit, or into a check.
    fn decides_an_exit(&self, value: Value, steps: usize) -> bool {
        use Opcode::*;
        let cfg = self.cfg;
        value.users().into_iter().any(|user| match (user.opcode(), self.inside(user)) {
            (Some(LLVMBr), Some(block)) => cfg.successors[block].iter().any(|&to| {
                cfg.doomed[to]
                    || cfg.loop_of[block].is_some_and(|id| !cfg.loops[id].blocks.contains(&to))
            }),
            (Some(LLVMPHI | LLVMLoad | LLVMStore), _) | (_, None) => false,
            (opcode, _) => {
                // A Rust iterator ends at the address that is a length past the row's start.
                let is_followed =
                    user.ty().int_bits().is_some() || opcode == Some(LLVMGetElementPtr);
                steps > 0 && is_followed && self.decides_an_exit(user, steps - 1)
            }
        })
    }
}

/// The load of an integer, or the loads of the two pointers whose distance this is.
fn loads_of(value: Value) -> Option<Vec<Value>> {
    let pointer = |at| {
        let bits = Some(value.operand(at)).filter(|bits| bits.is_a(Opcode::LLVMPtrToInt))?;
        Some(bits.operand(0)).filter(|pointer| pointer.is_a(Opcode::LLVMLoad))
    };
    match (value.opcode()?, value.ty().int_bits()?) {
        (Opcode::LLVMLoad, 16..=64) => Some(vec![value]),
        _ if value.is_a(Opcode::LLVMSub) || value.is_intrinsic("llvm.usub.sat") => {
            Some(vec![pointer(1)?, pointer(0)?])
        }
        _ => None,
    }
}

fn path(address: &Sym) -> Vec<Poly> {
    address.row_offsets().into_iter().chain([&address.poly]).cloned().collect()
}

/// The constant in an offset, and a number that divides the rest.
fn start_and_stride(offset: &Poly) -> (Int, Int) {
    let plain = offset.terms().find(|(monomial, _)| monomial.is_empty());
    let start = plain.map_or(0, |(_, aff)| aff.constant());
    (start, (offset.clone() - Poly::from(start)).content())
}
