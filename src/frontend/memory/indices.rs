//! The extent of an array that is read through an array of indices, as in `x[column[at]]`.
//!
//! The guard finds the least and the greatest index, and bounds the addresses by those.

use num_integer::Integer;

use super::arrays::{Arrays, Use};
use crate::frontend::domains::Domains;
use crate::frontend::guard::assumptions::intervals;
use crate::frontend::symbolic::Evaluator;
use crate::isl::{self, Set};
use crate::llvm::{GepIndex, Opcode, Value};
use crate::model::{Aff, ArrayId, Extent, Indices, Int, Poly, Reached};

/// The most operations that are followed back from a subscript.
const DEEPEST: usize = 8;

/// A polynomial, plus multiples of indices that are loaded.
#[derive(Default)]
struct Sum {
    known: Poly,
    /// Each factor, with the load and whether that is read as signed.
    loaded: Vec<(Poly, Value, bool)>,
}

impl Sum {
    fn plus(mut self, other: Sum) -> Sum {
        self.loaded.extend(other.loaded);
        Sum { known: self.known + other.known, ..self }
    }

    fn times(mut self, by: &Poly) -> Option<Sum> {
        for (factor, ..) in &mut self.loaded {
            *factor = factor.times(by).filter(Poly::is_invariant)?;
        }
        Some(Sum { known: self.known.times(by)?, ..self })
    }
}

/// Nothing unless the array and its indices are only read, and no test of data skips an index.
pub fn extent(
    evaluator: &mut Evaluator,
    domains: &Domains,
    arrays: &Arrays,
    array: ArrayId,
) -> isl::Result<Option<Extent>> {
    let mut reader = Reader { evaluator, domains, arrays };
    let mut parts = Vec::new();
    for access in arrays.uses_of(array) {
        let Some((sum, length)) = reader.bytes(access).filter(|_| !access.is_write()) else {
            return Ok(None);
        };
        let mut terms = intervals(&sum.known, &domains.blocks[&access.block].domain)?;
        terms.push((1.into(), [0.into(), length.into()]));
        let mut indices = Vec::new();
        for (factor, load, is_signed) in sum.loaded {
            let Some(found) = reader.indices(load, is_signed)? else { return Ok(None) };
            indices.push((factor, found));
        }
        parts.push(Reached { terms, indices });
    }
    let described = &arrays.arrays[array];
    let base = described.memory().map(|memory| memory.base);
    Ok(base.map(|base| Extent::Indexed { name: described.name.clone(), base, parts }))
}

struct Reader<'a, 'e> {
    evaluator: &'a mut Evaluator<'e>,
    domains: &'a Domains,
    arrays: &'a Arrays,
}

impl Reader<'_, '_> {
    /// The offset and the length of a load.
    fn bytes(&mut self, access: &Use) -> Option<(Sum, Int)> {
        let load = Some(access.site.0).filter(|load| load.is_a(Opcode::LLVMLoad))?;
        let (mut sum, mut pointer) = (Sum::default(), load.operand(0));
        while self.evaluator.read(pointer).is_none() {
            for step in pointer.gep_indices(self.evaluator.module)? {
                sum = sum.plus(match step {
                    GepIndex::Bytes(bytes) => {
                        Sum { known: Int::from(bytes).into(), loaded: vec![] }
                    }
                    GepIndex::Scaled(index, bytes) => {
                        self.subscript(index, DEEPEST)?.times(&Int::from(bytes).into())?
                    }
                });
            }
            pointer = pointer.operand(0);
        }
        Some((sum.plus(self.exact(pointer)?), self.evaluator.module.store_size(load.ty())?.into()))
    }

    /// A value that is a polynomial under the assumptions that are made anyway.
    fn exact(&mut self, value: Value) -> Option<Sum> {
        let sym = match value.ty().int_bits() {
            Some(..64) => self.evaluator.read_exact(value, value, true),
            _ => self.evaluator.read(value),
        };
        let sym = sym.filter(|sym| self.domains.needs.includes(&sym.needs))?;
        Some(Sum { known: self.domains.lower(&sym.poly), loaded: Vec::new() })
    }

    /// An integer, read as signed. The guard computes in 64 bits, and fails where those wrap.
    fn subscript(&mut self, value: Value, depth: usize) -> Option<Sum> {
        use Opcode::*;
        if let Some(known) = self.exact(value) {
            return Some(known);
        }
        let depth = depth.checked_sub(1)?;
        let loaded =
            |load, is_signed| Sum { known: 0.into(), loaded: vec![(1.into(), load, is_signed)] };
        let mut operand = |at| self.subscript(value.operand(at), depth);
        let is_exact = value.no_signed_wrap() || value.ty().int_bits() == Some(64);
        match value.opcode()? {
            LLVMLoad => Some(loaded(value, true)),
            LLVMZExt if value.operand(0).is_a(LLVMLoad) => Some(loaded(value.operand(0), false)),
            LLVMZExt if value.no_unsigned_wrap() => operand(0),
            LLVMSExt => operand(0),
            LLVMAdd if is_exact => Some(operand(0)?.plus(operand(1)?)),
            LLVMSub if is_exact => Some(operand(0)?.plus(operand(1)?.times(&(-1).into())?)),
            LLVMShl if is_exact => {
                let bits = value.operand(1).as_int().filter(|bits| (0..63).contains(bits))?;
                operand(0)?.times(&Int::pow(2, bits as u32).into())
            }
            LLVMMul if is_exact => match [operand(0)?, operand(1)?] {
                [sum, by] | [by, sum] if by.loaded.is_empty() => sum.times(&by.known),
                _ => None,
            },
            _ => None,
        }
    }

    /// The stretch that holds `load`, and all other loads of that type from its array.
    fn indices(&mut self, load: Value, is_signed: bool) -> isl::Result<Option<Indices>> {
        let (arrays, domains) = (self.arrays, self.domains);
        let Some(array) = arrays.places.get(&(load, 0)).map(|place| place.array) else {
            return Ok(None);
        };
        let (mut offsets, mut origin, mut step) = (Set::empty(1), None, 0);
        for access in arrays.uses_of(array) {
            let reach = &domains.blocks[&access.block];
            if access.is_write() || access.base.row.is_some() {
                return Ok(None);
            }
            let offset = access.bytes.as_ref().and_then(|bytes| self.evaluator.affine(&bytes.0));
            match offset.filter(|_| reach.guard.is_always() && access.site.0.ty() == load.ty()) {
                Some(offset) => {
                    let origin = *origin.get_or_insert(offset.constant());
                    step = (offset.clone() - origin).content().gcd(&step);
                    offsets = offsets.union(&reach.domain.image(&[offset])).coalesce();
                }
                None if access.site.0 == load => return Ok(None),
                None => {}
            }
        }
        let bits = load.ty().int_bits().filter(|&bits| bits <= 64);
        let Some(bits) = bits else { return Ok(None) };
        let ([first, last], step) = (offsets.bounds(&Aff::var(0))?, step.max(1));
        let when = offsets.params().coalesce().to_cond()?;
        Ok(Some(Indices { array, first, last, step, when, bits, is_signed }))
    }
}
