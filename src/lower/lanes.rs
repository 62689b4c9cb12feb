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
            .flat_map(|run| run.mask.conjuncts().iter().map(|it| in_all_lanes(it, run.lanes))),
    );
    let unmasked =
        runs.iter().map(|run| Code::Run(Run { mask: Cond::TRUE, ..run.clone() })).collect();
    if runs.iter().all(|run| run.lanes.is_none() && run.mask == runs[0].mask) {
        return Code::branch(full, unmasked, Vec::new());
    }
    Code::branch(full, unmasked, runs.into_iter().map(Code::Run).collect())
}

fn without_idle_mask(run: Run) -> Run {
    let matters = |it: &&Cond| in_all_lanes(it, run.lanes) != Cond::TRUE;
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
    let zeros = others.iter().filter_map(|it| {
        if let Cond::Zero(gap) = it { Some(gap.clone() - gap.constant()) } else { None }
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
        Code::For(it) => separate(For { body: separate_full_tiles(it.body), ..it }),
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

fn separate(it: For) -> Vec<Code> {
    let [Code::If { cond, yes, no }] = &it.body[..] else { return vec![Code::For(it)] };
    let over = |body: &[Code], first: &Aff, last: &Aff| {
        (!body.is_empty()).then(|| {
            Code::For(For { first: first.clone(), last: last.clone(), ..it.around(body.to_vec()) })
        })
    };
    if !cond.uses(it.var) && !it.parallel {
        let [yes, no] = [yes, no].map(|body| over(body, &it.first, &it.last).into_iter().collect());
        return Code::branch(cond.clone(), yes, no);
    }
    let is_tile = !no.is_empty() && yes.iter().chain(no).all(|code| code.as_run().is_some());
    let Some((start, end, fixed)) =
        stretch(&it, cond).filter(|_| is_tile && it.step == 1 && !it.parallel)
    else {
        return vec![Code::For(it)];
    };
    let end = Aff::choose(fixed, end.maximum(start.clone() - 1), start.clone() - 1);
    let before = over(no, &it.first, &(start.clone() - 1)).filter(|_| start != it.first);
    let after = over(no, &(end.clone() + 1), &it.last);
    [before, over(yes, &start, &end), after].into_iter().flatten().collect()
}

/// The first and last iteration in which `cond` holds, and the part of it that no iteration changes.
fn stretch(it: &For, cond: &Cond) -> Option<(Aff, Aff, Cond)> {
    let (mut start, mut end, mut fixed) = (it.first.clone(), it.last.clone(), Cond::TRUE);
    for part in cond.conjuncts() {
        match part {
            _ if !part.uses(it.var) => fixed = fixed.and(part.clone()),
            Cond::NonNegative(slack) => {
                let slope = slack.slope(it.var)?;
                let room = (slack.clone() - Aff::var(it.var) * slope).floor_div(slope.abs());
                if slope > 0 { start = start.maximum(-room) } else { end = end.minimum(room) }
            }
            _ => return None,
        }
    }
    let start = if start == it.first { start } else { start.minimum(it.last.clone() + 1) };
    Some((start, end, fixed))
}
