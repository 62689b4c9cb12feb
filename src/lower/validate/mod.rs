//! Translation validation: the last word on a lowered program.
//!
//! The legality check proves an order. Buffers, masks, accumulators and the steps that change storage
//! come after it, so three things are run on the same [symbolic memory](memory) and compared: the
//! source's region, the region that the steps made of it, and the program. Each instance must run once,
//! and compute the same term, which it does only if each of its reads sees the same value.
//!
//! A nest may have billions of instances, so they run within [windows](windows). A legal order is also
//! legal for any subset of the instances, and a value whose writer is outside the window is unknown and
//! is not compared. So a mismatch is a fault; but a program that passes is only tested.
//! [`prove`] covers all sizes, and takes far longer.

mod flow;
mod machine;
mod memory;
mod proof;
mod reach;
#[cfg(test)]
mod tests;
mod windows;

use std::collections::BTreeSet;
use std::fmt;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use self::machine::Machine;
use self::memory::{Cell, Memory, Term, UNKNOWN};
#[cfg(test)]
pub use self::proof::Unproved;
pub use self::proof::prove;
use self::reach::Reach;
use self::windows::Windows;
use super::{Code, Program, Store};
use crate::model::{ArrayId, ArrayKind, Fuel, Instance, Int, Region, TooLarge, Window};

/// The most windows of one program, and the steps for each and for all.
const WINDOWS: usize = 20;
const WINDOW_STEPS: usize = 60_000;
const STEPS: usize = 200_000;

/// How a program differs from its source, and for which values of the parameters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    pub fault: Fault,
    /// The instance or element at fault.
    pub subject: String,
    pub sizes: Vec<(String, Int)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Missing,
    Repeated,
    /// An instance that the source does not have.
    Stray,
    /// Some read of an instance sees another value.
    Misread,
    /// An element or a scalar that outlives the region ends with another value.
    Result,
    /// An access outside a buffer.
    Overrun,
}

/// What a program did within a window.
pub struct Outcome {
    /// The instances, as they ran.
    pub order: Vec<Instance>,
    pub mismatch: Option<Mismatch>,
}

/// How much of a program was compared with its source.
#[derive(Clone, Copy, Debug, Default)]
pub struct Coverage {
    pub windows: usize,
    pub instances: usize,
}

/// The term that each instance computed, in order, and the memory at the end.
struct Trace<'a> {
    computed: Vec<(Instance, Term)>,
    memory: Memory<'a>,
}

pub struct Validator<'a> {
    source: &'a Region,
    /// The schedule's region. The program's has the same statements, and then those that copy.
    rewritten: &'a Region,
    program: &'a Program,
    /// The program's code, with each block of memory as a loop.
    code: Vec<Code>,
    reach: Reach,
}

/// Compares `program` with `source` in as many windows as a fixed number of steps allows.
pub fn validate(
    source: &Region,
    rewritten: &Region,
    program: &Program,
) -> Result<Coverage, Mismatch> {
    let validator = Validator::new(source, rewritten, program);
    let (mut coverage, mut steps) = (Coverage::default(), 0);
    for window in Windows::new(rewritten, &validator.code).take(WINDOWS) {
        let mut fuel = Fuel(WINDOW_STEPS);
        if let Ok(Outcome { order, mismatch }) = validator.compare(&window, &mut fuel) {
            mismatch.map_or(Ok(()), Err)?;
            coverage.windows += usize::from(!order.is_empty());
            coverage.instances += order.len();
        }
        steps += WINDOW_STEPS - fuel.0;
        if steps > STEPS {
            break;
        }
    }
    Ok(coverage)
}

impl<'a> Validator<'a> {
    pub fn new(source: &'a Region, rewritten: &'a Region, program: &'a Program) -> Self {
        let code = machine::without_blocks(&program.code, program);
        Validator { source, rewritten, program, reach: Reach::of(&code, rewritten), code }
    }

    /// The window's parameters must pass the region's run-time checks.
    pub fn compare(&self, window: &Window, fuel: &mut Fuel) -> Result<Outcome, TooLarge> {
        let expected = Trace::of(self.rewritten, window, self.unwritten(window), fuel)?;
        let (found, overrun) = Machine::run(self, window, fuel)?;
        let mut fault = overrun
            .or_else(|| self.miscounted(&expected, &found, window))
            .or_else(|| self.difference(self.rewritten, &expected, &found, window));
        if fault.is_none() && !std::ptr::eq(self.source, self.rewritten) {
            let source = Trace::of(self.source, window, BTreeSet::new(), fuel)?;
            fault = self.difference(self.source, &source, &expected, window);
        }
        let names = self.rewritten.params.values().map(|param| param.name.clone());
        let sizes = names.zip(window.params.iter().copied()).collect();
        Ok(Outcome {
            order: found.computed.into_iter().map(|(instance, _)| instance).collect(),
            mismatch: fault.map(|(fault, subject)| Mismatch { fault, subject, sizes }),
        })
    }

