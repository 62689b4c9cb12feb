//! A function's decisions as remarks, under opt's names where opt has them.

use itertools::Itertools;

use super::{Decision, Options, Study, Verdict};
use crate::frontend::Wording;
use crate::model::{Location, LoopId};
use crate::remark::Remark;
use crate::remark::RemarkKind::{self, Analysis, Missed, Passed};
use crate::schedule::{Illegal, Legal, LoopKind, Schedule, Step};
use crate::search::{Mechanism, Note, Outcome};

const INTERCHANGE: &str = "loop-interchange";
const PARALLEL: &str = "loop-parallelize";

struct Remarks<'a> {
    function: &'a str,
    wording: &'a Wording,
    list: Vec<Remark>,
}

pub fn of(study: &Study, options: &Options) -> Vec<Remark> {
    let mut remarks =
        Remarks { function: &study.function, wording: &study.wording, list: Vec::new() };
    let asked = [
        (options.interchange || options.auto, INTERCHANGE, 2),
        (options.tile.is_some(), "loop-tile", 2),
        (options.distribute, "loop-distribute", 1),
        (options.fuse, "loop-fusion", 1),
        (options.auto || options.tune || options.parallel, "lxform", 1),
    ];
    let pass_for = |levels| asked.iter().find(|pass| pass.0 && levels >= pass.2).map(|pass| pass.1);
    for nest in &study.declined {
        if let Some(pass) = pass_for(nest.levels) {
            let is_call = nest.refusal.obstacle.is_call();
            let place = nest.refusal.location.clone().filter(|_| is_call).or(nest.location.clone());
            let line = match (&nest.refusal.location, &nest.location) {
                (Some(culprit), Some(own)) if own.file != culprit.file => {
                    format!(" ({}:{})", culprit.file, culprit.line)
                }
                (Some(culprit), _) => format!(" (line {})", culprit.line),
                (None, _) => String::new(),
            };
            let obstacle = &nest.refusal.obstacle;
            let message = format!("{}{}{line}: {obstacle}.", Remark::DECLINED, nest.name);
            remarks.add(Missed, pass, obstacle.remark_name(), place.clone(), message);
            remarks.extent(place.clone(), nest.location.iter());
            for (_, advice) in study.advice.iter().filter(|(name, _)| *name == nest.name) {
                remarks.add(Missed, pass, Remark::ADVICE, place.clone(), advice.clone());
            }
        }
    }
    for decision in &study.decisions {
        let starts = decision.region.loops.values().filter(|source| source.depth == 0);
        let place = starts.clone().next().and_then(|first| first.location.clone());
        remarks.decision(decision, pass_for(usize::MAX).unwrap_or("lxform"));
        if options.auto && matches!(decision.verdict, Verdict::Kept) {
            let message = format!("{}{}.", Remark::KEPT, Remark::NO_GAIN);
            remarks.add(Analysis, "lxform", "Kept", place.clone(), message);
        }
        remarks.extent(place, starts.filter_map(|source| source.location.as_ref()));
    }
    remarks.list.sort_by_key(|remark| remark.location.as_ref().map(|location| location.line));
    remarks.list
}

