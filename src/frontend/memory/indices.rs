//! The extent of an array whose subscripts data chooses, as in `x[column[at]]` or `image[v * w + u]`.
//!
//! An index that is clamped or tested has [bounds](super::bounds) in the sizes. Of those that come from
//! an array, the guard finds the least and the greatest.

use itertools::Itertools;
use num_integer::Integer;

use super::arrays::{Arrays, Use};
use super::bounds::{self, Bounder};
use crate::frontend::control::domains::Domains;
use crate::frontend::guard::assumptions::intervals;
use crate::frontend::symbolic::Evaluator;
use crate::isl::{self, Set};
use crate::llvm::{GepIndex, Opcode, Value};
use crate::model::{Aff, ArrayId, Cond, Extent, Indices, Int, Poly, Reached};

/// The most operations that are followed back from a subscript.
const DEEPEST: usize = 8;

/// A polynomial, plus multiples of indices that have bounds, or are loaded.
#[derive(Default)]
struct Sum {
    known: Poly,
    bounded: Vec<(Poly, [Aff; 2])>,
    /// Each factor, with the load and whether that is read as signed.
    loaded: Vec<(Poly, Value, bool)>,
}

impl Sum {
    fn plus(mut self, other: Sum) -> Sum {
        self.bounded.extend(other.bounded);
        self.loaded.extend(other.loaded);
        Sum { known: self.known + other.known, ..self }
    }

    fn times(mut self, by: &Poly) -> Option<Sum> {
        let bounded = self.bounded.iter_mut().map(|term| &mut term.0);
        for factor in bounded.chain(self.loaded.iter_mut().map(|term| &mut term.0)) {
            *factor = factor.times(by).filter(Poly::is_invariant)?;
        }
        Some(Sum { known: self.known.times(by)?, ..self })
    }
}

/// Where indices come from an array, both arrays must be only read, and no test of data may skip one.
pub fn extent(
    evaluator: &mut Evaluator,
    domains: &Domains,
    arrays: &Arrays,
    array: ArrayId,
) -> isl::Result<Option<Extent>> {
    let (mut parts, is_written) = (Vec::new(), arrays.uses_of(array).any(Use::is_write));
    for access in arrays.uses_of(array) {
        let mut reader = Reader { evaluator, domains, arrays, block: access.block };
        let is_fixed = |(sum, _): &(Sum, Int)| !is_written || sum.loaded.is_empty();
        let Some((sum, length)) = reader.bytes(access).filter(is_fixed) else {
            return Ok(None);
        };
        let mut terms = intervals(&sum.known, &domains.blocks[&access.block].domain)?;
        terms.extend(sum.bounded);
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
    /// The block of the access.
    block: usize,
}

impl Reader<'_, '_> {
    /// The offset and the length of a load or store.
    fn bytes(&mut self, access: &Use) -> Option<(Sum, Int)> {
        let (site, address) = access.site;
        let data = match site.opcode()? {
            Opcode::LLVMLoad => site,
            Opcode::LLVMStore => site.operand(0),
            _ => return None,
        };
        let (mut sum, mut pointer) = (Sum::default(), site.operand(address));
        while self.evaluator.read(pointer).is_none() {
            for step in pointer.gep_indices(self.evaluator.module)? {
                sum = sum.plus(match step {
                    GepIndex::Bytes(bytes) => {
                        Sum { known: Int::from(bytes).into(), ..Sum::default() }
                    }
                    GepIndex::Scaled(index, bytes) => {
                        self.subscript(index, DEEPEST)?.times(&Int::from(bytes).into())?
                    }
                });
            }
            pointer = pointer.operand(0);
        }
        Some((sum.plus(self.exact(pointer)?), self.evaluator.module.store_size(data.ty())?.into()))
    }

    fn exact(&mut self, value: Value) -> Option<Sum> {
        Some(Sum { known: bounds::exact(self.evaluator, self.domains, value)?, ..Sum::default() })
    }

    /// An integer, read as signed. The guard computes in 64 bits, and fails where those wrap.
    fn subscript(&mut self, value: Value, depth: usize) -> Option<Sum> {
        use Opcode::*;
        if let Some(known) = self.exact(value) {
            return Some(known);
        }
        if let [Some(least), Some(most)] =
            Bounder::new(self.evaluator, self.domains, self.block).of(value).ok()?
        {
            return Some(Sum { bounded: vec![(1.into(), [least, most])], ..Sum::default() });
        }
        let depth = depth.checked_sub(1)?;
        let loaded =
            |load, is_signed| Sum { loaded: vec![(1.into(), load, is_signed)], ..Sum::default() };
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
                [sum, by] | [by, sum] if by.loaded.is_empty() && by.bounded.is_empty() => {
                    sum.times(&by.known)
                }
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
        let (described, bits) = (&arrays.arrays[array], load.ty().int_bits());
        let memory = described.memory().filter(|memory| !memory.has_strides);
        let Some((memory, bits)) = memory.zip(bits.filter(|&bits| bits <= 64)) else {
            return Ok(None);
        };
        let (mut cells, mut origin, mut step) = (Set::empty(described.rank), None, 0);
        for access in arrays.uses_of(array) {
            let reach = &domains.blocks[&access.block];
            if access.is_write() || access.base.row.is_some() {
                return Ok(None);
            }
            let place = access.bytes.as_ref().zip(arrays.places[&access.site].cells.as_ref());
            match place.filter(|_| reach.guard.is_always() && access.site.0.ty() == load.ty()) {
                Some(((offset, _), (subscripts, _))) => {
                    let constant = offset.terms().find(|(monomial, _)| monomial.is_empty());
                    let origin =
                        *origin.get_or_insert(constant.map_or(0, |(_, aff)| aff.constant()));
                    step = (offset.clone() - origin.into()).content().gcd(&step);
                    cells = cells.union(&reach.domain.image(subscripts)).coalesce();
                }
                None if access.site.0 == load => return Ok(None),
                None => {}
            }
        }
        let hull: Vec<_> =
            (0..described.rank).map(|dim| cells.bounds(&Aff::var(dim))).try_collect()?;
        let mut ends = Vec::new();
        for end in [0, 1] {
            // The guard reads all that lies between two corners, which must therefore be in use.
            let corner = hull.iter().map(|bounds| bounds[end].clone()).collect_vec();
            let is_corner =
                corner.iter().enumerate().map(|(dim, at)| Aff::var(dim).equals(at.clone()));
            if cells.params().is_subset(&cells.such_that(&Cond::all(is_corner)).params())? {
                ends.extend(row_major(&corner, &memory.sizes).map(|cells| cells * memory.unit));
            }
        }
        let (step, when) = (step.max(1), cells.params().coalesce().to_cond()?);
        let ends = ends.into_iter().collect_tuple();
        Ok(ends.map(|(first, last)| Indices { array, first, last, step, when, bits, is_signed }))
    }
}

fn row_major(subscripts: &[Aff], sizes: &[Aff]) -> Option<Poly> {
    let (first, rest) = subscripts.split_first()?;
    rest.iter().zip(sizes).try_fold(Poly::from(first.clone()), |rows, (subscript, size)| {
        Some(rows.times(&size.clone().into())? + subscript.clone().into())
    })
}
