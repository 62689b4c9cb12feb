//! The order of a guard's run-time checks, which the IR and the C share.
//!
//! The frontend's stages say what the guard may read from memory, and when. Each assumption that a
//! stage may rely on is tested as soon as its parameters are known, and so is each cutoff. Overlap
//! comes next, and rows last, since their test takes more than constant time.

use itertools::Itertools;

use crate::frontend::{Binding, EarlyStore, Inspection, Stage};
use crate::lower::Program;
use crate::model::{Aff, Assumption, Extent, Int, ParamId, Region, RowsUsed};

/// One step of a guard. It may rely on all that come before it.
pub enum Check<'a> {
    /// The product of these extents reaches this number.
    Cutoff(&'a [Aff], Int),
    Assumption(&'a Assumption),
    /// The original comes to the next operation that is performed.
    Premise(&'a Assumption),
    /// The store overlaps none of these cells.
    Spares(&'a EarlyStore, Vec<&'a Extent>),
    /// The rows on the way to that operation have the lengths that were found.
    Inspect(&'a Inspection),
    /// From here on, this stage's load, division or call is safe.
    Perform(&'a Stage),
    /// Rows have the expected lengths, and no row, table or other extent overlaps one that is written.
    Tables(&'a [RowsUsed], &'a [(Extent, bool)]),
}

impl Check<'_> {
    /// What it establishes, for those who see it fail.
    pub fn claim(&self, region: &Region) -> String {
        match self {
            Check::Cutoff(..) => "the nest is large enough to gain".into(),
            Check::Assumption(assumption) => region.claim(assumption),
            Check::Premise(_) | Check::Spares(..) | Check::Inspect(_) | Check::Perform(_) => {
                "sizes and pointers can be read in advance".into()
            }
            Check::Tables(..) => "the rows of tables are alike and apart".into(),
        }
    }
}

pub fn checks<'a>(program: &'a Program, binding: &'a Binding) -> Vec<Check<'a>> {
    let (region, stages) = (&program.region, &binding.stages);
    let stages_for = |params: Vec<ParamId>| {
        let each = params.into_iter().map(|id| binding.stages_for_param(&region.params, id));
        each.map(|needed| needed.unwrap_or(stages.len())).max().unwrap_or(0)
    };
    let turn = |assumption: &&Assumption| match assumption {
        Assumption::Holds(..) | Assumption::Bounded { .. } => stages_for(assumption.params()),
        // Stages rely on this for the calls that come before them.
        Assumption::Disjoint(Extent::Bytes { base, .. }, Extent::Errno) => {
            let for_base = binding.stages_for(binding.values[*base]).unwrap_or(stages.len());
            stages_for(assumption.params()).max(for_base)
        }
        // Indices may be read once it is known that no store changes their number.
        Assumption::Disjoint(a, b) if a.indices().chain(b.indices()).next().is_some() => {
            stages.len() + 2
        }
        _ => stages.len() + 1,
    };
    let mut tests = region.assumptions.iter().into_group_map_by(turn);
    let mut cutoffs = program.cutoffs.iter().into_group_map_by(|(extents, _)| {
        stages_for(extents.iter().flat_map(Aff::params).collect())
    });
    let (mut checks, mut spared) = (Vec::new(), Vec::<(&EarlyStore, &Extent)>::new());
    for turn in 0..=stages.len() + 2 {
        checks.extend(
            cutoffs
                .remove(&turn)
                .into_iter()
                .flatten()
                .map(|(extents, least)| Check::Cutoff(extents, *least)),
        );
        checks.extend(tests.remove(&turn).into_iter().flatten().map(Check::Assumption));
        let Some(stage) = stages.get(turn) else { continue };
        checks.extend(stage.premises.iter().map(Check::Premise));
        for store in &stage.stores {
            let is_new = |cell: &&Extent| {
                !spared.iter().any(|(known, seen)| known.is_like(store) && seen == cell)
            };
            let cells = store.spares.iter().filter(is_new).collect_vec();
            spared.extend(cells.iter().map(|&cell| (store, cell)));
            checks.extend((!cells.is_empty()).then_some(Check::Spares(store, cells)));
        }
        checks.extend(stage.inspection.iter().map(Check::Inspect));
        checks.push(Check::Perform(stage));
    }
    let rows = region.assumptions.iter().find_map(|assumption| match assumption {
        Assumption::RowsApart { tables, others } => Some(Check::Tables(tables, others)),
        _ => None,
    });
    checks.push(rows.unwrap_or(Check::Tables(&[], &[])));
    // A sample reads the arrays, through their tables.
    checks.sort_by_key(|check| matches!(check, Check::Assumption(Assumption::Passes(_))));
    checks
}
