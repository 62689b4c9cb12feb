//! The nests that the page's script can reorder, as numbers: bounds, rows, cells and addresses.

use itertools::Itertools;

use super::picture::MOST_PICTURES;
use super::{OPERATIONS, Sizes, source};
use crate::cache::CacheSpec;
use crate::driver::{Decision, Study};
use crate::isl::{self, Set};
use crate::model::{Action, Aff, ArrayId, Atom, Cond, Int, Region, Statement};
use crate::report::explain::{self as report, outline};
use crate::report::html::playground::{Access, Array, Cache, Formula, Member, Playground, Test};
use crate::schedule::{Placed, Schedule, Step};
use crate::trace::Layout;

/// The most points in the box around one statement.
const MOST_POINTS: Int = 1 << 18;
const MOST_LOOPS: usize = 4;
const MOST_STATEMENTS: usize = 8;
/// Below this, the script's numbers are exact.
const LARGEST: Int = 1 << 30;

/// What the nests are run with.
pub struct Setting<'a> {
    pub sizes: &'a Sizes,
    pub cache: &'a CacheSpec,
    /// Where a run of the input found its arrays.
    pub addresses: &'a [(String, u64)],
}

/// For the first regions in order: one for each outermost loop that has a choice of orders.
pub fn playgrounds(studies: &[Study], setting: &Setting) -> Vec<Vec<Playground>> {
    let of_region = |(study, decision): (&Study, &Decision)| {
        let nests = decision.original.iter().flat_map(|original| {
            original
                .roots
                .iter()
                .map(|root| Schedule { roots: vec![root.clone()], ..original.clone() })
        });
        let of_nest = |nest| {
            isl::budget(OPERATIONS);
            playground(&study.function, &nest, setting)
        };
        nests.filter_map(of_nest).collect()
    };
    let regions = studies.iter().flat_map(|study| std::iter::repeat(study).zip(&study.decisions));
    regions.take(MOST_PICTURES).map(of_region).collect()
}

fn playground(function: &str, nest: &Schedule, setting: &Setting) -> Option<Playground> {
    let (region, placed) = (&*nest.region, nest.placed());
    let deepest = placed.iter().rev().max_by_key(|placed| placed.loops.len())?.leaf.statement;
    let loops = &region.statements[deepest].loops;
    ((2..=MOST_LOOPS).contains(&loops.len()) && placed.len() <= MOST_STATEMENTS).then_some(())?;
    // This step moves nothing, but draws the statements beside the loops into them.
    let nesting = Step::Interchange(source::labels(region, loops));
    let perfect = nest.then(&nesting).ok()?;
    let params = setting.sizes.choose(region, &[], if loops.len() < MOST_LOOPS { 64 } else { 16 });
    let mut numbers = Numbers { region, params, arrays: Vec::new(), is_cut: false };
    let members = perfect.placed();
    let statements = members
        .iter()
        .map(|placed| numbers.member(placed, loops.len()))
        .collect::<Option<Vec<_>>>()?;

    let mut layout = Layout::new(setting.cache);
    let mut array = |&(id, bytes): &(ArrayId, Int)| {
        let array = &region.arrays[id];
        let found =
            setting.addresses.iter().find(|known| known.0 == array.name).map(|known| known.1);
        Array {
            name: array.name.clone(),
            base: array.memory().map(|_| found.unwrap_or_else(|| layout.array(bytes as u64))),
            private: array.is_scalar() && array.rank > 0,
        }
    };
    let size = |id| report::Size {
        name: region.params[id].name.clone(),
        value: numbers.params[id.index()],
    };
    let sizes = super::verify::structural(region).map(size).collect_vec();
    let level = setting.cache.first();
    Some(Playground {
        function: crate::schedule::quoted(function),
        loops: source::names(region, loops),
        counters: loops.iter().map(|&id| region.loops[id].dimension()).collect(),
        nesting: (perfect.roots != nest.roots).then(|| nesting.to_string()),
        drawn: members.iter().position(|placed| placed.leaf.statement == deepest)?,
        arrays: numbers.arrays.iter().map(&mut array).collect(),
        cache: Cache {
            sets: level.sets(),
            ways: level.ways(),
            line: level.line_bytes(),
            name: level.to_string(),
        },
        scope: outline::scope(&sizes, numbers.is_cut.then(|| side(loops.len()))),
        statements,
    })
}

/// The side of the largest cube that is run.
fn side(depth: usize) -> Int {
    (1..).take_while(|side: &Int| side.pow(depth.max(1) as u32) <= MOST_POINTS).last().unwrap_or(1)
}

struct Numbers<'a> {
    region: &'a Region,
    params: Vec<Int>,
    /// Those that were met, with the bytes that they span.
    arrays: Vec<(ArrayId, Int)>,
    is_cut: bool,
}