    /// The arrays from which a step has moved writes elsewhere. What makes up for those writes may lie
    /// outside a partial window.
    fn unwritten(&self, window: &Window) -> BTreeSet<ArrayId> {
        let pairs =
            self.source.statements.values().cartesian_product(self.rewritten.statements.values());
        let moved = pairs
            .filter(|(old, new)| old.name == new.name && old.target().array != new.target().array);
        moved.map(|(old, _)| old.target().array).filter(|_| !window.is_whole()).collect()
    }

    fn miscounted(
        &self,
        expected: &Trace,
        found: &Trace,
        window: &Window,
    ) -> Option<(Fault, String)> {
        let mut has_run: FxHashMap<_, _> =
            expected.computed.iter().map(|(instance, _)| (instance, false)).collect();
        let surplus =
            found.computed.iter().find_map(|(instance, _)| match has_run.insert(instance, true) {
                Some(false) => None,
                Some(true) => Some((Fault::Repeated, instance)),
                None => Some((Fault::Stray, instance)),
            });
        let mut all = expected.computed.iter().map(|(instance, _)| instance);
        let missing = || Some((Fault::Missing, all.find(|instance| !has_run[instance])?));
        surplus
            .or_else(missing)
            .map(|(fault, instance)| (fault, describe(self.rewritten, instance, window)))
    }

    /// The first known term of `before`, a trace of `region`, that is another in `after`.
    fn difference(
        &self,
        region: &Region,
        before: &Trace,
        after: &Trace,
        window: &Window,
    ) -> Option<(Fault, String)> {
        let differ = |a: Term, b: Term| a != b && a != UNKNOWN && b != UNKNOWN;
        // Steps renumber statements, and keep their names.
        let terms = after.computed.iter().map(|(Instance { statement, point }, term)| {
            ((&self.rewritten.statements[*statement].name, point), *term)
        });
        let terms: FxHashMap<_, _> = terms.collect();
        let misread = before.computed.iter().find(|(Instance { statement, point }, term)| {
            let other = terms.get(&(&region.statements[*statement].name, point));
            other.is_some_and(|&other| differ(*term, other))
        });
        if let Some((instance, _)) = misread {
            return Some((Fault::Misread, describe(region, instance, window)));
        }
        let cells = before.memory.written().chain(after.memory.written());
        let wrong = cells.filter_map(|(store, subscripts)| {
            let Store::Array(id) = store else { return None };
            let ours = Cell { store, subscripts: subscripts.to_vec() };
            let theirs = match region.arrays.get(id)?.kind {
                ArrayKind::Scalar { live_out: false, .. } => return None,
                ArrayKind::Scalar { .. } => after.memory.result_of(id),
                _ => ours.clone(),
            };
            differ(before.memory.get(&ours), after.memory.get(&theirs)).then_some((id, subscripts))
        });
        wrong.min().map(|(id, subscripts)| (Fault::Result, region.arrays[id].cell(subscripts)))
    }
}

impl<'a> Trace<'a> {
    /// Runs the instances of `region` in the source's order. Nothing is known of `opaque` arrays.
    fn of(
        region: &'a Region,
        window: &'a Window,
        opaque: BTreeSet<ArrayId>,
        fuel: &mut Fuel,
    ) -> Result<Self, TooLarge> {
        let mut memory = Memory::for_region(region, &window.params, opaque);
        let mut computed = Vec::new();
        for instance in window.instances(region, fuel.0, fuel)? {
            let statement = &region.statements[instance.statement];
            fuel.spend(statement.accesses.len())?;
            let cells = statement.accesses.iter().map(|access| {
                let subscripts = access.subscripts.iter();
                let subscripts =
                    subscripts.map(|aff| aff.evaluate(&instance.point, &window.params));
                Cell { store: Store::Array(access.array), subscripts: subscripts.collect() }
            });
            let (term, writes) = memory.evaluate(statement, &instance.point, &cells.collect_vec());
            writes.into_iter().for_each(|(cell, term)| memory.set(cell, term));
            computed.push((instance, term));
        }
        Ok(Trace { computed, memory })
    }
}

fn describe(region: &Region, Instance { statement, point }: &Instance, window: &Window) -> String {
    let iteration = region.source_iteration(*statement, point, &window.params);
    format!("{}({})", region.statements[*statement].name, iteration.iter().join(", "))
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let subject = &self.subject;
        match self.fault {
            Fault::Missing => write!(f, "the new loops would not run {subject}"),
            Fault::Repeated => write!(f, "the new loops would run {subject} twice"),
            Fault::Stray => write!(f, "the new loops would run {subject}, unlike the source"),
            Fault::Misread => write!(f, "{subject} would read another value than in the source"),
            Fault::Result => write!(f, "{subject} would end with another value than in the source"),
            Fault::Overrun => {
                write!(f, "the new loops would reach outside their buffer, at {subject}")
            }
        }?;
        let mut sizes = self.sizes.iter().map(|(name, value)| format!("{name} = {value}"));
        if self.sizes.is_empty() { Ok(()) } else { write!(f, " (for {})", sizes.join(", ")) }
    }
}
