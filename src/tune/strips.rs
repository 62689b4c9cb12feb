//! Strips whose edges follow the borders of an array's cache lines.
//!
//! Where rows are not a whole number of lines long, a straight edge cuts a line in nearly every
//! row, and that line is fetched for both strips. Here an iteration belongs to the strip in which
//! its line starts, so the edge is ragged and no line of that array is cut.

use itertools::{Itertools, iproduct};

use super::borders::{Cut, Cutter, Sheet};
use super::formula::{Formula, Test};
use super::tiles::groups;
use super::trials::Search;
use crate::model::{Aff, Cond, Int, Statement, StmtId};
use crate::schedule::Step;

/// The most rows, and columns, on which cuts are compared.
const SIDE: i64 = 384;
/// The most work in comparing the cuts of one nest, and what lowering one of them counts as.
const WORK: u64 = 120_000_000;
const LOWERING: u64 = 30_000_000;

/// An access that moves to the next element along one loop, and to another row along another.
struct Anchor {
    /// The element's number, counted from the start of some line.
    element: Aff,
    per_line: Int,
    along: usize,
    across: usize,
    /// The first value of the loop along a row.
    first: Int,
    /// The elements in a row, if the nest runs on from the end of each into the next. A line
    /// that spans two rows then stays whole.
    pitch: Option<Int>,
}

/// Tries strips in the nest of the statements `ids`, which is perfect, after the steps `done`.
pub(super) fn search(search: &mut Search, ids: &[StmtId], done: &[Step]) {
    let region = search.original.region.clone();
    let statements = ids.iter().map(|&id| &region.statements[id]).collect_vec();
    let loads = region.stageable(ids[0]);
    let spare = (statements[0].reads().count() - loads.len()) as u32;
    let registers = if ids.len() == 1 { search.limits.registers.saturating_sub(spare) } else { 0 };
    let groups = groups(registers, loads.len());

    let (anchors, mut found) = (anchors(search, &statements), Vec::new());
    let work = WORK.min(search.left() / 2) / anchors.len().max(1) as u64;
    for anchor in &anchors {
        let group = groups.iter().copied().find(|group| anchor.per_line % group == 0);
        let Some(sheet) = anchor.sheet(search, &statements, &loads, group) else { continue };
        let mut cutter = Cutter { sheet: &sheet, level: search.setting.cache.first(), work };
        let cuts = cutter.cuts(anchor.per_line as i64);
        search.spend(work - cutter.work);
        found.extend(cuts.into_iter().map(|(misses, cut)| (misses, anchor, cut, group)));
    }
    let is_uneven = |cut: &Cut| matches!(cut, Cut::Uneven(_));
    found.sort_by_key(|found| found.0);
    for (_, anchor, cut, group) in found.iter().unique_by(|found| is_uneven(&found.2)) {
        let stage =
            group.map(|count| Step::Stage { statement: statements[0].name, group: Some(count) });
        crate::isl::budget(search.limits.operations);
        let Some(map) = anchor.map(cut, &statements) else { continue };
        let steps = done.iter().cloned().chain([map]).chain(stage);
        search.spend(LOWERING);
        search.attempt(&steps.collect_vec());
    }
}

fn anchors(search: &Search, statements: &[&Statement]) -> Vec<Anchor> {
    let (region, setting) = (&search.original.region, search.setting);
    let elements =
        statements.iter().flat_map(|statement| &statement.accesses).filter_map(|access| {
            let array = &region.arrays[access.array];
            let bytes = access.width.as_constant()? * array.unit();
            let address = setting.address(array, &access.subscripts)?;
            let per_line = setting.line().checked_div(bytes).filter(|&count| count > 1)?;
            let fits = per_line * bytes == setting.line() && address.content() % bytes == 0;
            let within = address.clone() - address.constant() + address.constant() % setting.line();
            (fits && address.is_linear()).then(|| (within.floor_div(bytes), per_line))
        });
    let (depth, mut anchors) = (statements[0].depth(), Vec::new());
    let is_fixed = region.params.is_empty();
    for ((element, per_line), along, across) in iproduct!(elements.unique(), 0..depth, 0..depth) {
        let pitch = element.coefficient(across);
        if element.coefficient(along) != 1 || along == across || pitch == 0 {
            continue;
        }
        let Ok((first, length)) = setting.extent(statements[0], &Aff::var(along)) else { continue };
        let pitch = (is_fixed && pitch == length && pitch % per_line != 0).then_some(pitch);
        anchors.push(Anchor { element, per_line, along, across, first, pitch });
    }
    anchors
}

