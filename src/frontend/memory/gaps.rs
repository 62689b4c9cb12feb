//! The sign of a distance that is known only at run time, as in `best[w] = f(best[w - weight])`.
//!
//! Where `w` runs down to `weight`, a negative weight would make each cell wait for an earlier one. It
//! would also store before the start of the array, so the guard rules it out.

use itertools::iproduct;

use crate::frontend::guard::assumptions::Assumptions;
use crate::isl::{self, Set};
use crate::model::{Premise, Region};

pub fn assume_signs(region: &mut Region, assumptions: &mut Assumptions) -> isl::Result<()> {
    let mut facts = Vec::new();
    for (writer, reader) in iproduct!(region.statements.values(), region.statements.values()) {
        let (target, inner) = (writer.target(), writer.depth().saturating_sub(1));
        let Some(column) = target.subscripts.last().filter(|column| column.uses(inner)) else {
            continue;
        };
        if writer.loops != reader.loops || region.arrays[target.array].memory().is_none() {
            continue;
        }
        for gap in reader.reads().filter_map(|read| target.open_gap(read)) {
            let domain = Set::of(writer);
            let early = domain.such_that(&column.clone().at_most(-1)).params();
            let fact = early.coalesce().gist(&domain.params()).to_cond()?.negated();
            if let [bound] = fact.expressions()[..]
                && bound.params() == gap.params()
            {
                facts.push((target.array, fact));
            }
        }
    }
    for (array, fact) in facts {
        for statement in region.statements.values_mut() {
            statement.domain = statement.domain.clone().and(fact.clone());
        }
        assumptions.assume(Premise::NotNegative(array), fact);
    }
    Ok(())
}
