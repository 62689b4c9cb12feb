//! Where to compare a program with its source.
//!
//! The first window is the whole region at small sizes. Each other is a small box, at sizes up to a few
//! thousand, around a corner of the source's loops or an instance at which new loops start or end.
//! So it straddles the borders of tiles, vectors and buffers. The choice is the same in every run.

use std::collections::BTreeMap;

use super::memory::hash;
use crate::lower::{Code, LANE};
use crate::model::{Instance, Int, Interval, LoopId, Region, Window};

/// The sizes that the windows take by turns.
const SIZES: [Interval; 4] = [[2, 6], [1030, 2600], [9, 80], [260, 700]];
/// The most tries at sizes that pass the run-time checks, and at an instance for each.
const TRIES: usize = 64;
const DESCENTS: usize = 8;
/// A region is compared whole if no statement has more instances than this.
const WHOLE: Int = 1000;
/// The most times that it is.
const WHOLES: usize = 2;

pub struct Windows<'a> {
    region: &'a Region,
    code: &'a [Code],
    tries: usize,
    wholes: usize,
    draws: u64,
}

impl<'a> Windows<'a> {
    pub fn new(region: &'a Region, code: &'a [Code]) -> Self {
        Windows { region, code, tries: 0, wholes: 0, draws: 0 }
    }

    fn draw(&mut self, [low, high]: Interval) -> Int {
        self.draws += 1;
        low + Int::from(hash(self.draws) >> 1) % (high - low + 1)
    }

    /// Mostly one of the ends.
    fn draw_edge(&mut self, [low, high]: Interval) -> Int {
        match self.draw([0, 4]) {
            0 | 1 => low,
            2 | 3 => high,
            _ => self.draw([low, high]),
        }
    }

    fn attempt(&mut self) -> Option<Window> {
        let (region, sizes) = (self.region, SIZES[self.tries % SIZES.len()]);
        let wanted = region.params.keys().map(|_| self.draw(sizes)).collect();
        let params = region.sizes_near(wanted, |_| true);
        let mut ranges = region.loop_ranges(&params);
        if !region.context().holds(&[], &params) || ranges.is_empty() {
            return None;
        }
        let volume = |loops: &[LoopId]| {
            let sides =
                loops.iter().filter_map(|id| ranges.get(id)).map(|[low, high]| high - low + 1);
            sides.fold(1, Int::saturating_mul)
        };
        if region.statements.values().all(|statement| volume(&statement.loops) <= WHOLE) {
            self.wholes += 1;
            return (self.wholes <= WHOLES).then(|| Window { params, ranges: BTreeMap::new() });
        }
        // Corners also show what the new loops have left out altogether.
        let descents = if self.tries % 5 == 1 { 0 } else { DESCENTS };
        let found =
            (0..descents).find_map(|_| self.descend(self.code, &mut [0; LANE + 1], &params));
        let centre = found.map(|instance| instance.point).unwrap_or_default();
        let depth = region.loops.values().map(|source| source.depth + 1).max().unwrap_or(0);
        let side = match depth {
            ..=2 => 8,
            3 => 4,
            4 => 3,
            _ => 2,
        };
        for (id, source) in &region.loops {
            // One step past each end is in reach, where a stray instance would be.
            let [low, high] = *ranges.entry(id).or_default();
            let middle =
                centre.get(source.depth).copied().unwrap_or_else(|| self.draw_edge([low, high]));
            let start = middle.clamp(low, high) - self.draw([(side - 1) / 2, side / 2]);
            ranges.insert(id, [start, start + side - 1]);
        }
        Some(Window { params, ranges })
    }

    /// Some instance that the code runs, or that a mask just excludes.
    fn descend(&mut self, code: &[Code], vars: &mut [Int], params: &[Int]) -> Option<Instance> {
        let start = self.draw([0, code.len().checked_sub(1)? as Int]) as usize;
        code[start..].iter().chain(&code[..start]).find_map(|part| match part {
            Code::For(inner) => {
                let ([first, last], step) = inner.values(vars, params)?;
                vars[inner.var] = first + self.draw_edge([0, (last - first) / step]) * step;
                self.descend(&inner.body, vars, params)
            }
            Code::If { cond, yes, no } => {
                self.descend(if cond.holds(vars, params) { yes } else { no }, vars, params)
            }
            Code::Run(run) if self.region.statements.is_valid(run.statement) => {
                run.lanes.inspect(|&lanes| vars[LANE] = self.draw_edge([0, Int::from(lanes) - 1]));
                let point = run.counters.iter().map(|counter| counter.evaluate(vars, params));
                Some(Instance { statement: run.statement, point: point.collect() })
            }
            Code::Run(_) | Code::Block { .. } => None,
        })
    }
}

impl Iterator for Windows<'_> {
    type Item = Window;

    fn next(&mut self) -> Option<Window> {
        while self.tries < TRIES {
            let window = self.attempt();
            self.tries += 1;
            if window.is_some() {
                return window;
            }
        }
        None
    }
}
