//! Keeps full register tiles apart from partial ones, which run under masks.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Code, For, LANE, Run};
use crate::model::{Aff, Cond, Int, one_var};

/// `if (all of the tile exists) unmasked else masked`.
pub(super) fn full_or_masked(runs: Vec<Run>) -> Vec<Code> {
    let runs = runs.into_iter().map(without_idle_mask).collect_vec();
    let full = strongest(
        runs.iter()
            .flat_map(|run| run.mask.conjuncts().iter().map(|cond| in_all_lanes(cond, run.lanes))),
    );
    let unmasked =
        runs.iter().map(|run| Code::Run(Run { mask: Cond::TRUE, ..run.clone() })).collect();
    if runs.iter().all(|run| run.lanes.is_none() && run.mask == runs[0].mask) {
        return Code::branch(full, unmasked, Vec::new());
    }
    Code::branch(full, unmasked, runs.into_iter().map(Code::Run).collect())
}

fn without_idle_mask(run: Run) -> Run {
    let matters = |cond: &&Cond| in_all_lanes(cond, run.lanes) != Cond::TRUE;
    Run { mask: Cond::all(run.mask.conjuncts().iter().filter(matters).cloned()), ..run }
}

fn in_all_lanes(cond: &Cond, lanes: Option<u32>) -> Cond {
    let (last, at) = (Int::from(lanes.unwrap_or(1)) - 1, |lane: Int| {
        cond.substitute(&one_var(LANE, lane.into()))
    });
    match cond {
        Cond::NonNegative(slack) if slack.slope(LANE).is_some() => {
            at(if slack.coefficient(LANE) < 0 { last } else { 0 })
        }
        _ => Cond::all((0..=last).map(at)),
    }
}

/// The conjunction, with only the tightest of the bounds that differ by a constant.
fn strongest(conds: impl Iterator<Item = Cond>) -> Cond {
    let (mut bounds, mut others) = (BTreeMap::<Aff, Int>::new(), Vec::new());
    for cond in Cond::all(conds).conjuncts() {
        match cond {
            Cond::NonNegative(slack) => {
                let least =
                    bounds.entry(slack.clone() - slack.constant()).or_insert(slack.constant());
                *least = slack.constant().min(*least);
            }
            other => others.push(other.clone()),
        }
    }
    let zeros = others.iter().filter_map(|cond| {
        if let Cond::Zero(gap) = cond { Some(gap.clone() - gap.constant()) } else { None }
    });
    if !zeros.into_iter().all_unique() {
        return false.into();
    }
    Cond::all(
        bounds.into_iter().map(|(moving, constant)| (moving + constant).at_least(0)).chain(others),
    )
}

/// Moves the test for a full tile out of the loops that do not change it, and cuts an innermost
/// loop that does change it into the stretches before, within and after the full tiles.
pub(super) fn separate_full_tiles(code: Vec<Code>) -> Vec<Code> {
    let one = |code| match code {
        Code::If { cond, yes, no } => lift(cond, separate_full_tiles(yes), separate_full_tiles(no)),
        Code::For(for_loop) => {
            separate(For { body: separate_full_tiles(for_loop.body), ..for_loop })
        }
        other => vec![other],
    };
    code.into_iter().flat_map(one).coalesce(share_test).collect()
}

/// One test for two neighbours that make the same. No statement changes its outcome.
#[expect(clippy::result_large_err, reason = "`coalesce` takes both back")]
fn share_test(first: Code, second: Code) -> Result<Code, (Code, Code)> {
    match (first, second) {
        (Code::If { cond, yes, no }, Code::If { cond: same, yes: more, no: rest })
            if cond == same =>
        {
            Ok(Code::If { cond, yes: [yes, more].concat(), no: [no, rest].concat() })
        }
        apart => Err(apart),
    }
}

/// `if (cond) yes else no`. If all of `yes` is one test for a full tile that `cond` has nothing to do
/// with, that test goes outside, where it can join those of its neighbours.
fn lift(cond: Cond, yes: Vec<Code>, no: Vec<Code>) -> Vec<Code> {
    let innermost = |cond: &Cond| (0..LANE / 10).rfind(|&var| cond.uses(var));
    match &yes[..] {
        [Code::If { cond: full, yes, no: masked }]
            if no.is_empty() && !masked.is_empty() && innermost(full) < innermost(&cond) =>
        {
            let under = |body: &[Code]| Code::branch(cond.clone(), body.to_vec(), Vec::new());
            Code::branch(full.clone(), under(yes), under(masked))
        }
        _ => Code::branch(cond, yes, no),
    }
}

fn separate(for_loop: For) -> Vec<Code> {
    let [Code::If { cond, yes, no }] = &for_loop.body[..] else { return vec![Code::For(for_loop)] };
    let over = |body: &[Code], first: &Aff, last: &Aff| {
        (!body.is_empty()).then(|| {
            Code::For(For {
                first: first.clone(),
                last: last.clone(),
                ..for_loop.around(body.to_vec())
            })
        })
    };
    if !cond.uses(for_loop.var) && !for_loop.parallel {
        let [yes, no] =
            [yes, no].map(|body| over(body, &for_loop.first, &for_loop.last).into_iter().collect());
        return Code::branch(cond.clone(), yes, no);
    }
    let is_tile = !no.is_empty() && yes.iter().chain(no).all(|code| code.as_run().is_some());
    let Some((start, end, fixed)) =
        stretch(&for_loop, cond).filter(|_| is_tile && for_loop.step == 1 && !for_loop.parallel)
    else {
        return vec![Code::For(for_loop)];
    };
    let end = Aff::choose(fixed, end.maximum(start.clone() - 1), start.clone() - 1);
    let before =
        over(no, &for_loop.first, &(start.clone() - 1)).filter(|_| start != for_loop.first);
    let after = over(no, &(end.clone() + 1), &for_loop.last);
    [before, over(yes, &start, &end), after].into_iter().flatten().collect()
}

/// The first and last iteration in which `cond` holds, and the part of it that no iteration changes.
fn stretch(for_loop: &For, cond: &Cond) -> Option<(Aff, Aff, Cond)> {
    let (mut start, mut end, mut fixed) =
        (for_loop.first.clone(), for_loop.last.clone(), Cond::TRUE);
    for part in cond.conjuncts() {
        match part {
            _ if !part.uses(for_loop.var) => fixed = fixed.and(part.clone()),
            Cond::NonNegative(slack) => {
                let slope = slack.slope(for_loop.var)?;
                let room = (slack.clone() - Aff::var(for_loop.var) * slope).floor_div(slope.abs());
                if slope > 0 { start = start.maximum(-room) } else { end = end.minimum(room) }
            }
            _ => return None,
        }
    }
    let start =
        if start == for_loop.first { start } else { start.minimum(for_loop.last.clone() + 1) };
    Some((start, end, fixed))
}
