//! Calls that a loop repeats with the same arguments.
//!
//! LLVM must leave `exp(w[i])` in a loop over `j`, since it may set `errno`. But the second call sets
//! nothing that the first did not, unless a call of another kind comes between them.
//!
//! If an outer loop repeats a whole sequence of calls, its iterations may even interleave: whichever
//! of them sets `errno` last sets it as the last iteration does.

use itertools::Itertools;

use crate::isl::{self, Set};
use crate::model::{Aff, Cond, LoopId, OpKind, Operation, Region, Spared, Statement};

/// Moves such calls out of their loops. Different arrays must be known not to overlap.
pub fn hoist(region: &mut Region) -> isl::Result<()> {
    for id in region.loops.keys().rev() {
        let mut statements = region.statements.values().collect_vec();
        let inside = statements.iter().positions(|each| each.loops.contains(&id)).collect_vec();
        let calls = inside.iter().copied().filter(|&at| region.sets_errno(statements[at]));
        let calls = calls.collect_vec();
        let mut moving = Vec::new();
        for &at in &calls {
            let staying = inside.iter().filter(|other| !moving.contains(*other) && **other != at);
            if repeats(region, statements[at], id, &staying.map(|&at| statements[at]).collect_vec())
            {
                moving.push(at);
            }
        }
        let ordered = calls.iter().filter(|&&at| statements[at].sqrt().is_none()).collect_vec();
        if moving.is_empty()
            || !ordered.iter().all(|at| moving.contains(at))
            || !ordered.iter().map(|&&at| &statements[at].domain).all_equal()
        {
            continue;
        }
        let mut moved = Vec::new();
        for &at in moving.iter().rev() {
            let (mut call, depth) = (statements.remove(at).clone(), region.loops[id].depth);
            call.domain = Set::new(depth + 1, &call.domain).resized(depth).coalesce().to_cond()?;
            call.loops.pop();
            moved.insert(0, call);
        }
        let mut statements = statements.into_iter().cloned().collect_vec();
        statements.splice(inside[0]..inside[0], moved.iter().cloned());
        for call in moved {
            let (result, depth) = (call.target().array, call.depth());
            region.arrays[result].rank = depth;
            let accesses = statements.iter_mut().flat_map(|each| &mut each.accesses);
            accesses
                .filter(|use_| use_.array == result)
                .for_each(|use_| use_.subscripts.truncate(depth));
            region.displaced.extend(call.reads().map(|read| read.array));
            region.spared.push((id, Spared::Call(callee(&call))));
        }
        region.statements = statements.into_iter().collect();
    }
    Ok(())
}

/// Gives `errno` a cell for each iteration of the loops that repeat all the calls which set it.
pub fn privatise_errno(region: &mut Region) {
    let Some(errno) = region.errno() else { return };
    let sets_it = |statement: &&Statement| statement.touches(errno);
    let calls = region.statements.values().filter(sets_it).collect_vec();
    let is_repeated = |&counter: &usize| {
        let mut each = calls
            .iter()
            .map(|call| Some((call.loops.get(counter)?, range(region, call, counter)?)));
        matches!(each.all_equal_value(), Ok(Some(_)))
    };
    let depth = calls.first().map_or(0, |call| call.depth());
    let subscripts = (0..depth).filter(is_repeated).map(Aff::var).collect_vec();
    if subscripts.is_empty() {
        return;
    }
    let arguments = calls.iter().flat_map(|call| call.reads()).map(|read| read.array).collect_vec();
    region.displaced.extend(arguments);
    region.arrays[errno].rank = subscripts.len();
    let accesses = region.accesses_mut();
    accesses
        .filter(|access| access.array == errno)
        .for_each(|access| access.subscripts = subscripts.clone());
}

/// The bounds of a counter, if it changes neither a call's arguments nor the other counters' bounds.
fn range<'a>(region: &Region, call: &'a Statement, counter: usize) -> Option<Vec<&'a Cond>> {
    let is_written = |array| region.statements.values().any(|other| other.target().array == array);
    let bounds = call.domain.conjuncts().iter().filter(|bound| bound.uses(counter)).collect_vec();
    let others = || (0..call.depth()).filter(|&other| other != counter);
    let is_same = call.guard.is_always()
        && !call.reads().any(|read| is_written(read.array))
        && !call.varying(&[counter], |at| call.accesses[at].uses(counter)).contains(&true)
        && bounds.iter().all(|bound| !others().any(|other| bound.uses(other)));
    is_same.then_some(bounds)
}

/// Whether a call gives the same in all iterations of its innermost loop, which is `id` and also holds
/// `others`.
fn repeats(region: &Region, call: &Statement, id: LoopId, others: &[&Statement]) -> bool {
    let (counter, result) = (region.loops[id].depth, call.target().array);
    let is_written = |array| others.iter().any(|other| other.target().array == array);
    let moves = |at: usize| {
        let read = &call.accesses[at];
        read.uses(counter) && !region.arrays[read.array].is_scalar()
    };
    let writers = region.statements.values().filter(|each| each.target().array == result);
    call.loops.last() == Some(&id)
        && call.guard.is_always()
        && region.arrays[result].is_scalar()
        && region.arrays[result].rank == call.depth()
        && writers.count() == 1
        && !call.reads().any(|read| is_written(read.array) || read.array == result)
        && !call.varying(&[counter], moves).contains(&true)
}

fn callee(call: &Statement) -> String {
    match call.nodes.values().next_back().map(|node| &node.operation) {
        Some(Operation::Apply(OpKind::Call(name), _)) => name.clone(),
        _ => "sqrt".into(),
    }
}
