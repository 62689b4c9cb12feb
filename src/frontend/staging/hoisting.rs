//! A stage for each invariant load, division or call that may trap.

use std::collections::HashSet;

use itertools::Itertools;

use super::cells::Cell;
use super::inspection::{self, Visit};
use super::order::{FirstRun, Point};
use crate::frontend::control::domains::Domains;
use crate::frontend::guard::assumptions::intervals;
use crate::frontend::ir::binding::{EarlyStore, Inspection, Slot, Stage, sources};
use crate::frontend::ir::objects::object_size;
use crate::frontend::memory::arrays::{Arrays, Use};
use crate::frontend::memory::lengths::Length;
use crate::frontend::memory::lookups;
use crate::frontend::refusal::{Attempt, Failure};
use crate::frontend::symbolic::{Evaluator, NeedKind};
use crate::isl::{self, Set};
use crate::llvm::Value;
use crate::model::{Aff, Assumption, Cond, ParamId, Poly, Premise};

/// Why an operation has no stage at this place in the order.
enum Obstruction {
    /// That it is safe depends on something that no earlier stage has read.
    Unknown,
    Analysis(isl::Error),
}

impl From<isl::Error> for Obstruction {
    fn from(error: isl::Error) -> Self {
        Obstruction::Analysis(error)
    }
}

type Staged<T> = Result<T, Obstruction>;

fn require(holds: bool) -> Staged<()> {
    holds.then_some(()).ok_or(Obstruction::Unknown)
}

/// Takes the operations in the order of the code, and comes back to those that had to wait.
pub fn arrange(
    evaluator: &mut Evaluator,
    domains: &Domains,
    arrays: &Arrays,
    cells: &[Cell],
) -> Attempt<()> {
    let hoisted = domains.needs.0.iter().filter(|need| matches!(need.kind, NeedKind::Hoisted));
    let mut waiting = Vec::new();
    for need in hoisted {
        let equals = evaluator.equals_given(need.culprit, &domains.needs).into_iter();
        waiting.extend(equals.filter_map(|equal| Some((Point::of(evaluator, equal)?, equal))));
    }
    waiting.sort_by_key(|&(point, _)| point);
    while let Some(&(_, first)) = waiting.first() {
        let staged = evaluator.binding.stages.len();
        for &(point, operation) in &waiting {
            if evaluator.binding.stages_for(operation).is_some() {
                continue;
            }
            match Hoist::stage(evaluator, domains, arrays, cells, point, operation) {
                Ok(stage) => evaluator.binding.stages.push(stage),
                Err(Obstruction::Unknown) => {}
                Err(Obstruction::Analysis(error)) => return Err(error.into()),
            }
        }
        if evaluator.binding.stages.len() == staged {
            return Err(Failure::Distrust(evaluator.binding.first_equal(first)));
        }
        waiting.retain(|&(_, operation)| evaluator.binding.stages_for(operation).is_none());
    }
    Ok(())
}

/// A stage in the making.
struct Hoist<'a, 'e> {
    evaluator: &'a mut Evaluator<'e>,
    domains: &'a Domains,
    operation: Value,
    first: FirstRun,
    /// The parameters that earlier stages have made known.
    known: HashSet<ParamId>,
    /// The parameters for which the original may not come to the operation.
    missed: Set,
    premises: Vec<Assumption>,
}

impl<'a, 'e> Hoist<'a, 'e> {
    fn stage(
        evaluator: &'a mut Evaluator<'e>,
        domains: &'a Domains,
        arrays: &Arrays,
        cells: &[Cell],
        point: Point,
        operation: Value,
    ) -> Staged<Stage> {
        let (binding, params) = (&evaluator.binding, &evaluator.params);
        require(domains.blocks.get(&point.block).is_some_and(|reach| reach.guard.is_always()))?;
        let length = arrays.lengths.iter().find(|length| length.value == operation);
        let inputs = length.map_or(operation.operands(), |length| vec![length.field.table]);
        require(inputs.into_iter().all(|input| binding.stages_for(input).is_some()))?;
        let known = params.keys().filter(|&id| binding.stages_for_param(params, id).is_some());
        let (known, first) = (known.collect(), FirstRun::at(evaluator, domains, point)?);
        let (missed, premises) = (first.when.complement(), Vec::new());
        let mut this = Hoist { evaluator, domains, operation, first, known, missed, premises };
        this.meet_early_needs()?;
        let field = length.map(|length| this.first_field(length)).transpose()?;
        let (lengths, inspection) = this.early_lengths(arrays)?;
        let stores = this.early_stores(arrays, cells, &lengths)?;
        // The test of a store to a row loads its pointer, and so would have to be among the visits.
        require(inspection.is_none() || stores.iter().all(|store| store.slot.is_none()))?;

        let sure = this.for_some_unknown(&this.missed)?.complement().coalesce();
        require(!sure.is_empty()?)?;
        let mut premises = vec![Assumption::Holds(Premise::NoFailure, sure.to_cond()?)];
        premises.append(&mut this.premises);
        Ok(Stage { operation, premises, stores, inspection, field })
    }

