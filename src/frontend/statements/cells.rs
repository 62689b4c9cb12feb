//! Variables whose last value outlives the loops: those in memory, and those that later code uses.
//!
//! Every store to such a variable depends on the one before, which would fix the order of all the
//! loops around them. But only the last store can be seen afterwards.

use cranelift_entity::PrimaryMap;
use itertools::Itertools;

use crate::frontend::ir::binding::Binding;
use crate::frontend::ir::objects::Cell;
use crate::frontend::refusal::{Attempt, Failure};
use crate::frontend::symbolic::{Evaluator, NeedKind, Needs};
use crate::isl::{self, Set};
use crate::llvm::Opcode;
use crate::model::{
    Access, Action, Aff, Array, ArrayId, ArrayKind, Cond, Guard, Node, OpKind, Operation, Region,
    Statement, unique, vars_from,
};

/// Distrusts each load that was read as a stored value, unless its cell is in an array that is written
/// at constant offsets alone. The tests of overlap then cover all other stores.
pub fn confirm_reloads(evaluator: &Evaluator, needs: &Needs, region: &Region) -> Attempt<()> {
    let accesses = region.accesses();
    let cell =
        |access: &Access| Cell::of(evaluator.binding.values[access.origin?], evaluator.module);
    let writes = accesses.filter(|access| access.is_write);
    let writes = writes.map(|access| (access.array, cell(access))).collect_vec();
    for need in needs.0.iter().filter(|need| matches!(need.kind, NeedKind::Reloaded)) {
        let is_confirmed = Cell::of(need.culprit, evaluator.module).is_some_and(|ours| {
            let home = writes.iter().find(|(_, theirs)| theirs.as_ref() == Some(&ours));
            let is_known = |theirs: &Cell| *theirs == ours || theirs.is_beside(&ours);
            home.is_some_and(|(home, _)| {
                let mut near = writes.iter().filter(|(array, _)| array == home);
                near.all(|(_, theirs)| theirs.as_ref().is_some_and(is_known))
            })
        });
        if !is_confirmed {
            return Err(Failure::Distrust(need.culprit));
        }
    }
    Ok(())
}

/// Leaves only the last store to each such variable, and after the loops if it can be made there.
/// Different arrays must be known not to overlap.
pub fn store_once(region: &mut Region, binding: &Binding) -> isl::Result<()> {
    let mut statements =
        std::mem::take(&mut region.statements).into_iter().map(|(_, each)| each).collect_vec();
    for array in region.arrays.keys().collect_vec() {
        let users = statements.iter().positions(|user| touches(user, array)).collect_vec();
        let accesses = users.iter().flat_map(|&at| &statements[at].accesses);
        let accesses = accesses.filter(|access| access.array == array).collect_vec();
        let is_in_nest = users.iter().any(|&at| statements[at].depth() > 1);
        if !is_in_nest || !is_variable(&region.arrays[array], &accesses, binding) {
            continue;
        }
        region.displaced.push(array);
        if users.iter().all(|&at| is_formula(&statements[at], array)) {
            let last = last_stores(region, &users.iter().map(|&at| &statements[at]).collect_vec())?;
            statements.retain(|user| !touches(user, array));
            statements.extend(last);
        } else if region.arrays[array].memory().is_some() {
            privatise(region, &mut statements, array, &users)?;
        }
    }
    region.statements = statements.into_iter().collect();
    Ok(())
}

fn touches(statement: &Statement, array: ArrayId) -> bool {
    statement.touches(array)
}

/// Whether the accesses are all of one cell and one type.
fn is_variable(array: &Array, accesses: &[&Access], binding: &Binding) -> bool {
    let ty = |access: &&Access| {
        let origin = binding.values[access.origin?];
        Some(if origin.is_a(Opcode::LLVMStore) { origin.operand(0) } else { origin }.ty())
    };
    let is_fixed = |access: &&Access| {
        access.same_cells(accesses[0]) && !access.subscripts.iter().any(Aff::has_vars)
    };
    match &array.kind {
        ArrayKind::Scalar { live_out, .. } => *live_out,
        ArrayKind::Memory(memory) => {
            memory.table.is_none()
                && accesses.iter().all(is_fixed)
                && matches!(accesses.iter().map(ty).all_equal_value(), Ok(Some(_)))
        }
        ArrayKind::Errno => false,
    }
}

/// Whether a statement sets the variable to a function of the counters, whatever the data.
fn is_formula(statement: &Statement, array: ArrayId) -> bool {
    let has_effect = |node: &Node| matches!(node.operation, Operation::Apply(OpKind::Sqrt, _));
    statement.guard.is_always()
        && statement.accesses.len() == 1
        && statement.target().array == array
        && !statement.nodes.values().any(has_effect)
}

/// A statement's last instance, in the parameters.
struct Last {
    exists: Cond,
    counters: Vec<Aff>,
}

impl Last {
    fn of(region: &Region, statement: &Statement) -> isl::Result<Last> {
        let mut domain = Set::of(statement);
        let (exists, mut counters) = (domain.params().coalesce().to_cond()?, Vec::new());
        for (depth, &id) in statement.loops.iter().enumerate() {
            let [least, greatest] = domain.bounds(&Aff::var(depth))?;
            let last = if region.loops[id].descends { least } else { greatest };
            domain = domain.such_that(&Aff::var(depth).equals(last.clone())).coalesce();
            counters.push(last);
        }
        Ok(Last { exists, counters })
    }

