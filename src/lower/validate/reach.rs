//! Which iterations of a loop may matter to a window, by interval arithmetic.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::lower::{Code, For, LANE, Run, Store};
use crate::model::{Aff, ArrayId, Int, Interval, Region, StmtId, Window, range};

/// A summary of some code, without its tests.
#[derive(Default)]
pub struct Reach {
    /// The summary of the body of each loop, by the loop's position among the loops of the code.
    pub loops: Vec<(usize, [Aff; 2], Reach)>,
    /// Runs that differ only in constants are one, with the least and greatest of each constant.
    runs: BTreeMap<(Subject, Vec<Aff>), Vec<Interval>>,
    lanes: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Instances(StmtId),
    /// The elements that a copy into a buffer reads.
    Elements(ArrayId),
}

/// The boxes of instances that are in a window, and of the elements that those may touch.
pub struct Targets(BTreeMap<Subject, Vec<Vec<Interval>>>);

impl Targets {
    pub fn of(region: &Region, window: &Window) -> Targets {
        let mut boxes = BTreeMap::<_, Vec<_>>::new();
        for (id, statement) in &region.statements {
            let bounds = window.bounds(&statement.loops);
            for access in statement.reads() {
                let cells = access.subscripts.iter().map(|aff| range(aff, &bounds, &window.params));
                boxes.entry(Subject::Elements(access.array)).or_default().push(cells.collect());
            }
            boxes.insert(Subject::Instances(id), vec![bounds]);
        }
        Targets(boxes)
    }

    pub fn has(&self, subject: Subject, ranges: &[Interval]) -> bool {
        let overlap = |(a, b): (&Interval, &Interval)| a[0] <= b[1] && b[0] <= a[1];
        self.0
            .get(&subject)
            .into_iter()
            .flatten()
            .any(|sides| sides.iter().zip(ranges).all(overlap))
    }
}

impl Reach {
    pub fn of(code: &[Code], region: &Region) -> Reach {
        let mut reach = Reach::default();
        reach.add(code, region);
        reach
    }

    fn add(&mut self, code: &[Code], region: &Region) {
        for part in code {
            match part {
                Code::For(For { var, first, last, body, .. }) => {
                    self.loops.push((*var, [first.clone(), last.clone()], Reach::of(body, region)))
                }
                Code::If { yes, no, .. } => {
                    [yes, no].iter().for_each(|side| self.add(side, region))
                }
                Code::Run(run) => self.add_run(run, region),
                Code::Block { .. } => {}
            }
        }
    }

    fn add_run(&mut self, run: &Run, region: &Region) {
        let (subject, coordinates) = match run.places[0].store {
            _ if region.statements.is_valid(run.statement) => {
                (Subject::Instances(run.statement), &run.counters)
            }
            Store::Array(id) => (Subject::Elements(id), &run.places[0].subscripts),
            Store::Buffer(_) => return,
        };
        let moving = coordinates.iter().map(|aff| aff.clone() - aff.constant()).collect();
        let constants = self.runs.entry((subject, moving)).or_default();
        constants.resize(coordinates.len(), [Int::MAX, Int::MIN]);
        for ([least, greatest], aff) in constants.iter_mut().zip(coordinates) {
            (*least, *greatest) = (aff.constant().min(*least), aff.constant().max(*greatest));
        }
        self.lanes = self.lanes.max(run.lanes);
    }

    /// Whether the code may reach a target while the loops around it are within `bounds`. Adds the
    /// work to `steps`.
    pub fn meets(
        &self,
        targets: &Targets,
        bounds: &mut [Interval],
        params: &[Int],
        steps: &mut usize,
    ) -> bool {
        *steps += 1 + self.runs.len();
        self.lanes.inspect(|&lanes| bounds[LANE] = [0, Int::from(lanes) - 1]);
        let runs = self.runs.iter().any(|((subject, moving), constants)| {
            let ranges = moving.iter().zip(constants).map(|(aff, [least, greatest])| {
                let [low, high] = range(aff, bounds, params);
                [low.saturating_add(*least), high.saturating_add(*greatest)]
            });
            targets.has(*subject, &ranges.collect_vec())
        });
        runs || self.loops.iter().any(|(var, [first, last], body)| {
            let [low, high] = [range(first, bounds, params)[0], range(last, bounds, params)[1]];
            bounds[*var] = [low, high];
            low <= high && body.meets(targets, bounds, params, steps)
        })
    }
}
