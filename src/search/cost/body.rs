//! The straight-line code in each loop, as it will be once LLVM has optimised it.
//!
//! LLVM writes out short loops, hoists what a loop does not change, shares equal values between
//! the copies in a register tile, and vectorises the innermost loops that dependences let it.

use itertools::Itertools;

use super::Model;
use super::member::{Context, Member};
use super::operations::cycle_latency;
use super::overlap::{reads_across_gap, stays_scalar};
use super::piece::Piece;
use super::space::pivot;
use crate::isl;
use crate::model::{Action, Assumption, Region, Statement};
use crate::schedule::{Leaf, LoopKind, Placed, Schedule};

/// The most iterations of inner loops that LLVM is taken to write out.
pub const UNROLLED: f64 = 32.0;

/// Neighbouring leaves, all of whose inner loops are written out.
pub struct Body {
    /// The number of loops around it that stay loops.
    pub depth: usize,
    pub members: Vec<Member>,
    /// Whether it is all that its loop holds.
    pub is_innermost: bool,
    /// The lanes that LLVM's vectoriser could give that loop.
    pub lanes: Option<f64>,
    /// Whether it is an innermost loop of the source, as the source has it.
    pub is_unchanged: bool,
    /// Whether its loop tests its counter in each iteration.
    pub tests_counter: bool,
    /// Whether its loop is so short, whatever the sizes, that LLVM writes out its vectors.
    pub is_written_out: bool,
}

/// The bodies of a schedule whose leaves are `placed`, and are described by `pieces`.
pub fn bodies(
    model: &Model,
    schedule: &Schedule,
    (placed, pieces): (&[Placed], &[Piece]),
    is_source: bool,
) -> isl::Result<Vec<Body>> {
    let mut depths = Vec::new();
    for own in placed {
        depths.push(open_depth(model, schedule, own)?);
    }
    let groups = (0..placed.len()).chunk_by(|&at| &placed[at].path[..depths[at]]);
    let body = |(path, group): (&[usize], Vec<usize>)| {
        let leaves = group.iter().map(|&at| placed[at].leaf).collect_vec();
        let statements = leaves.iter().map(|leaf| &schedule.region.statements[leaf.statement]);
        let is_innermost = !path.is_empty() && schedule.loop_at(path).leaves().len() == group.len();
        let carried = is_innermost.then(|| model.memo.carried(schedule, &leaves, path.len() - 1));
        let carried = carried.transpose()?;
        let tests_counter = is_source
            && is_innermost
            && !statements.clone().map(|statement| &statement.domain).all_equal()
            && schedule.tests_counter(path)?;
        let is_unchanged =
            is_source || is_innermost && is_as_written(schedule, &placed[group[0]], path);
        let mut members = Vec::new();
        for (nth, &at) in group.iter().enumerate() {
            // Vectors and scalars share no values.
            let alike = group[..nth]
                .iter()
                .filter(|&&other| is_vector(&placed[other]) == is_vector(&placed[at]));
            let earlier =
                alike.map(|&other| &schedule.region.statements[placed[other].leaf.statement]);
            let earlier = earlier.collect_vec();
            let context =
                Context { model, schedule, own: &placed[at], piece: &pieces[at], earlier };
            let mut member = context.member(at, path.len(), &statements.clone().collect_vec());
            for &writer in carried.iter().flat_map(|carried| &carried.waits[nth]) {
                let links = statements.clone().take(writer + 1).skip(nth).collect_vec();
                let cycle = cycle_latency(&model.machine, &schedule.region, &links);
                (member.waits, member.latency) = (true, member.latency.max(cycle));
            }
            member.skips_loop &= is_unchanged;
            member.takes_lanes =
                !is_vector(&placed[at]) && group.iter().any(|&other| is_vector(&placed[other]));
            members.push(member);
        }
        let is_explicit = members.iter().flat_map(|member| &member.copies).any(|c| c.is_vector);
        let all = statements.clone().collect_vec();
        let fears_overlap = is_source && stays_scalar(&schedule.region, &all)
            || all.iter().any(|reader| reads_across_gap(&schedule.region, reader, &all))
            || needs_inspector(&schedule.region) && statements.clone().any(gathers);
        let is_open = carried.is_some_and(|carried| carried.allows_vectors)
            && !is_explicit
            && !tests_counter
            && !fears_overlap
            && statements.clone().all(|statement| statement.repeats().is_none())
            && statements.clone().all(has_automatic_form);
        let lanes = members.iter().map(|member| member.automatic_width).reduce(f64::min);
        let lanes = lanes.filter(|&lanes| is_open && lanes > 1.0);
        let row =
            path.len().checked_sub(1).map(|at| &leaves[0].rows[at]).filter(|row| row.is_linear());
        let fixed = row.and_then(pivot).and_then(|at| model.fixed_extent(leaves[0].source, at));
        let is_written_out = fixed.is_some_and(|trips| trips <= 4.0 * UNROLLED);
        Ok(Body {
            depth: path.len(),
            members,
            is_innermost,
            lanes,
            is_unchanged,
            tests_counter,
            is_written_out,
        })
    };
    groups.into_iter().map(|(path, group)| body((path, group.collect()))).collect()
}

