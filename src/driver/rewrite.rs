//! Puts a function's new loops in place, all or nothing.

use super::{Failure, Options, Study, Verdict};
use crate::backend::{self, Probes, Unwritten};
use crate::contracts;
use crate::frontend::{self, Binding, Recovered};
use crate::llvm::{Function, Module};
use crate::lower::Program;

/// Shares the arithmetic of addresses, which is most of what is written, promotes the new scalars to
/// registers, and removes tests that always pass with their fallbacks.
const TIDY: &str = "early-cse,simplifycfg,sroa,instsimplify,simplifycfg,adce";

/// Rewrites the functions of one module.
pub struct Rewriter<'a> {
    module: &'a Module,
    options: &'a Options,
    /// The regions so far that had a plan, for `--bisect-limit`.
    planned: i64,
}

impl<'a> Rewriter<'a> {
    pub fn new(module: &'a Module, options: &'a Options) -> Self {
        Self { module, options, planned: 0 }
    }

    /// Withdraws the plans whose buffers would take the function's frame past its limit.
    pub fn keep_within_frame(&self, function: Function, study: &mut Study) {
        let Some(room) = contracts::frame_room(self.module, function) else { return };
        for decision in &mut study.decisions {
            let Some(bytes) = decision.programs().into_iter().map(backend::stack_bytes).max()
            else {
                continue;
            };
            if bytes > room.into() {
                decision.verdict = Verdict::Failed(Failure::Frame { bytes, room });
            }
        }
    }

    /// Writes the plans of `study` into `copy`, which replaces `function` if any plan is left.
    pub fn replace(
        &mut self,
        function: Function,
        copy: Function,
        regions: &[Recovered],
        study: &mut Study,
    ) {
        self.bisect(study);
        if !study.changes() {
            return;
        }
        write_c(self.module, [function, copy], regions, self.options, study);
        let (probes, mut created) =
            (Probes { check: self.options.check, stats: self.options.stats }, Vec::new());
        // Last to first, since a region's guard may use the results of those before it.
        let written = planned(study, regions).iter().rev().try_for_each(|(programs, binding)| {
            backend::emit(self.module, programs, binding, function, probes, &mut created)
        });
        let parts = || created.iter().chain([&copy]);
        let valid = written.and_then(|()| {
            frontend::restore_rotations(self.module, copy);
            parts().try_for_each(|&part| backend::complex::expand(self.module, part))?;
            parts().all(|part| part.is_valid()).then_some(()).ok_or(Unwritten("invalid IR"))
        });
        if let Err(fault) = valid {
            Function::erase_all(created);
            let changed = study.decisions.iter_mut().filter(|decision| decision.changes());
            changed.for_each(|decision| decision.verdict = Verdict::Failed(fault.clone().into()));
            return;
        }
        let is_new = |part: &&Function| !backend::is_untouched(**part);
        parts()
            .filter(is_new)
            .for_each(|part| part.run_passes(TIDY).expect("the pipeline is a constant"));
        function.adopt(copy);
    }

    /// Numbers the plans and names each, as opt does its passes. Those past the limit are withdrawn.
    fn bisect(&mut self, study: &mut Study) {
        let Some(limit) = self.options.bisect_limit else { return };
        for decision in study.decisions.iter_mut().filter(|decision| decision.changes()) {
            self.planned += 1;
            let runs = limit < 0 || self.planned <= limit;
            let first = decision.region.loops.values().next();
            let place = first.and_then(|source| source.location.as_ref());
            eprintln!(
                "BISECT: {}running lxform ({}) on {} in {}{}",
                if runs { "" } else { "NOT " },
                self.planned,
                first.map_or("a region".into(), |source| source.name.to_string()),
                study.function,
                place.map(|at| format!(" ({}:{})", at.file, at.line)).unwrap_or_default(),
            );
            if !runs {
                decision.verdict = Verdict::Failed(Failure::Bisected(limit));
            }
        }
    }
}

/// Gives `study` its listing, if the options ask for one. The copy must be as the regions describe it.
pub fn write_c(
    module: &Module,
    both: [Function; 2],
    regions: &[Recovered],
    options: &Options,
    study: &mut Study,
) {
    if options.writes_c && study.changes() {
        let programs = planned(study, regions);
        study.listing =
            Some(backend::c::function(module, both, &programs, options.source.as_deref()));
    }
}

/// The versions of each region that changes.
fn planned<'a>(study: &'a Study, regions: &'a [Recovered]) -> Vec<(Vec<&'a Program>, &'a Binding)> {
    let changed = study.decisions.iter().zip(regions).filter(|(decision, _)| decision.changes());
    changed.map(|(decision, recovered)| (decision.programs(), &recovered.binding)).collect()
}
