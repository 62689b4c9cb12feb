//! Chooses steps. Whatever it chooses goes before the same judge as a user's schedule.

mod borders;
mod channels;
mod cost;
mod cutoff;
mod draft;
mod fission;
mod interchange;
mod jam;
mod kernel;
mod machine;
mod order;
mod parallel;
mod tiling;
mod time;
mod vectors;

pub use cost::Model;
pub use draft::{Mechanism, Note, Outcome};
use itertools::Itertools;
pub use machine::Machine;

use self::draft::{Draft, Keep};
use self::order::Aim;
use crate::isl;
use crate::model::Int;
use crate::schedule::{Leaf, Schedule, Step, Storage};

/// Which transformations to look for.
#[derive(Clone, Debug, Default)]
pub struct Goals {
    pub interchange: bool,
    pub distribute: bool,
    pub fuse: bool,
    pub tile: Option<Vec<i64>>,
    pub auto: bool,
    pub force: bool,
    pub parallel: bool,
}

/// Steps to apply to the source's order, and why.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    pub notes: Vec<Note>,
}

pub fn plan(original: &Schedule, goals: &Goals, model: &Model) -> isl::Result<Plan> {
    if original.region.loops.values().any(|it| it.hints.only_forced) {
        return Ok(Plan::default());
    }
    // The search sees only true dependences between scalars; what it needs is declared at the end.
    let mut schedule = original.clone();
    schedule.expanded =
        original.region.arrays.iter().filter(|(_, it)| it.is_scalar()).map(|(id, _)| id).collect();
    let mut draft = Draft {
        schedule,
        steps: Vec::new(),
        notes: Vec::new(),
        model,
        force: goals.force,
        auto: goals.auto,
    };
    if goals.auto {
        automatic(&mut draft)?;
    }
    if goals.interchange && !goals.auto {
        interchange::all(&mut draft, Aim::Strides, Keep::Always)?;
    }
    if goals.fuse {
        fission::fuse_all(&mut draft, true)?;
    }
    if let Some(sizes) = &goals.tile {
        tiling::all(&mut draft, sizes)?;
    }
    if goals.distribute {
        fission::distribute_all(&mut draft)?;
    }
    if goals.parallel {
        parallel::all(&mut draft);
    }
    finish(draft, original, goals)
}

/// Everything that pays, in the order of what it gains.
fn automatic(draft: &mut Draft) -> isl::Result<()> {
    for root in draft.schedule.roots.clone() {
        let statements = root.leaves().iter().map(|leaf| leaf.statement).collect_vec();
        let is_deep = root.leaves().iter().any(|leaf| leaf.rows.len() > 2);
        let has_window = root.leaves().iter().any(|it| draft.window(it.statement) < it.rows.len());
        let tile = |draft: &mut Draft| kernel::tile_all(draft, &statements);
        let is_done = (is_deep
            && interchange::nest(draft, &root, Aim::Kernels, Keep::IfFaster, tile)?)
            || channels::all(draft, &root)?
            || vectors::outer_loops(draft, &root)?
            || vectors::scattered_sums(draft, &root)?;
        if !is_done {
            // An inner loop of unknown length may be a pixel's three channels. The order of the
            // loops around it then matters, though the estimate is the same.
            let may_be_short = |leaf: &&Leaf| {
                leaf.rows.len() > 2
                    && draft.model.known_extent(leaf.statement, leaf.rows.len() - 1).is_none()
            };
            let keep = if root.leaves().iter().all(may_be_short) {
                Keep::UnlessSlower
            } else {
                Keep::IfFaster
            };
            if interchange::nest(draft, &root, Aim::Strides, keep, |_| Ok(()))? && has_window {
                vectors::outer_loops(draft, &root)?;
            }
        }
    }
    fission::free_vectors(draft)?;
    tiling::against_the_grain(draft)?;
    fission::fuse_all(draft, false)?;
    fission::fuse_streams(draft)?;
    vectors::inner_loops(draft)?;
    jam::all(draft)?;
    time::all(draft)?;
    borders::innermost(draft)
}

fn finish(draft: Draft, original: &Schedule, goals: &Goals) -> isl::Result<Plan> {
    let has_cutoff = !goals.force && (goals.auto || goals.parallel || goals.tile.is_some());
    let least =
        (has_cutoff && !draft.steps.is_empty()).then(|| cutoff::least_sizes(&draft, original));
    let Draft { schedule, mut steps, mut notes, model, .. } = draft;
    if steps.is_empty() {
        return Ok(Plan { steps, notes });
    }
    let mut first = Vec::new();
    if let Some(least) = least {
        let is_known_small = |&(ref name, count): &(String, Int)| {
            original.find_statement(name).is_ok_and(|id| model.instances(id) < count as f64)
        };
        if goals.auto && least.iter().any(is_known_small) {
            notes.iter_mut().for_each(|note| note.outcome = Outcome::Unprofitable([0.0; 2]));
            return Ok(Plan { steps: Vec::new(), notes });
        }
        if !least.is_empty() && !original.region.params.is_empty() {
            first.push(Step::Cutoff(least));
        }
    }
    for &id in &schedule.expanded {
        if !Storage::of(&schedule, id)?.fits_registers {
            first.push(Step::Expand(schedule.region.arrays[id].name.clone(), None));
        }
    }
    steps.splice(..0, first);
    Ok(Plan { steps, notes })
}
