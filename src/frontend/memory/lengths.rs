//! The lengths of rows that the region takes to be all the same.

use itertools::Itertools;

use super::arrays::Use;
use crate::frontend::control::domains::Domains;
use crate::frontend::refusal::{Attempt, Failure};
use crate::frontend::symbolic::{Evaluator, LengthField, NeedKind};
use crate::isl;
use crate::llvm::Value;
use crate::model::{Aff, Extent, Int};

/// One instruction that gives the length of a row.
pub struct Length {
    pub value: Value,
    pub block: usize,
    pub field: LengthField,
    /// The field's offsets, in the dimensions of the block.
    pub offsets: Vec<Aff>,
}

impl Length {
    /// `in_rows` are the region's accesses of rows. A length must come from one of their tables, and
    /// no test of data may skip it, since the guard reads it.
    pub fn all(
        evaluator: &mut Evaluator,
        domains: &Domains,
        in_rows: &[Use],
    ) -> Attempt<Vec<Length>> {
        let mut all = Vec::new();
        for need in &domains.needs.0 {
            let NeedKind::SameLength(field) = &need.kind else { continue };
            let (value, block) = (need.culprit, need.block);
            let is_inspected = in_rows.iter().any(|access| access.base.pointer == field.table)
                && domains.blocks[&block].guard.is_always();
            let offsets = field.offsets.iter().map(|bytes| evaluator.affine(&domains.lower(bytes)));
            let offsets = offsets.collect::<Option<_>>().filter(|_| is_inspected);
            let offsets = offsets.ok_or(Failure::Distrust(value))?;
            all.push(Length { value, block, field: field.clone(), offsets });
        }
        Ok(all)
    }

    /// The bytes from the first of its fields to the last, unless they are in several tables.
    pub fn extent(
        &self,
        evaluator: &mut Evaluator,
        domains: &Domains,
        name: String,
    ) -> isl::Result<Option<Extent>> {
        let [offset] = &self.offsets[..] else { return Ok(None) };
        let [first, last] = domains.blocks[&self.block].domain.bounds(offset)?;
        let ends = self.field.loads.iter().flat_map(|&(load, at)| {
            [at, at + Int::from(evaluator.module.store_size(load.ty()).unwrap_or(0))]
        });
        let (low, high) = ends.minmax().into_option().unwrap_or_default();
        Ok(Some(Extent::Bytes {
            name,
            base: evaluator.binding.id(self.field.table),
            offset: (first.clone() + low).into(),
            length: last - first + (high - low),
        }))
    }
}