impl Anchor {
    /// The row and the column at which the line of an iteration's element starts.
    fn start(&self) -> [Aff; 2] {
        let across = Aff::var(self.across);
        let column = Aff::var(self.along) - self.first - self.element.modulo(self.per_line);
        let Some(pitch) = self.pitch else { return [across, column] };
        let start = column + across * pitch;
        [start.floor_div(pitch), start.modulo(pitch)]
    }

    /// The accesses in a corner of the nest, with all other loops at their middle iteration.
    fn sheet(
        &self,
        search: &Search,
        statements: &[&Statement],
        loads: &[usize],
        group: Option<Int>,
    ) -> Option<Sheet> {
        let (region, setting) = (&search.original.region, search.setting);
        let formula = |aff: &Aff| Formula::new(aff, &setting.params);
        let range = |depth: usize| {
            let (first, count) = setting.extent(statements[0], &Aff::var(depth)).ok()?;
            let (first, count) = (first as i64, count as i64);
            let is_cut = [self.along, self.across].contains(&depth);
            Some(if is_cut {
                first..=first + count.min(SIDE) - 1
            } else {
                first + count / 2..=first + count / 2
            })
        };
        let ranges: Vec<_> = (0..statements[0].depth()).map(range).collect::<Option<_>>()?;
        // Each access with its turn in a group: staged loads first, one array after another.
        let mut accesses = Vec::new();
        for statement in statements {
            for (at, access) in
                statement.accesses.iter().enumerate().sorted_by_key(|access| access.1.is_write)
            {
                let turn =
                    group.and(loads.iter().position(|&load| load == at)).unwrap_or(loads.len());
                let address = setting.address(&region.arrays[access.array], &access.subscripts);
                let domain = Test::new(&statement.domain, &setting.params);
                accesses.extend(address.map(|address| (turn, formula(&address), domain)));
            }
        }
        let ([row, column], element) =
            (self.start().each_ref().map(formula), formula(&self.element));
        let mut listed = Vec::new();
        for point in ranges.into_iter().multi_cartesian_product() {
            let (line, element) = ([row.at(&point), column.at(&point)], element.at(&point));
            let group = element.div_euclid(group.unwrap_or(1) as i64);
            let present = accesses.iter().filter(|access| access.2.holds(&point));
            listed.extend(
                present
                    .map(|access| ((line, group, access.0, element), access.1.at(&point) as u64)),
            );
        }
        listed.sort_by_key(|access| access.0);

        let (first, last) = listed.iter().map(|access| access.0.0[1]).minmax().into_option()?;
        let (mut rows, mut at) = (Vec::new(), 0);
        for row in listed.chunk_by(|a, b| a.0.0[0] == b.0.0[0]) {
            let lines = row.chunk_by(|a, b| a.0.0 == b.0.0).map(|line| {
                at += line.len();
                (line[0].0.0[1], at - line.len()..at)
            });
            rows.push(lines.collect());
        }
        let addresses = listed.into_iter().map(|access| access.1).collect();
        Some(Sheet { rows, addresses, columns: first..last + 1 })
    }

    fn map(&self, cut: &Cut, statements: &[&Statement]) -> Option<Step> {
        let [row, column] = self.start();
        let directed = |backwards: bool| if backwards { -row.clone() } else { row.clone() };
        let pieces: Vec<(Vec<Aff>, Cond)> = match *cut {
            Cut::Even { width, shift, backwards } => {
                let strip = (column + Int::from(shift)).floor_div(width.into());
                let half = |odd: usize| {
                    let time =
                        vec![strip.floor_div(2), (odd as Int).into(), directed(backwards[odd])];
                    (time, strip.modulo(2).equals(odd as Int))
                };
                match backwards {
                    [even, odd] if even == odd => vec![(vec![strip, directed(even)], Cond::TRUE)],
                    _ => vec![half(0), half(1)],
                }
            }
            Cut::Uneven(ref strips) => {
                let piece = |(at, &(first, backwards)): (usize, &(i64, bool))| {
                    let from = (at > 0).then(|| column.clone().at_least(Int::from(first)));
                    let to = strips
                        .get(at + 1)
                        .map(|next| column.clone().at_most(Int::from(next.0) - 1));
                    (
                        vec![(at as Int).into(), directed(backwards)],
                        Cond::all(from.into_iter().chain(to)),
                    )
                };
                strips.iter().enumerate().map(piece).collect()
            }
        };

        let counters = (0..statements[0].depth()).map(Aff::var).collect_vec();
        let outer = counters
            .iter()
            .filter(|counter| !counter.uses(self.along) && !counter.uses(self.across));
        let outer = outer.cloned().collect_vec();
        let pieces = iproduct!(statements, &pieces).map(|(&statement, (time, cond))| {
            (statement, [&outer, time, std::slice::from_ref(&self.element)].concat(), cond.clone())
        });
        Step::map(&pieces.collect_vec())
    }
}