impl Numbers<'_> {
    fn value(&self, atom: &Atom) -> Option<Aff> {
        let Atom::Param(id) = atom else { return None };
        Some(self.params[id.index()].into())
    }

    fn known(&self, aff: &Aff) -> Aff {
        aff.substitute(&|atom| self.value(atom))
    }

    fn member(&mut self, Placed { leaf, path, .. }: &Placed, depth: usize) -> Option<Member> {
        let statement = &self.region.statements[leaf.statement];
        matches!(statement.action, Action::Assign { .. }).then_some(())?;
        let cond = statement.domain.substitute(&|atom| self.value(atom));
        let domain = Set::new(statement.depth(), &cond);
        let range = |var| {
            Some([domain.least(&Aff::var(var)).ok()??, domain.greatest(&Aff::var(var)).ok()??])
        };
        let mut ranges = (0..statement.depth()).map(range).collect::<Option<Vec<_>>>()?;
        ranges.iter().flatten().all(|end| end.abs() < LARGEST).then_some(())?;
        if ranges.iter().map(|[least, greatest]| greatest - least + 1).product::<Int>()
            > MOST_POINTS
        {
            self.is_cut = true;
            ranges.iter_mut().for_each(|[least, greatest]| {
                *greatest = (*greatest).min(*least + side(depth) - 1)
            });
        }
        // Within one iteration of the loops, the places in the tree and any further loops decide.
        let inner = path[depth..]
            .iter()
            .map(|&place| Aff::from(place as Int))
            .interleave(leaf.rows[depth..].iter().cloned());
        let rows = leaf.rows[..depth].iter().cloned().chain(inner);
        let accesses =
            (0..statement.accesses.len()).sorted_by_key(|&at| statement.accesses[at].is_write);
        Some(Member {
            name: statement.name.to_string(),
            rows: rows.map(|row| formula(&self.known(&row))).collect(),
            counters: statement
                .loops
                .iter()
                .map(|&id| formula(&self.known(&self.region.loops[id].value)))
                .collect(),
            accesses: accesses
                .map(|at| self.access(statement, at, &domain))
                .collect::<Option<_>>()?,
            domain: test(&cond),
            ranges,
        })
    }

    fn access(&mut self, statement: &Statement, at: usize, domain: &Set) -> Option<Access> {
        let access = &statement.accesses[at];
        let array = &self.region.arrays[access.array];
        (access.address.is_none()
            && array.memory().is_none_or(|memory| memory.table.is_none() && !memory.is_triangle()))
        .then_some(())?;
        let subscripts =
            access.subscripts.iter().map(|subscript| self.known(subscript)).collect_vec();
        let (mut offset, mut end) = (Aff::default(), 0);
        if let Some(memory) = array.memory() {
            let sizes = [0]
                .into_iter()
                .chain(memory.sizes.iter().map(|size| size.evaluate(&[], &self.params)));
            offset = subscripts
                .iter()
                .zip(sizes)
                .fold(offset, |sum, (subscript, size)| sum * size + subscript.clone())
                * memory.unit;
            end = domain.greatest(&offset).ok()??.max(0)
                + memory.unit * access.width.as_constant()?;
            (offset.magnitude().max(end) < LARGEST << 10).then_some(())?;
        }
        let known =
            self.arrays.iter().position(|known| known.0 == access.array).unwrap_or_else(|| {
                self.arrays.push((access.array, 0));
                self.arrays.len() - 1
            });
        self.arrays[known].1 = self.arrays[known].1.max(end);
        Some(Access {
            array: known,
            writes: access.is_write,
            update: statement.updates_by(at).map(str::to_owned),
            subscripts: subscripts.iter().map(formula).collect(),
            offset: formula(&offset),
        })
    }
}

fn formula(aff: &Aff) -> Formula {
    let pair = |pair: &[Aff; 2]| Box::new(pair.each_ref().map(formula));
    let term = |(atom, factor): (&Atom, Int)| {
        let value = match atom {
            Atom::Var(var) => Formula::Counter(*var),
            Atom::Param(_) => Formula::Sum(0, Vec::new()),
            Atom::Floor(inner, divisor) => Formula::Floor(Box::new(formula(inner)), *divisor),
            Atom::Min(both) => Formula::Min(pair(both)),
            Atom::If(cond, both) => Formula::Choice(test(cond), pair(both)),
        };
        (factor, value)
    };
    Formula::Sum(aff.constant(), aff.terms().map(term).collect())
}

fn test(cond: &Cond) -> Test {
    match cond {
        Cond::NonNegative(aff) => Test::NonNegative(Box::new(formula(aff))),
        Cond::Zero(aff) => Test::Zero(Box::new(formula(aff))),
        Cond::All(parts) => Test::All(parts.iter().map(test).collect()),
        Cond::Any(parts) => Test::Any(parts.iter().map(test).collect()),
    }
}
