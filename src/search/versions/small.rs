//! A version for small matrices, which do not repay packing but still gain from register tiles.

use super::{General, Version, cycles};
use crate::model::Int;
use crate::schedule::{Schedule, Step, StepError};

/// The sides for which the version is planned. It serves longer ones up to the general plan's cutoff.
const SIDE: Int = 8;
/// It is not worth its code unless it serves these too.
const SHORTER: Int = 6;
const LEAST_GAIN: f64 = 2.0;

pub fn version(general: &General) -> Result<Option<Version>, StepError> {
    let General { original, goals, model, steps } = *general;
    let (region, variables) = (&original.region, &model.unknowns.variables);
    let is_box = model.unknowns.fill.values().all(|&share| share == 1.0);
    let depth = region.statements.values().map(|statement| statement.depth()).max();
    if !(packs(steps) && is_box && depth == Some(3)) {
        return Ok(None);
    }
    let large = original.after(steps)?;
    let Some(first) = variables.first().filter(|_| !admits(&large, SIDE)) else { return Ok(None) };
    let mut own =
        crate::search::one_version(original, goals, &model.with_sides(SIDE as f64))?.steps;
    let both = |side: Int| -> Result<_, StepError> {
        let at = |steps| cycles(model, original, steps, &vec![side as f64; variables.len()]);
        Ok([at(&[])?, at(&own)?])
    };
    let pays = |side: Int| both(side).is_ok_and(|[before, after]| LEAST_GAIN * after <= before);
    if packs(&own) || !pays(SIDE) || !admits(&original.after(&own)?, SHORTER) {
        return Ok(None);
    }
    let longer = (SIDE + 1..2 * SIDE).take_while(|&side| !admits(&large, side) && pays(side));
    let (most, cycles) = (longer.last().unwrap_or(SIDE), both(SIDE)?);
    let limits =
        variables.iter().map(|own| Step::Limit { name: region.loops[own.source].name, most });
    // A cutoff that came later would clamp each size to its limit.
    let at = own.iter().take_while(|step| matches!(step, Step::Cutoff(_))).count();
    own.splice(at..at, limits);
    Ok(Some(Version { source: first.source, steps: own, cycles }))
}

fn packs(steps: &[Step]) -> bool {
    steps.iter().any(|step| matches!(step, Step::Pack { .. }))
}

/// Whether a cube of this side passes the cutoffs.
fn admits(schedule: &Schedule, side: Int) -> bool {
    schedule
        .cutoffs
        .iter()
        .all(|(extents, least)| side.saturating_pow(extents.len() as u32) >= *least)
}
