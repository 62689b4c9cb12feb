//! Keeps loops from idling through iterations in which no inner loop runs.

use itertools::Itertools;

use super::{Code, Program};
use crate::isl::{self, Set};

/// More cases than this are tested by their hull.
const CASES: usize = 4;

/// Sets [`needed`](super::For::needed) on the loops around others, for parameters within `known`.
pub(super) fn skip(code: &mut [Code], known: &Set, program: &Program) -> isl::Result<()> {
    for part in code {
        match part {
            Code::If { yes, no, .. } => skip(yes, known, program).and(skip(no, known, program))?,
            Code::For(for_loop) => {
                let inside = for_loop.walk().collect_vec();
                if inside.iter().any(|part| matches!(part, Code::For(_) | Code::Block { .. })) {
                    let needed = parameters(&inside, program)?;
                    for_loop.needed = needed.gist(known).to_cond()?;
                    skip(&mut for_loop.body, &needed.intersect(known), program)?;
                }
            }
            Code::Run(_) | Code::Block { .. } => {}
        }
    }
    Ok(())
}

/// The parameters for which any of this code may run.
fn parameters(code: &[&Code], program: &Program) -> isl::Result<Set> {
    let ids = code.iter().filter_map(|part| match part {
        Code::Run(run) => Some(run.statement),
        Code::Block { statement, .. } => Some(*statement),
        Code::For(_) | Code::If { .. } => None,
    });
    let domains = ids
        .map(|id| &program.region.statements[id])
        .map(|statement| (statement.depth(), &statement.domain));
    let each = domains.unique().map(|(depth, domain)| Set::new(depth, domain).params());
    let all = each.fold(Set::empty(0), |all, one| all.union(&one).coalesce());
    Ok(if all.pieces()? > CASES { all.hull() } else { all })
}
