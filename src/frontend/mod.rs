//! From a function's IR to regions of plain data, or to the reasons why not.

mod annotate;
mod control;
mod diagnosis;
mod guard;
mod ir;
pub mod limits;
mod memory;
mod parts;
mod prepare;
mod refusal;
mod staging;
mod statements;
mod symbolic;
mod triage;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

pub use diagnosis::pointers::{Pointer, unrestricted};
pub use diagnosis::wording::Wording;
pub use ir::binding::{Binding, Claim, EarlyStore, Inspection, Probe, Slot, Stage};
pub use ir::cfg::Cfg;
pub use ir::operations::ComplexPart;
use itertools::Itertools;
pub use parts::Divider;
pub use prepare::helpers::is_stencil;
pub use prepare::normalise::Normaliser;
pub use prepare::rotation::restore as restore_rotations;
pub use refusal::{Obstacle, Refusal, Unfit};
pub use triage::{Interest, calls_import_in_loop, dismiss};

use self::guard::assumptions;
use self::ir::span::Span;
use self::memory::{arrays, blocks, gaps, overlap};
use self::prepare::fortran::assignments;
use self::prepare::openmp;
use self::refusal::{Attempt, Failure};
use self::statements::{calls, cells, demand, results, strides, variables, writer};
use crate::isl;
use crate::llvm::{Function, Module, Value};
use crate::model::{Aff, Atom, Location, LoopLabel, Region, Statement, StmtLabel, unique};

/// A region, tied to the IR that it describes.
pub struct Recovered {
    pub region: Region,
    pub binding: Binding,
}

/// A loop that is in no region. Loops inside it may be.
#[derive(Clone, Debug)]
pub struct Declined {
    pub name: LoopLabel,
    pub location: Option<Location>,
    /// The number of levels in the nest that it starts.
    pub levels: usize,
    pub refusal: Refusal,
}

/// The loops of one function.
#[derive(Default)]
pub struct Survey {
    /// In the order of execution.
    pub regions: Vec<Recovered>,
    pub declined: Vec<Declined>,
}

/// Whether a function has any loop.
pub fn has_loops(function: Function) -> bool {
    let mut seen = HashSet::new();
    let jumps_back = function.blocks().into_iter().any(|block| {
        seen.insert(block);
        block.successors().iter().any(|to| seen.contains(to))
    });
    jumps_back && Cfg::new(function).map_or(true, |cfg| !cfg.loops.is_empty())
}

/// Declines every outermost loop of a function for one reason.
pub fn decline_all(function: Function, obstacle: Obstacle) -> Survey {
    let refusal = Refusal { obstacle, location: None };
    let declined = match Cfg::new(function) {
        Ok(cfg) => {
            outermost(&cfg).into_iter().map(|id| declined(&cfg, id, refusal.clone())).collect()
        }
        Err(_) => {
            let location = function.instructions().into_iter().find_map(Value::location);
            vec![Declined { name: LoopLabel::of_source(0), location, levels: 2, refusal }]
        }
    };
    Survey { regions: Vec::new(), declined }
}

/// Finds the largest regions of a function that [`Normaliser`] prepared.
pub fn survey(module: &Module, function: Function) -> Survey {
    let cfg = match Cfg::new(function) {
        Ok(cfg) => cfg,
        Err(obstacle) => return decline_all(function, obstacle),
    };
    let (sealed, flags, survey) = Default::default();
    let mut search = Search { module, cfg: &cfg, sealed, flags, nests: 0, survey };
    search.siblings(&outermost(&cfg));
    let statements = search
        .survey
        .regions
        .iter_mut()
        .flat_map(|recovered| recovered.region.statements.values_mut());
    statements.zip(0..).for_each(|(statement, index)| statement.name = StmtLabel::of_source(index));
    let mut taken = HashSet::new();
    let arrays =
        search.survey.regions.iter_mut().flat_map(|recovered| recovered.region.arrays.values_mut());
    for scalar in arrays.filter(|array| array.is_scalar()) {
        scalar.name = unique(scalar.name.clone(), |name| taken.contains(name));
        taken.insert(scalar.name.clone());
    }
    search.survey
}