impl Remarks<'_> {
    fn add(
        &mut self,
        kind: RemarkKind,
        pass: &'static str,
        name: &'static str,
        location: Option<Location>,
        message: String,
    ) {
        // A schedule must replay as it is printed.
        let message = if name == "Schedule" || name == Remark::EXTENT {
            message
        } else {
            self.wording.respell(&message)
        };
        let remark = Remark { kind, pass, name, function: self.function.into(), location, message };
        if remark.location.is_none() || !self.list.contains(&remark) {
            self.list.push(remark);
        }
    }

    /// The lines of the loops that have these `starts`, for `lxform report`.
    fn extent<'l>(
        &mut self,
        place: Option<Location>,
        mut starts: impl Iterator<Item = &'l Location>,
    ) {
        let Some(first) = starts.next() else { return };
        let all = starts.filter(|start| start.file == first.file).chain([first]);
        if let Some(last) = all.filter_map(|start| self.wording.end(start)).max() {
            let message = format!("{}:{}-{last}", first.file, first.line);
            self.add(Analysis, "lxform", Remark::EXTENT, place, message);
        }
    }

    fn decision(&mut self, decision: &Decision, pass: &'static str) {
        let place = |id: Option<LoopId>| {
            id.or(decision.region.loops.keys().next())
                .and_then(|id| decision.region.loops[id].location.clone())
        };
        match &decision.tuning {
            Some(Ok(found)) if found.steps.is_empty() => {
                self.add(Missed, "lxform", "NotProfitable", place(None), found.to_string())
            }
            Some(Ok(found)) => self.add(Passed, "lxform", "Tuned", place(None), found.to_string()),
            Some(Err(why)) => {
                let message = format!("Cannot tune the loops: {why}.");
                self.add(Missed, "lxform", "NotTuned", place(None), message)
            }
            None => {}
        }
        for idle in decision.idle_steps() {
            self.add(Missed, "lxform", Remark::NO_CHANGE, place(None), format!("{idle}."));
        }
        self.limits(decision, place(None));
        match &decision.verdict {
            Verdict::Kept => {}
            Verdict::Failed(why) => {
                let name = if why.is_internal() { "InternalFault" } else { "Limit" };
                self.add(Missed, pass, name, place(None), format!("{}{why}.", Remark::FAILED))
            }
            Verdict::Refused { illegal, .. } => {
                let message = format!("{}{illegal}.", Remark::FAILED);
                self.add(Missed, pass, "Dependence", place(None), message)
            }
            Verdict::Transformed { legal, .. } => {
                for id in interchanged(legal.schedule()) {
                    let message = "Loop interchanged with enclosing loop.".into();
                    self.add(Passed, INTERCHANGE, "Interchanged", place(Some(id)), message);
                }
                self.steps(decision, legal.schedule(), &place);
                self.sums(legal, &place);
                let steps = decision.plan.steps.iter().join("; ");
                let message = format!("{}{steps}", Remark::SCHEDULE);
                self.add(Analysis, "lxform", "Schedule", place(None), message);
            }
        }
        decision.plan.notes.iter().for_each(|note| self.note(note, place(note.source)));
    }

    /// The floating-point sums whose terms now come in a new order, or that LLVM may split over lanes.
    fn sums(&mut self, legal: &Legal, place: &dyn Fn(Option<LoopId>) -> Option<Location>) {
        let schedule = legal.schedule();
        for own in schedule.placed() {
            let (id, statement) = (own.leaf.statement, schedule.statement(own.leaf));
            let scanned = |counter| own.leaf.rows.last().is_some_and(|row| row.uses(counter));
            let is_innermost =
                !(0..statement.depth()).any(|at| scanned(at) && statement.target().uses(at));
            let what = match legal.reorders(id) {
                _ if !statement.reassociates || statement.reduction.is_none() => continue,
                true => "takes its terms in a new order",
                false
                    if is_innermost && own.loops.iter().all(|node| node.kind.lanes().is_none()) =>
                {
                    "may be split into partial sums"
                }
                false => continue,
            };
            let sum = &schedule.region.arrays[statement.target().array].name;
            let message = format!(
                "The sum in {sum} {what}, as -ffast-math or reassoc allows, so it may round differently."
            );
            let place = place(statement.loops.last().copied());
            self.add(Passed, "lxform", "Reassociated", place, message);
        }
    }

    /// What the planner was not allowed to try.
    fn limits(&mut self, decision: &Decision, place: Option<Location>) {
        let limits = decision.region.limits();
        if let Some(cause) = limits.planning {
            let message =
                format!("Cannot transform the loops unless the steps are named: {cause}.");
            return self.add(Missed, "lxform", "Disabled", place, message);
        }
        let verbs =
            [(limits.vectors, "vectorise"), (limits.unrolling, "unroll"), (limits.packing, "pack")];
        for (cause, verb) in verbs.into_iter().filter_map(|(cause, verb)| Some((cause?, verb))) {
            let message = format!("lxform may not {verb} here: {cause}.");
            self.add(Analysis, "lxform", "Forbidden", place.clone(), message);
        }
    }

    /// What each step did, at the loop that it names.
    fn steps(
        &mut self,
        decision: &Decision,
        last: &Schedule,
        place: &dyn Fn(Option<LoopId>) -> Option<Location>,
    ) {
        for step in
            decision.plan.steps.iter().filter(|step| matches!(step, Step::Specialize { .. }))
        {
            let message = format!("Loops have a version for constant sizes ({step}).");
            self.add(Passed, "lxform", "Specialized", place(None), message);
        }
        // A `version` may have been put in front of the steps that made the schedule.
        let steps = decision.plan.steps.iter().rev().zip(last.subjects.iter().rev()).rev();
        for (step, &source) in steps {
            let (pass, name, message) = match step {
                Step::Distribute { .. } => (
                    "loop-distribute",
                    "Distribute",
                    match parts(last, source) {
                        parts if parts.is_empty() => format!("distributed loop ({step})"),
                        parts => format!("distributed loop: {parts}"),
                    },
                ),
                Step::Fuse(_) | Step::Align(_) => {
                    ("loop-fusion", "FuseCounter", format!("Loops fused ({step})."))
                }
                Step::Tile(_) | Step::TileAtRunTime(_) => {
                    ("loop-tile", "Tiled", format!("Loops tiled ({step})."))
                }
                Step::Interior(_) => {
                    ("loop-peel", "Peeled", format!("Borders split off ({step})."))
                }
                Step::Skew { .. } => ("loop-skew", "Skewed", format!("Loop skewed ({step}).")),
                Step::UnrollJam { copies: count, .. } => (
                    "loop-unroll-and-jam",
                    "PartialUnrolled",
                    format!("unroll and jammed loop by a factor of {count}"),
                ),
                Step::Vectorize { lanes: count, .. } => (
                    "loop-vectorize",
                    "Vectorized",
                    format!("vectorized loop (vectorization width: {count})"),
                ),
                Step::VectorizeExcept { lanes: count, serial, .. } => (
                    "loop-vectorize",
                    "Vectorized",
                    format!(
                        "vectorized loop (vectorization width: {count}), but for {}, taken lane by lane",
                        serial.iter().join(", ")
                    ),
                ),
                Step::Parallel { name, least_work } => {
                    let size = match least_work {
                        ..=0 => String::new(),
                        _ => format!(" if it has {least_work} statement instances or more"),
                    };
                    (PARALLEL, "Parallelized", format!("Loop {name} runs in parallel{size}."))
                }
                Step::Dot(_) => (
                    "loop-vectorize",
                    "Vectorized",
                    "vectorized loop with dot-product instructions".into(),
                ),
                Step::Idiom(_) => (
                    "loop-idiom",
                    "ProcessLoopStridedStore",
                    "Loop replaced by memset or memcpy.".into(),
                ),
                _ => continue,
            };
            self.add(Passed, pass, name, place(source), message);
        }
    }

    fn note(&mut self, note: &Note, place: Option<Location>) {
        let (pass, verb) = match note.mechanism {
            Mechanism::Interchange => (INTERCHANGE, "interchange loops"),
            Mechanism::Distribute | Mechanism::Split => ("loop-distribute", "distribute the loop"),
            Mechanism::Interior => ("loop-peel", "split off the borders"),
            Mechanism::Diagonals => ("loop-skew", "run the loops by anti-diagonals"),
            Mechanism::Privatize => ("loop-vectorize", "give each lane its own array"),
            Mechanism::DotProducts => ("loop-vectorize", "use dot-product instructions"),
            Mechanism::Specialize => ("lxform", "make a version for small sizes"),
            Mechanism::Hoist => ("licm", "hoist the repeated work"),
            Mechanism::Parallel => (PARALLEL, "run the loop in parallel"),
            Mechanism::Idiom => ("loop-idiom", "replace the loop"),
            Mechanism::Fuse => ("loop-fusion", "fuse loops"),
            Mechanism::RegisterTile => ("loop-tile", "make vectors or register tiles"),
            Mechanism::Tile | Mechanism::TimeTile => ("loop-tile", "tile loops"),
            Mechanism::Jam | Mechanism::Wavefront => {
                ("loop-unroll-and-jam", "unroll and jam the loop")
            }
        };
        let (illegal, unprofitable) = match pass {
            INTERCHANGE => ("Dependence", "InterchangeNotProfitable"),
            "loop-distribute" => ("NotDistributed", "NotDistributed"),
            "loop-fusion" => ("InvalidDependencies", "FusionNotBeneficial"),
            _ => ("Dependence", "NotProfitable"),
        };
        match &note.outcome {
            Outcome::Applied(..) => {}
            Outcome::Unprofitable(_) if note.mechanism == Mechanism::Interchange => {
                let message = "Interchanging loops is not considered to improve cache locality nor vectorization.";
                self.add(Missed, pass, unprofitable, place, message.into());
            }
            Outcome::Unprofitable(_) => {
                self.add(Missed, pass, unprofitable, place, format!("It would not pay to {verb}."))
            }
            Outcome::Illegal(why) => {
                let message = format!("Cannot {verb} due to dependences.");
                self.add(Missed, pass, illegal, place.clone(), message);
                self.add(Analysis, pass, "Witness", place, format!("{}.", self.evidence(why)));
            }
        }
    }

    /// A refusal without the names that mean nothing to one who has only the source.
    fn evidence(&self, why: &Illegal) -> String {
        let Some(mut witness) = why.witness().cloned() else { return why.to_string() };
        witness.sizes.retain(|(name, _)| !self.wording.is_invented(name));
        if self.wording.is_invented(&witness.element) {
            witness.element = "a temporary".into();
        }
        witness.to_string()
    }
}