fn is_vector(own: &Placed) -> bool {
    own.loops.iter().any(|node| matches!(node.kind, LoopKind::Vector(_)))
}

/// Whether LLVM has a vector form for it.
fn has_automatic_form(statement: &Statement) -> bool {
    statement.limits.vectors.is_none()
        && !statement.needs_own_vectors()
        && statement.repeated_call().is_none()
        && matches!(statement.action, Action::Assign { .. })
        && statement.lane_bytes().is_some()
}

/// Whether only the range of an index array shows that a store misses a load. LLVM has no such test.
fn needs_inspector(region: &Region) -> bool {
    region.assumptions.iter().any(|assumption| {
        matches!(assumption, Assumption::Disjoint(a, b) if a.indices().chain(b.indices()).count() > 0)
    })
}

fn gathers(statement: &Statement) -> bool {
    statement.reads().any(|read| read.address.is_some())
}

/// The number of loops around a leaf that stay loops.
fn open_depth(model: &Model, schedule: &Schedule, own: &Placed) -> isl::Result<usize> {
    let mut depth = own.loops.iter().take_while(|node| node.kind.lanes().is_none()).count();
    while depth > 1 {
        let leaves = own.loops[depth - 1].leaves();
        let copies = |leaf: &&Leaf| {
            let counters = leaf.rows[depth - 1..].iter().filter(|row| row.is_linear());
            let known = |counter| model.fixed_extent(leaf.source, counter);
            counters.filter_map(pivot).map(known).product::<Option<f64>>()
        };
        let is_strip = own.loops[depth - 1].kind == LoopKind::Dot
            || leaves.iter().any(|leaf| {
                !leaf.rows[depth - 1].is_linear()
                    || schedule.region.statements[leaf.statement].repeats().is_some()
            });
        let most = leaves.iter().map(copies).try_fold(1.0, |most, one| Some(one?.max(most)));
        let Some(most) = most.filter(|&most| most <= UNROLLED && !is_strip) else { break };
        // A row that fills a vector is vectorised by itself, written out or not.
        let is_row = own.loops[depth - 1].is_innermost() && most >= 8.0;
        if is_row && model.memo.carried(schedule, &leaves, depth - 1)?.allows_vectors {
            break;
        }
        depth -= 1;
    }
    Ok(depth)
}

/// Whether the loop at `path` has the statements and the rows that it had in the source.
fn is_as_written(schedule: &Schedule, first: &Placed, path: &[usize]) -> bool {
    let (region, node) = (&schedule.region, schedule.loop_at(path));
    let Some(counter) = pivot(&first.leaf.rows[path.len() - 1]) else { return false };
    let source = region.statements[first.leaf.statement].loops[counter];
    let inside =
        region.statements.iter().filter(|(_, statement)| statement.loops.contains(&source));
    let keeps_rows = |leaf: &&Leaf| {
        let loops = region.statements[leaf.statement].loops.iter().skip(counter);
        let (outer, inner) = leaf.rows.split_at(path.len() - 1);
        !outer.iter().any(|row| row.uses(counter))
            && inner.iter().cloned().eq(loops.map(|&id| region.loops[id].row()))
    };
    let leaves = node.leaves();
    leaves.iter().all(keeps_rows)
        && leaves.iter().map(|leaf| leaf.statement).eq(inside.map(|(id, _)| id))
}
