//! Values for a region's parameters.

use itertools::Itertools;

use super::VerifyError;
use crate::driver::Study;
use crate::model::{
    Aff, Assumption, Atom, Int, PARAM_LIMIT, ParamId, ParamSource, Premise, Region,
};

/// The sizes that the user gave.
#[derive(Default)]
pub struct Sizes(Vec<(String, Int)>);

impl Sizes {
    /// Whatever their names.
    pub fn lenient(args: &[(String, i64)]) -> Sizes {
        let size = |(name, value): &(String, i64)| {
            (name.clone(), Int::from(*value).clamp(-PARAM_LIMIT, PARAM_LIMIT))
        };
        Sizes(args.iter().map(size).collect())
    }

    /// Each must be a parameter of some region.
    pub fn strict(args: &[(String, i64)], studies: &[Study]) -> Result<Sizes, VerifyError> {
        let params = studies
            .iter()
            .flat_map(|study| &study.decisions)
            .flat_map(|decision| decision.region.params.values());
        let free = params.filter(|param| !matches!(param.source, ParamSource::Derived(_)));
        let known = free.map(|param| &param.name).unique().collect_vec();
        let Some((name, _)) = args.iter().find(|(name, _)| !known.contains(&name)) else {
            return Ok(Sizes::lenient(args));
        };
        let hint = match known[..] {
            [] => "all their sizes are constants".into(),
            _ => format!("the sizes are {}", known.iter().join(", ")),
        };
        Err(VerifyError::UnknownSize(name.clone(), hint))
    }

    /// The value of `aff`, if all that it uses was given.
    pub fn value(&self, region: &Region, aff: &Aff) -> Option<Int> {
        let given = |atom: &Atom| {
            let Atom::Param(id) = atom else { return None };
            self.0.iter().rfind(|size| size.0 == region.params[*id].name).map(|size| size.1.into())
        };
        aff.substitute(&given).as_constant()
    }

    /// A value for each parameter: the user's, the witness's, or one near `small` that passes the
    /// region's run-time tests.
    pub fn choose(&self, region: &Region, witness: &[(String, Int)], small: Int) -> Vec<Int> {
        let given = |name: &String| {
            witness.iter().chain(&self.0).rfind(|size| size.0 == *name).map(|size| size.1)
        };
        // Several tiles of a size that is read at run time should fit.
        let usual = |id| if tile_sizes(region).contains(&id) { (small / 2).max(2) } else { small };
        let params = region.params.iter();
        let wanted = params.map(|(id, param)| given(&param.name).unwrap_or(usual(id))).collect();
        region.sizes_near(wanted, |param| given(&param.name).is_none())
    }
}

fn tile_sizes(region: &Region) -> impl Iterator<Item = ParamId> {
    region.assumptions.iter().flat_map(|assumption| match assumption {
        Assumption::Holds(Premise::TileSize, _) => assumption.params(),
        _ => Vec::new(),
    })
}

/// The parameters that bounds, subscripts or tiles use.
pub fn structural(region: &Region) -> impl Iterator<Item = ParamId> {
    region.params.keys().filter(|&id| {
        let is_size = &mut |atom: &Atom| *atom == Atom::Param(id);
        tile_sizes(region).contains(&id)
            || region.statements.values().any(|statement| {
                let mut subscripts =
                    statement.accesses.iter().flat_map(|access| &access.subscripts);
                statement.domain.mentions(is_size)
                    || subscripts.any(|subscript| subscript.mentions(is_size))
            })
    })
}