fn outermost(cfg: &Cfg) -> Vec<usize> {
    (0..cfg.loops.len()).filter(|&id| cfg.loops[id].parent.is_none()).collect()
}

fn declined(cfg: &Cfg, id: usize, refusal: Refusal) -> Declined {
    Declined {
        name: LoopLabel::of_source(id),
        location: cfg.location(id),
        levels: cfg.height(id),
        refusal,
    }
}

struct Search<'a> {
    module: &'a Module,
    cfg: &'a Cfg,
    /// The blocks of the regions found so far.
    sealed: HashSet<usize>,
    /// For each loop that data was found to end, its flag, if it may be open.
    flags: RefCell<HashMap<usize, Option<Value>>>,
    nests: usize,
    survey: Survey,
}

impl Search<'_> {
    /// Takes runs of sibling loops, each as long as it can be.
    fn siblings(&mut self, mut nests: &[usize]) {
        while let Some(&first) = nests.first() {
            if assignments::is_prelude(self.cfg, first) {
                nests = &nests[1..];
                continue;
            }
            if openmp::is_dispatch(self.cfg, first) {
                self.siblings(&self.cfg.loops[first].children);
                nests = &nests[1..];
                continue;
            }
            let screened = |count: &usize| self.span(&nests[..*count]).is_ok();
            let longest = (2..=nests.len().min(limits::SIBLINGS)).rfind(screened).unwrap_or(1);
            // A long run is usually whole; if it is not, its first nest is the likeliest cause.
            let alone = || self.recover(&nests[..1]);
            let found = match self.recover(&nests[..longest]) {
                Ok(whole) => Ok((longest, whole)),
                Err(refusal) if longest == 1 => Err(refusal),
                Err(_) => alone().map(|alone| {
                    let longer = (2..longest)
                        .map_while(|count| Some((count, self.recover(&nests[..count]).ok()?)));
                    longer.last().unwrap_or((1, alone))
                }),
            };
            match found {
                Ok((count, recovered)) => {
                    self.sealed.extend(
                        recovered.binding.blocks.iter().filter_map(|&block| self.cfg.index(block)),
                    );
                    self.survey.regions.push(recovered);
                    self.nests += count;
                    nests = &nests[count..];
                }
                Err(refusal) => {
                    let exhausted = limits::NESTS.check(self.nests + 1).is_err();
                    let refusal = diagnosis::blame::earlier_passes(self.cfg, first, refusal);
                    self.survey.declined.push(declined(self.cfg, first, refusal));
                    if !exhausted {
                        self.siblings(&self.cfg.loops[first].children);
                    }
                    nests = &nests[1..];
                }
            }
        }
    }

    fn span(&self, nests: &[usize]) -> Attempt<Span> {
        limits::NESTS.check(self.nests + nests.len())?;
        nests.iter().try_for_each(|&id| limits::DEPTH.check(self.cfg.height(id)))?;
        let span = Span::around(self.cfg, nests)?;
        span.screen(self.cfg, self.module)?;
        Ok(span)
    }

    fn recover(&self, nests: &[usize]) -> Result<Recovered, Refusal> {
        /// Each retry reads one more value as plain data.
        const RETRIES: usize = 12;
        isl::budget(limits::OPERATIONS);
        let (mut distrusted, mut open) = (HashSet::new(), control::open::Flags::new());
        loop {
            match self.span(nests).and_then(|span| self.attempt(&span, &distrusted, &open)) {
                Ok(recovered) => return Ok(recovered),
                Err(Failure::Refused(refusal)) => return Err(refusal),
                Err(Failure::EndedByData(id, branch)) => {
                    let flag = (!nests.contains(&id)).then(|| self.flag(id)).flatten();
                    let refusal =
                        Refusal { obstacle: Obstacle::Bound, location: branch.location() };
                    open.insert(id, flag.ok_or(refusal)?);
                }
                Err(Failure::Distrust(value)) => {
                    if !distrusted.insert(value) || distrusted.len() > RETRIES {
                        return Err(Refusal {
                            obstacle: Obstacle::Bound,
                            location: value.location(),
                        });
                    }
                }
            }
        }
    }

    /// The flag of a loop that data ends, unless it or the loops in it do better on their own. A row
    /// of a sparse matrix does: its bounds are fixed once it starts, and so are parameters.
    fn flag(&self, id: usize) -> Option<Value> {
        if let Some(&known) = self.flags.borrow().get(&id) {
            return known;
        }
        let (module, cfg) = (self.module, self.cfg);
        let stays_apart = control::open::holds_sweeps(module, cfg, id)
            || (control::open::touches_memory(module, cfg, id) && self.recover(&[id]).is_ok());
        let flag = (!stays_apart).then(|| control::open::add_flag(module, cfg, id)).flatten();
        self.flags.borrow_mut().insert(id, flag);
        flag
    }

    fn attempt(
        &self,
        span: &Span,
        distrusted: &HashSet<Value>,
        open: &control::open::Flags,
    ) -> Attempt<Recovered> {
        let evaluator =
            &mut symbolic::Evaluator::new(self.module, self.cfg, span, &self.sealed, distrusted);
        let mut domains = control::domains::Domains::new(evaluator, open)?;
        let (demand, uses) = demand::Demand::new(evaluator, &mut domains)?;
        limits::PARAMETERS.check(evaluator.params.len())?;
        let mut assumptions = assumptions::Assumptions::default();
        assumptions.discharge(evaluator, &domains)?;
        let arrays = arrays::Arrays::new(evaluator, &domains, &mut assumptions, uses)?;
        let variables = variables::coalesce(self.cfg, span, &demand);
        let results = results::Results::new(self.cfg, &domains, &demand, &arrays, variables)?;

        let mut region = Region {
            loops: domains.loops.clone(),
            arrays: arrays.arrays.clone(),
            ..Region::default()
        };
        let (domains, demand, arrays, results, scalars) =
            (&domains, &demand, &arrays, &results, Default::default());
        writer::Writer {
            evaluator,
            domains,
            demand,
            arrays,
            results,
            region: &mut region,
            scalars,
        }
        .write()?;
        cells::confirm_reloads(evaluator, &domains.needs, &region)?;
        assumptions.bound_skipped_loops(evaluator, &region)?;
        gaps::assume_signs(&mut region, &mut assumptions)?;
        blocks::split(&mut region)?;
        overlap::separate(evaluator, domains, arrays, &region, &mut assumptions)?;
        cells::store_once(&mut region, &evaluator.binding)?;
        calls::hoist(&mut region)?;
        calls::privatise_errno(&mut region);
        strides::find(evaluator, &mut region);
        annotate::spared::record(evaluator, domains, arrays, &mut region);

        region.assumptions = assumptions.finish(evaluator, |atom| is_structural(&region, atom));
        staging::arrange(evaluator, domains, arrays)?;
        region.params = evaluator.params.clone();
        // Such a test would be of all the memory that the loop might ever reach, and would fail.
        if let Some(bound) = region.unbounded()
            && region.assumptions.iter().any(|test| test.mentions(bound))
        {
            return Err(Obstacle::Bound.into());
        }
        let binding = std::mem::replace(&mut evaluator.binding, Binding::new(self.cfg, span));
        Ok(Recovered { region, binding })
    }
}

/// Whether a parameter appears in a bound, a subscript, a size, or a choice of data.
fn is_structural(region: &Region, param: &Atom) -> bool {
    let sizes =
        region.arrays.values().filter_map(|array| array.memory()).flat_map(|memory| &memory.sizes);
    let parts = region.statements.values().flat_map(|statement| {
        let cells = statement
            .accesses
            .iter()
            .flat_map(|access| access.subscripts.iter().chain([&access.width]));
        cells.chain(statement.domain.expressions()).chain(statement.guard.bounds()).collect_vec()
    });
    let mentions = |aff: &Aff| aff.mentions(&mut |atom| atom == param);
    let mut data = region.statements.values().flat_map(Statement::exact_parts);
    parts.chain(sizes).any(mentions) || data.any(|aff| mentions(&aff))
}
