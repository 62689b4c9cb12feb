//! A region's loops, statements and assumptions, in the source's names.

use itertools::Itertools;

use super::dependences::Numbered;
use crate::frontend::Declined;
use crate::model::*;
use crate::report::explain::{self as report, Parallelism};

/// A loop and those around it, outermost first.
pub fn chain(region: &Region, id: LoopId) -> Vec<LoopId> {
    let mut loops =
        std::iter::successors(Some(id), |&inner| region.loops[inner].parent).collect_vec();
    loops.reverse();
    loops
}

pub fn labels(region: &Region, loops: &[LoopId]) -> Vec<crate::model::LoopLabel> {
    loops.iter().map(|&id| region.loops[id].name).collect()
}

pub fn names(region: &Region, loops: &[LoopId]) -> Vec<String> {
    labels(region, loops).iter().map(ToString::to_string).collect()
}

/// The inverse of [`names`].
pub fn ids(region: &Region, names: &[String]) -> Vec<LoopId> {
    names.iter().filter_map(|name| region.loop_named(name)).collect()
}

pub fn declined(nest: &Declined) -> report::Declined {
    report::Declined {
        name: nest.name.to_string(),
        location: nest.location.clone(),
        code: nest.refusal.obstacle.remark_name(),
        reason: nest.refusal.obstacle.to_string(),
        obstacle: nest.refusal.location.clone(),
    }
}

pub fn loops(region: &Region, vectors: Option<&[Numbered]>) -> Vec<report::Loop> {
    let describe = |(id, source): (LoopId, &Loop)| {
        let carried =
            vectors.into_iter().flatten().filter(|numbered| numbered.vector.carrier == Some(id));
        let carried = carried.filter(|part| !part.is_shared).collect_vec();
        let value = region.named_in(&chain(region, id), |notation| notation.aff(&source.value));
        let counter = source.counter.as_ref().filter(|counter| **counter != value);
        report::Loop {
            name: source.name.to_string(),
            dimension: source.dimension(),
            counter: counter.map(|counter| format!("{counter} = {value}")),
            location: source.location.clone(),
            parent: source.parent.map(|parent| region.loops[parent].name.to_string()),
            depth: source.depth,
            descends: source.descends,
            parallelism: match carried[..] {
                _ if vectors.is_none() => Parallelism::Unknown,
                [] => Parallelism::Parallel,
                _ if carried.iter().all(|numbered| numbered.dependence.is_reduction) => {
                    Parallelism::Reduction
                }
                _ => Parallelism::Sequential,
            },
            carries: carried.iter().map(|numbered| numbered.name.clone()).collect(),
        }
    };
    region.loops.iter().map(describe).collect()
}

pub fn statements(region: &Region) -> Vec<report::Statement> {
    let describe = |statement: &Statement| {
        let access = |access: &Access| report::Access {
            array: region.arrays[access.array].name.clone(),
            text: region.access_text(statement, access),
            write: access.is_write,
            affine: access.address.is_none(),
            certain: access.certain,
        };
        report::Statement {
            name: statement.name.to_string(),
            location: statement.location.clone(),
            loops: names(region, &statement.loops),
            text: region.statement_text(statement),
            domain: condition(region, statement, &statement.domain),
            accesses: statement.accesses.iter().map(access).collect(),
        }
    };
    region.statements.values().map(describe).collect()
}

/// A condition on a statement's counters: outer ones first, and lower bounds before upper ones.
pub fn condition(region: &Region, statement: &Statement, cond: &Cond) -> String {
    let key = |part: &&Cond| {
        let counter = (0..statement.depth()).rfind(|&counter| part.uses(counter));
        let is_upper = |at| matches!(part, Cond::NonNegative(aff) if aff.coefficient(at) < 0);
        (counter, counter.is_some_and(is_upper))
    };
    let sorted = Cond::all(cond.conjuncts().iter().sorted_by_key(key).cloned());
    region.named(statement, |notation| notation.cond(&sorted))
}

pub fn assumptions(region: &Region) -> Vec<report::Assumption> {
    let describe = |notation: &Notation, assumption: &Assumption| {
        let (claim, test) = match assumption {
            Assumption::Holds(premise, cond) => (region.premise(premise), notation.cond(cond)),
            Assumption::Bounded { premise, terms, low, high } => {
                let term = |(factor, [first, last]): &(Poly, [Aff; 2])| {
                    let [first, last] = [first, last].map(|bound| notation.aff(bound));
                    format!("({}) * [{first} .. {last}]", notation.poly(factor))
                };
                (
                    region.premise(premise),
                    format!("{low} <= {} <= {high}", terms.iter().map(term).join(" + ")),
                )
            }
            Assumption::Disjoint(a, b) => {
                let [(a, ours), (b, theirs)] = [a, b].map(|side| extent(region, notation, side));
                (format!("{a} and {b} do not overlap"), format!("{ours} apart from {theirs}"))
            }
            Assumption::Passes(_) => (
                region.claim(assumption),
                "a sample finds a pass in each row and column, and four for each failure".into(),
            ),
            Assumption::SameLength(table) => (
                format!("the rows of {table} have one length"),
                format!("row by row, each length in {table} equals the first"),
            ),
            Assumption::RowsApart { tables, others } => {
                let rows = tables.iter().map(|rows| Extent::Cells {
                    array: rows.array,
                    first: rows.first.clone(),
                    last: rows.last.clone(),
                });
                let all = rows.chain(others.iter().map(|other| other.0.clone()));
                let (names, spans): (Vec<_>, Vec<_>) =
                    all.map(|side| extent(region, notation, &side)).unzip();
                (
                    format!(
                        "nothing that is written overlaps another row of {}",
                        names.iter().unique().join(", ")
                    ),
                    format!("row by row, {}", spans.join(" apart from ")),
                )
            }
        };
        report::Assumption { claim, test }
    };
    region.named_in(&[], |notation| {
        region.assumptions.iter().map(|assumption| describe(notation, assumption)).collect()
    })
}

/// Whose memory it is, and from where to where.
fn extent(region: &Region, notation: &Notation, extent: &Extent) -> (String, String) {
    match extent {
        Extent::Cells { array, first, last } => {
            let array = &region.arrays[*array];
            let [first, last] = [first, last].map(|cell| array.element(cell, notation));
            (array.name.clone(), format!("{first} .. {last}"))
        }
        Extent::Bytes { name, length, .. } => {
            (name.clone(), format!("the {} bytes of {name}", notation.aff(length)))
        }
        Extent::Indexed { name, .. } => {
            let arrays = extent.indices().map(|(_, indices)| &region.arrays[indices.array].name);
            let arrays = Some(arrays.unique().join(" and ")).filter(|names| !names.is_empty());
            let range = arrays.unwrap_or_else(|| "its subscripts".into());
            (name.clone(), format!("{name} over the range of {range}"))
        }
        Extent::Errno => ("errno".into(), "errno".into()),
    }
}
