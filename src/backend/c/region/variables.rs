//! Plain variables for the buffers whose subscripts are constants: as few as the order needs.

use std::collections::HashMap;

use itertools::Itertools;

use super::Loops;
use super::buffers::Home;
use crate::backend::c::expr::{Expr, Ty};
use crate::backend::c::syntax::Stmt;
use crate::lower::{BufferId, Code, Place, Program, Run, Store};
use crate::model::{Aff, ArrayKind, Cond};

/// A buffer whose subscripts are all constants.
pub struct Fixed {
    pub id: BufferId,
    pub element: Ty,
    pub cells: Vec<Vec<Aff>>,
}

/// Variables that the cells of some buffers share, where they are not alive together.
pub struct Pool {
    buffers: Vec<BufferId>,
    pub variables: Vec<Expr>,
    /// The turns that are yet to start in this stretch of code, the next one last.
    turns: Vec<Turn>,
    current: HashMap<Place, usize>,
}

/// From this position in straight code on, a cell is in the variable with this number.
struct Turn {
    from: usize,
    cell: Place,
    variable: usize,
}

/// A cell from a write to the last use of that value, by their positions in straight code.
struct Life<'a> {
    cell: &'a Place,
    mask: &'a Cond,
    span: [usize; 2],
}

impl Pool {
    /// Where a cell is at this place in the code.
    pub fn variable(&self, cell: &Place) -> Option<&Expr> {
        self.variables.get(*self.current.get(cell)?)
    }
}

/// The stretches of code without a loop or a branch.
fn straight(code: &[Code]) -> Vec<Vec<&Run>> {
    let inner = code.iter().flat_map(|part| match part {
        Code::For(repeated) => straight(&repeated.body),
        Code::If { yes, no, .. } => [straight(yes), straight(no)].concat(),
        Code::Run(_) | Code::Block { .. } => Vec::new(),
    });
    let own = code
        .split(|part| part.as_run().is_none())
        .map(|runs| runs.iter().filter_map(Code::as_run).collect());
    own.chain(inner).collect()
}

/// Numbers the values of some buffers in straight code, so that those alive together differ. That fails
/// if a value may come from elsewhere.
fn take_turns(program: &Program, runs: &[&Run], buffers: &[BufferId]) -> Option<Vec<Turn>> {
    let (mut lives, mut latest) = (Vec::<Life>::new(), HashMap::<&Place, usize>::new());
    let is_ours = |place: &Place| matches!(place.store, Store::Buffer(id) if buffers.contains(&id));
    let implies = |strong: &Cond, weak: &Cond| {
        weak.conjuncts().iter().all(|part| strong.conjuncts().contains(part))
    };
    for (at, run) in runs.iter().enumerate() {
        let statement = program.statement(run);
        let accesses =
            run.places.iter().zip(&statement.accesses).filter(|(place, _)| is_ours(place));
        for (cell, access) in accesses.sorted_by_key(|(_, access)| access.is_write) {
            let sets = access.is_write && statement.guard.is_always();
            match latest.get(cell).map(|&life| &mut lives[life]) {
                Some(life) if !(sets && life.span[1] < at && implies(life.mask, &run.mask)) => {
                    life.span[1] = implies(&run.mask, life.mask).then_some(at)?;
                }
                _ if sets => {
                    latest.insert(cell, lives.len());
                    lives.push(Life { cell, mask: &run.mask, span: [at; 2] });
                }
                _ => return None,
            }
        }
    }
    let mut busy_until = Vec::new();
    let turn = |Life { cell, span: [first, last], .. }| {
        let free = busy_until.iter().position(|&end| end < first).unwrap_or(busy_until.len());
        busy_until.resize(busy_until.len().max(free + 1), 0);
        busy_until[free] = last;
        Turn { from: first, cell: cell.clone(), variable: free }
    };
    Some(lives.into_iter().map(turn).collect())
}

impl Loops<'_, '_> {
    /// The buffers of one scalar share a pool, unless their values outlive a stretch of straight code.
    pub(super) fn give_variables(&mut self, buffers: Vec<Fixed>) {
        let (program, stretches) = (self.program, straight(&self.program.code));
        let scalar = |id: BufferId| program.scalars.iter().find(|own| own.1 == id).map(|own| own.0);
        let needed = |buffers: &[BufferId]| {
            let each = stretches.iter().map(|runs| take_turns(program, runs, buffers));
            let turns = each.collect::<Option<Vec<_>>>()?.into_iter().flatten();
            turns.map(|turn| turn.variable + 1).max()
        };
        let is_brief = |buffer: &Fixed| {
            let kind = scalar(buffer.id).map(|id| &program.region.arrays[id].kind);
            !matches!(kind, Some(ArrayKind::Scalar { live_out: true, .. }))
                && needed(&[buffer.id]).is_some()
        };
        let (brief, lasting): (Vec<_>, Vec<_>) = buffers.into_iter().partition(is_brief);
        for Fixed { id, element, cells } in lasting {
            let variables = self.declare(&program.buffers[id].name, &element, cells.len());
            self.homes.insert(id, Home::Variables(cells.into_iter().zip(variables).collect()));
        }
        let are_alike = |a: &Fixed, b: &Fixed| {
            scalar(a.id).is_some() && scalar(a.id) == scalar(b.id) && a.element == b.element
        };
        for group in brief.chunk_by(are_alike) {
            let buffers = group.iter().map(|buffer| buffer.id).collect_vec();
            let count = needed(&buffers).unwrap_or(0);
            let variables =
                self.declare(&program.buffers[buffers[0]].name, &group[0].element, count);
            self.homes.extend(buffers.iter().map(|&id| (id, Home::Pool(self.pools.len()))));
            self.pools.push(Pool {
                buffers,
                variables,
                turns: Vec::new(),
                current: HashMap::new(),
            });
        }
    }

    fn declare(&mut self, stem: &str, element: &Ty, count: usize) -> Vec<Expr> {
        let name = |at| if count == 1 { stem.into() } else { format!("{stem}{at}") };
        let all = (0..count).map(|at| Expr::atom(self.local_name(&name(at)), element.clone()));
        let all = all.collect_vec();
        let zero = if matches!(element, Ty::Named(_)) { "{0}" } else { "0" };
        let comma = if element.is_pointer() { ", *" } else { ", " };
        let list = all.iter().map(|variable| format!("{variable} = {zero}")).join(comma);
        self.declarations.push(Stmt::Line(format!("{};", element.declare(&list))));
        all
    }

    /// Plans the turns for a stretch of straight code.
    pub(super) fn enter_straight(&mut self, runs: &[&Run]) {
        for pool in &mut self.pools {
            pool.turns = take_turns(self.program, runs, &pool.buffers).unwrap_or_default();
            pool.turns.reverse();
        }
    }

    /// Moves on to this position in the stretch.
    pub(super) fn pass_variables(&mut self, position: usize) {
        for pool in &mut self.pools {
            while let Some(turn) = pool.turns.pop_if(|turn| turn.from == position) {
                pool.current.insert(turn.cell, turn.variable);
            }
        }
    }
}