/// The loops of the source that now enclose one that enclosed them.
fn interchanged(schedule: &Schedule) -> Vec<LoopId> {
    let of = |placed: crate::schedule::Placed| {
        let loops = &schedule.statement(placed.leaf).loops;
        let ours =
            placed.loops.iter().zip(&placed.leaf.rows).filter(|(node, _)| node.source.is_some());
        let order = ours
            .filter_map(|(_, row)| (0..loops.len()).rev().find(|&counter| row.uses(counter)))
            .unique()
            .collect_vec();
        order
            .into_iter()
            .tuple_combinations()
            .filter(|(outer, inner)| outer > inner)
            .map(|(outer, _)| loops[outer])
            .collect_vec()
    };
    schedule.placed().into_iter().flat_map(of).sorted().dedup().collect()
}

/// The loops that one of the source became, each marked parallel or sequential.
fn parts(schedule: &Schedule, source: Option<LoopId>) -> String {
    let describe = |(path, node): (Vec<usize>, &crate::schedule::LoopNode)| {
        let statements =
            node.leaves().iter().map(|leaf| &schedule.statement(leaf).name).unique().join(", ");
        let is_free = node.kind != LoopKind::Sequential
            || schedule.carries(&node.leaves(), path.len() - 1) == Ok(false);
        format!(
            "{} {{{statements}}} {}",
            node.name,
            if is_free { "parallel" } else { "sequential" }
        )
    };
    let loops = schedule.loops().into_iter().filter(|(_, node)| node.source == source);
    crate::isl::with_budget(crate::frontend::limits::OPERATIONS, || loops.map(describe).join("; "))
}