    fn knows(&self, params: impl IntoIterator<Item = ParamId>) -> bool {
        params.into_iter().all(|id| self.known.contains(&id))
    }

    /// The points that are in the set for some value of the parameters that are not known yet.
    fn for_some_unknown(&self, set: &Set) -> isl::Result<Set> {
        set.forget_params(|id| self.known.contains(&id))
    }

    /// The guard tests each assumption as soon as it can. Of one that it cannot test yet, this
    /// requires the part that concerns the instances before the operation.
    fn meet_early_needs(&mut self) -> Staged<()> {
        let domains = self.domains;
        for need in domains.needs.0.iter().filter(|need| need.block <= self.first.limit.block) {
            let (premise, cond, poly) = match &need.kind {
                // This only leaves out cases from the domains; unknown parameters keep all of them.
                NeedKind::Holds(Premise::Counted, _) => continue,
                NeedKind::Holds(premise, cond) => (premise, domains.lower_cond(cond), None),
                NeedKind::Within(premise, poly, low, high) => {
                    let poly = domains.lower(poly);
                    match poly.as_affine() {
                        Some(aff) => {
                            (premise, aff.clone().at_least(*low).and(aff.at_most(*high)), None)
                        }
                        None => (premise, Cond::TRUE, Some((poly, *low, *high))),
                    }
                }
                _ => continue,
            };
            let mut params = domains.blocks[&need.block].domain.parameters()?;
            params.extend(cond.expressions().into_iter().flat_map(Aff::params));
            params.extend(poly.iter().flat_map(|(poly, ..)| poly.params()));
            if self.knows(params) {
                continue;
            }
            let point = match premise {
                Premise::NoFailure => Point::end_of(need.block),
                _ => Point::within(self.evaluator, need.block, need.culprit),
            };
            let earlier = self.first.preceded_by(self.evaluator, domains, point)?;
            // The operation's own result is wanted only after it.
            let Some(earlier) = earlier.filter(|_| point != self.first.point) else { continue };
            if let Some((poly, low, high)) = poly {
                let terms = self.intervals(&poly, &earlier)?;
                self.premises.push(Assumption::Bounded {
                    premise: premise.clone(),
                    terms,
                    low,
                    high,
                });
            } else {
                self.missed = self.missed.union(&earlier.such_that(&cond.negated()).params());
            }
        }
        Ok(())
    }

    /// The one value in a set of one dimension, in known parameters.
    fn only(&self, values: &Set) -> Staged<Option<Aff>> {
        let values = self.for_some_unknown(values)?;
        let is_one = values.split(0).is_single_valued()?;
        Ok(is_one.then(|| values.bounds(&Aff::var(0))).transpose()?.map(|[only, _]| only))
    }

    /// Where the first instance of the operation finds its length.
    fn first_field(&self, length: &Length) -> Staged<Slot> {
        let rows = self.first.point.rows(self.evaluator, self.domains);
        let first = self.domains.blocks[&length.block].domain.image(&rows).lexmin();
        let offset = |offset: &Aff| {
            self.only(&first.image(&[offset.at(&rows)]))?.ok_or(Obstruction::Unknown)
        };
        let offsets = length.offsets.iter().map(offset).try_collect()?;
        Ok(Slot { table: length.field.table, offsets })
    }

