//! Where to cut a nest into strips, and which way each strip runs.
//!
//! Thousands of cuts are worth trying, which is too many to lower. So the accesses are listed once,
//! line by line, and each cut is simulated straight from that list.

use std::ops::Range;

use itertools::{Itertools, iproduct};

use crate::cache::{Cache, Level};

/// Up to this many strips may each have a width of their own.
const MOST_UNEVEN: usize = 8;
/// How many of the best even cuts are taken as starts for uneven ones.
const STARTS: usize = 12;

/// The accesses of a nest, grouped by the line of one array that their iterations touch.
pub struct Sheet {
    /// For each row, its lines in order: the column at which each starts, and its addresses.
    pub rows: Vec<Vec<(i64, Range<usize>)>>,
    pub addresses: Vec<u64>,
    pub columns: Range<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cut {
    /// Strip `n` starts at column `n * width - shift`. Even and odd strips have a direction each.
    Even { width: i64, shift: i64, backwards: [bool; 2] },
    /// Each strip's first column, and whether it runs backwards.
    Uneven(Vec<(i64, bool)>),
}

/// Simulates cuts of one sheet until its work is spent.
pub struct Cutter<'a> {
    pub sheet: &'a Sheet,
    pub level: Level,
    pub work: u64,
}

impl Cutter<'_> {
    /// The best even cut, and then a better uneven one if there is any, each with its misses.
    pub fn cuts(&mut self, per_line: i64) -> Vec<(u64, Cut)> {
        let cuts = |(width, shift)| {
            let ways = [[false, false], [false, true], [true, false], [true, true]];
            ways.map(|backwards| Cut::Even { width, shift, backwards })
        };
        // Whole lines first, and shifts last, for when the work runs out.
        let widths = (1..=8).map(|lines| lines * per_line).chain(per_line / 2..4 * per_line);
        let shapes =
            iproduct!(0..4 * per_line, widths.unique()).filter(|(shift, width)| shift < width);
        let reserve = self.work / 3;
        let mut even = Vec::new();
        for cut in shapes.flat_map(|(shift, width)| cuts((width, shift))) {
            if self.work < reserve && !even.is_empty() {
                break;
            }
            even.push((self.misses(&self.strips(&cut)), cut));
        }
        even.sort_by_key(|cut| cut.0);
        let starts = even.iter().map(|(misses, cut)| (*misses, self.strips(cut)));
        let starts =
            starts.filter(|start| start.1.len() <= MOST_UNEVEN).unique().take(STARTS).collect_vec();
        let uneven = starts.into_iter().map(|start| self.improve(start)).min();
        even.truncate(1);
        let uneven = uneven.filter(|cut| even.iter().all(|best| cut.0 < best.0));
        even.into_iter()
            .chain(uneven.map(|(misses, starts)| (misses, Cut::Uneven(starts))))
            .collect()
    }

    fn strips(&self, cut: &Cut) -> Vec<(i64, bool)> {
        let Range { start, end } = self.sheet.columns;
        match *cut {
            Cut::Uneven(ref strips) => strips.clone(),
            Cut::Even { width, shift, backwards } => {
                let numbers =
                    (start + shift).div_euclid(width)..=(end - 1 + shift).div_euclid(width);
                let strip = |n: i64| (start.max(n * width - shift), backwards[n as usize % 2]);
                numbers.map(strip).collect()
            }
        }
    }

    /// Moves one border, or all from it on, or turns strips round, for as long as that helps.
    fn improve(&mut self, mut best: (u64, Vec<(i64, bool)>)) -> (u64, Vec<(i64, bool)>) {
        let count = best.1.len();
        let spans = (0..count).flat_map(|at| [at..at + 1, at..count]).unique().collect_vec();
        loop {
            let before = best.0;
            for (span, by) in
                iproduct!(&spans, -4..=4).filter(|(span, by)| span.start > 0 || *by == 0)
            {
                let mut strips = best.1.clone();
                for (first, backwards) in &mut strips[span.clone()] {
                    *first += by;
                    *backwards ^= by == 0;
                }
                let firsts = strips.iter().map(|strip| strip.0).chain([self.sheet.columns.end]);
                if self.work > 0 && firsts.is_sorted_by(|a, b| a < b) {
                    let misses = self.misses(&strips);
                    best = if misses < best.0 { (misses, strips) } else { best };
                }
            }
            if best.0 == before {
                return best;
            }
        }
    }

    fn misses(&mut self, strips: &[(i64, bool)]) -> u64 {
        let Sheet { rows, addresses, columns } = self.sheet;
        let mut order = Vec::with_capacity(addresses.len());
        let ends = strips.iter().skip(1).map(|strip| strip.0).chain([columns.end]);
        for (&(first, backwards), end) in strips.iter().zip(ends) {
            for at in 0..rows.len() {
                let row = &rows[if backwards { rows.len() - 1 - at } else { at }];
                let [from, to] =
                    [first, end].map(|column| row.partition_point(|entry| entry.0 < column));
                if from < to {
                    order.extend_from_slice(&addresses[row[from].1.start..row[to - 1].1.end]);
                }
            }
        }
        let work = order.len() + 8 * rows.len() * strips.len() + self.level.lines() as usize / 8;
        self.work = self.work.saturating_sub(work as u64);
        Cache::lru(self.level).sift(&mut order) as u64
    }
}