    /// That instance alone, as a statement outside all loops.
    fn alone(&self, statement: &Statement) -> Statement {
        let mut alone =
            Statement { loops: Vec::new(), domain: self.exists.clone(), ..statement.clone() };
        for node in alone.nodes.values_mut() {
            if let Operation::Index(poly) | Operation::Pointer(_, poly) = &mut node.operation {
                *poly = poly.substitute(&vars_from(&self.counters));
            }
        }
        for subscript in alone.accesses.iter_mut().flat_map(|access| &mut access.subscripts) {
            *subscript = subscript.at(&self.counters);
        }
        alone
    }
}

/// The last instance of each writer, unless that of an earlier writer comes after it.
fn last_stores(region: &Region, writers: &[&Statement]) -> isl::Result<Vec<Statement>> {
    let lasts: Vec<_> = writers.iter().map(|writer| Last::of(region, writer)).try_collect()?;
    let mut stores = Vec::new();
    for (at, (writer, last)) in writers.iter().zip(&lasts).enumerate() {
        let mut is_seen = Set::new(0, &last.exists);
        for (earlier, theirs) in writers.iter().zip(&lasts).take(at) {
            let common = writer.loops.iter().zip(&earlier.loops).take_while(|(a, b)| a == b);
            let rows = common.map(|(&id, _)| region.loops[id].row()).collect_vec();
            let is_later = rows.iter().rev().fold(Cond::from(false), |within, row| {
                let ahead = row.at(&theirs.counters) - row.at(&last.counters);
                Cond::any([ahead.clone().at_least(1), ahead.equals(0).and(within)])
            });
            is_seen = is_seen.subtract(&Set::new(0, &theirs.exists.clone().and(is_later)));
        }
        if !is_seen.is_empty()? {
            stores.push(Statement { domain: is_seen.coalesce().to_cond()?, ..last.alone(writer) });
        }
    }
    Ok(stores)
}

/// Makes a scalar of a variable in memory that each iteration sets before it reads it, as a sum at
/// file scope is.
fn privatise(
    region: &mut Region,
    statements: &mut Vec<Statement>,
    array: ArrayId,
    users: &[usize],
) -> isl::Result<()> {
    let first = statements[users[0]].clone();
    let (depth, cell) = (first.depth(), first.target().clone());
    let starts = depth > 0
        && first.guard.is_always()
        && cell.array == array
        && first.reads().all(|read| read.array != array);
    let set = Set::new(depth, &first.domain);
    for user in users.iter().map(|&at| &statements[at]) {
        let runs = || Set::of(user).resized(depth);
        if !starts || !user.loops.starts_with(&first.loops) || !runs().is_subset(&set)? {
            return Ok(());
        }
    }
    let Action::Assign { value, .. } = first.action else { return Ok(()) };
    let Some(bytes) = cell.width.as_constant().map(|cells| cells * region.arrays[array].unit())
    else {
        return Ok(());
    };
    let name = unique(region.arrays[array].name.clone(), |name| {
        region.arrays.values().any(|other| other.name == name)
    });
    let kind = ArrayKind::Scalar { bytes: bytes as u32, live_out: false };
    let scalar = region.arrays.push(Array { name, rank: depth, kind });
    let private = |is_write, certain| Access {
        subscripts: (0..depth).map(Aff::var).collect(),
        certain,
        ..Access::scalar(scalar, is_write)
    };
    let accesses = statements.iter_mut().flat_map(|statement| &mut statement.accesses);
    for access in accesses.filter(|access| access.array == array) {
        *access = private(access.is_write, access.certain);
    }

    let mut nodes = PrimaryMap::new();
    let value = nodes.push(Node { operation: Operation::Read(0), ..first.nodes[value].clone() });
    let store = |source| Statement {
        guard: Guard::ALWAYS,
        action: Action::Assign { target: 1, value },
        nodes: nodes.clone(),
        accesses: vec![source, cell.clone()],
        reduction: None,
        fill: None,
        ..first.clone()
    };
    let (last, end) = (Last::of(region, &first)?, users[users.len() - 1]);
    // If the iteration ends by copying it to an array, its last value is found there.
    let copy = &statements[end];
    let is_only_writer = |target: &Access| {
        let accesses = statements.iter().flat_map(|statement| &statement.accesses);
        accesses.filter(|other| other.is_write && other.array == target.array).count() == 1
    };
    let is_kept = copy.copied().is_some_and(|source| source.array == scalar)
        && (&copy.loops, &copy.domain) == (&first.loops, &first.domain)
        && copy.target().certain
        && copy.guard.is_always()
        && region.arrays[copy.target().array].memory().is_some()
        && is_only_writer(copy.target());
    if is_kept {
        let kept = Access { is_write: false, ..copy.target().clone() };
        statements.push(last.alone(&store(kept)));
    } else {
        let is_last =
            last.counters.iter().enumerate().map(|(at, last)| Aff::var(at).equals(last.clone()));
        let domain = set.such_that(&Cond::all(is_last)).coalesce().to_cond()?;
        let inner = statements[end].loops.get(depth).copied();
        let is_within =
            |later: &&Statement| inner.is_some() && later.loops.get(depth).copied() == inner;
        let after = end + 1 + statements[end + 1..].iter().take_while(is_within).count();
        statements.insert(after, Statement { domain, ..store(private(false, true)) });
    }
    Ok(())
}