    /// The lengths of rows that the ideal run reads before the operation, as cells, and an inspection
    /// of those that no stage has read.
    fn early_lengths(&mut self, arrays: &Arrays) -> Staged<(Vec<Cell>, Option<Inspection>)> {
        let (mut cells, mut visits) = (Vec::new(), Vec::new());
        for length in arrays.lengths.iter().filter(|length| length.value != self.operation) {
            let point = Point::within(self.evaluator, length.block, length.value);
            let Some(earlier) = self.first.preceded_by(self.evaluator, self.domains, point)? else {
                continue;
            };
            let binding = &self.evaluator.binding;
            let stage =
                &binding.stages[binding.stages_for(length.value).ok_or(Obstruction::Unknown)? - 1];
            let staged =
                stage.field.iter().flat_map(|field| field.offsets.iter().zip(&length.offsets));
            let is_staged =
                Cond::all(staged.map(|(ours, theirs)| ours.clone().equals(theirs.clone())));
            let only = match &length.offsets[..] {
                [offset] => self.only(&earlier.image(std::slice::from_ref(offset)))?,
                _ => None,
            };
            cells.extend(length.field.loads.iter().map(|&(load, bytes)| {
                let place =
                    only.clone().map(|offset| (length.field.table, (offset + bytes).into()));
                Cell::new(vec![load], place)
            }));
            if earlier.meets(&is_staged.negated())? {
                visits.push(Visit::of_length(self.evaluator, length, earlier));
            }
        }
        if visits.is_empty() {
            return Ok((cells, None));
        }
        let inspection = inspection::arrange(self.evaluator, self.domains, visits)?;
        require(self.knows(inspection.params()))?;
        Ok((cells, Some(inspection)))
    }

    /// Bounds on a polynomial over these instances, in known parameters.
    fn intervals(&self, poly: &Poly, instances: &Set) -> Staged<Vec<(Poly, [Aff; 2])>> {
        let instances = self.for_some_unknown(instances)?;
        require(self.knows(poly.params()) && instances.is_bounded()?)?;
        Ok(intervals(poly, &instances)?)
    }

    /// The invariant values that these parameters come from.
    fn sources(&self, params: impl IntoIterator<Item = ParamId>) -> Vec<Value> {
        let Evaluator { binding, params: all, .. } = &*self.evaluator;
        params.into_iter().flat_map(|id| sources(all, id)).map(|id| binding.values[id]).collect()
    }

    /// The values that decide the operation's operands, and whether the original comes to it.
    fn deciders(&self) -> isl::Result<HashSet<Value>> {
        let (cfg, own) = (self.evaluator.cfg, self.first.point.block);
        let decides = |&&block: &&usize| {
            let is_around = cfg.loop_of[block].is_none_or(|id| cfg.loops[id].blocks.contains(&own));
            let may_fail = cfg.successors[block].iter().any(|&to| cfg.doomed[to]);
            Point::end_of(block) < self.first.limit
                && !cfg.dominates(own, block)
                && (is_around || may_fail)
        };
        let branches = self.evaluator.span.blocks.iter().filter(decides);
        let tests = branches.filter_map(|&block| cfg.blocks[block].terminator().branch_condition());
        let inputs = tests.chain(self.operation.operands());
        let inputs = inputs.chain(self.sources(self.first.when.parameters()?));
        Ok(self.evaluator.binding.behind(inputs.collect()))
    }

    /// Whether the store's address comes from the operation, or from one that equals it. Then the
    /// original has performed that by the time of the store.
    fn follows(&self, store: &Use) -> bool {
        let mut inputs = self.sources(store.bytes.iter().flat_map(|(offset, _)| offset.params()));
        inputs.push(store.base.pointer);
        let binding = &self.evaluator.binding;
        binding.behind(inputs).contains(&binding.first_equal(self.operation))
    }

    fn is_read_early(&self, cell: &Cell) -> bool {
        let mut points = cell.loads.iter().filter_map(|&load| Point::of(self.evaluator, load));
        points.any(|point| point < self.first.limit)
    }

    /// The stores that run before the operation and must be tested, with the cells to spare.
    fn early_stores(
        &mut self,
        arrays: &Arrays,
        cells: &[Cell],
        lengths: &[Cell],
    ) -> Staged<Vec<EarlyStore>> {
        let (mut deciders, own) =
            (self.deciders()?, self.evaluator.binding.first_equal(self.operation));
        // Whatever decides which lengths are read decides what an inspection may visit.
        if !lengths.is_empty() {
            let is_early = |cell: &&Cell| self.is_read_early(cell);
            deciders.extend(cells.iter().filter(is_early).chain(lengths).map(|cell| cell.loads[0]));
        }
        let cells = cells.iter().filter(|cell| cell.loads[0] != own).chain(lengths);
        let deciding = cells.clone().filter(|cell| deciders.contains(&cell.loads[0])).collect_vec();
        let is_exposed = |store: &Use| deciding.iter().any(|cell| cell.is_exposed_to(store));
        if !arrays.stores().any(is_exposed) {
            return Ok(Vec::new());
        }
        let mut early = Vec::new();
        for store in arrays.stores().filter(|store| !self.follows(store)) {
            let point = Point::within(self.evaluator, store.block, store.site.0);
            let instances = self.first.preceded_by(self.evaluator, self.domains, point)?;
            early.extend(instances.map(|instances| (store, point, instances)));
        }
        if !early.iter().any(|(store, ..)| is_exposed(store)) {
            return Ok(Vec::new());
        }

        // Where the stores go depends on cells too, so they must spare all that are read so far.
        let mut watched = Vec::new();
        for cell in cells {
            let is_placed = cell.place.as_ref().is_some_and(|(base, offset)| {
                self.evaluator.binding.stages_for(*base).is_some() && self.knows(offset.params())
            });
            if is_placed {
                watched.push(cell.clone());
            } else if deciders.contains(&cell.loads[0])
                || (cell.place.is_none() && self.is_read_early(cell))
            {
                require(!early.iter().any(|(store, ..)| cell.is_exposed_to(store)))?;
            }
        }
        let row_loads = early.iter().filter_map(|(store, ..)| Some(store.base.row.as_ref()?.load));
        let row_loads = Cell::new(row_loads.collect(), None);
        early.retain(|(store, ..)| {
            watched.iter().chain([&row_loads]).any(|cell| cell.is_exposed_to(store))
        });
        // Testing a store to a row loads the row's pointer, so the other tests come first.
        early.sort_by_key(|(store, point, _)| (store.base.row.is_some(), *point));

        let mut tested = Vec::new();
        for (at, (store, point, instances)) in early.iter().enumerate() {
            let mut footprint = self.footprint(store, instances)?;
            if let Some(row) = &store.base.row {
                require(row.outer.is_none())?;
                let first = FirstRun::at(self.evaluator, self.domains, *point)?;
                for (_, later, _) in &early[at + 1..] {
                    require(first.preceded_by(self.evaluator, self.domains, *later)?.is_none())?;
                }
                let slot = self.slot(row.load, &row.offset, instances)?;
                let place = Some((store.base.pointer, Poly::from(slot.clone())));
                watched.push(Cell::new(vec![row.load], place));
                footprint.slot = Some(slot);
            }
            tested.push(footprint);
        }
        for (footprint, (store, ..)) in tested.iter_mut().zip(&early) {
            let exposed = watched.iter().filter(|cell| cell.is_exposed_to(store));
            footprint.spares = exposed.filter_map(|cell| cell.extent(self.evaluator)).collect();
        }
        Ok(tested)
    }

    /// The bytes that these instances of a store may write.
    fn footprint(&mut self, store: &Use, instances: &Set) -> Staged<EarlyStore> {
        let base = store.base.pointer;
        require(self.evaluator.binding.stages_for(base).is_some())?;
        let whole = object_size(base, self.evaluator.module);
        let (offset, length) = match (&store.bytes, whole) {
            (Some(bytes), _) => bytes.clone(),
            (None, Some(size)) => (Poly::default(), size.into()),
            (None, None) => {
                require(store.site.0.intrinsic().is_none())?;
                let reach = lookups::reach(self.evaluator, self.domains, store.site.0);
                let (start, length) = reach.ok_or(Obstruction::Unknown)?;
                (start.into(), length.into())
            }
        };
        let mut offsets = self.intervals(&offset, instances)?;
        for (factor, [_, longest]) in self.intervals(&length.into(), instances)? {
            offsets.push((factor, [0.into(), longest]));
        }
        Ok(EarlyStore { base, slot: None, offsets, spares: Vec::new() })
    }

    /// The one place in its table from which these instances take their row, which the original
    /// must be sure to load. More rows would take a loop, which comes only after all other tests.
    fn slot(&mut self, load: Value, offset: &Poly, instances: &Set) -> Staged<Aff> {
        let reach = self.evaluator.inside(load).and_then(|block| self.domains.blocks.get(&block));
        require(reach.is_some_and(|reach| reach.guard.is_always()))?;
        let offset =
            self.evaluator.affine(&self.domains.lower(offset)).ok_or(Obstruction::Unknown)?;
        self.missed = self.missed.union(&instances.params().complement());
        self.only(&instances.image(&[offset]))?.ok_or(Obstruction::Unknown)
    }
}
