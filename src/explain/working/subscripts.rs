//! The equations of two references, with the GCD test, Banerjee's test and the exact answer.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use itertools::{Itertools, iproduct};
use num_integer::Integer;

use crate::deps::{self, End};
use crate::explain::dependences::{self, Numbered};
use crate::isl::{self, Set};
use crate::model::{Access, Aff, Atom, Cond, Int, Notation, Region, Statement};
use crate::report::explain::working::{Equation, Gcd, Pair, Refinement};

/// The most pairs of references that are worked through, and the most loops that are refined.
const MOST_PAIRS: usize = 48;
const MOST_REFINED: usize = 4;
/// Stand-ins for a bound that is not known. A result that differs between them is not known either.
const FAR: [Int; 2] = [1 << 60, 1 << 61];
/// Past this factor or bound, products could overflow, and the test says nothing.
const LARGEST: Int = 1 << 56;

/// The least and greatest value, where there is one.
type Range = [Option<Int>; 2];

/// Each pair of references to one array of which at least one writes, a write with itself included.
pub fn pairs(region: &Region, vectors: &[Numbered]) -> isl::Result<Vec<Pair>> {
    let access = |end: End| &region.statements[end.statement].accesses[end.access];
    let ends = region.statements.iter().flat_map(|(statement, described)| {
        let writes_first =
            (0..described.accesses.len()).sorted_by_key(|&at| !described.accesses[at].is_write);
        writes_first.map(move |access| End { statement, access })
    });
    let is_element =
        |access: &Access| access.address.is_none() && access.width.as_constant().is_some();
    let ends = ends.filter(|&end| {
        region.arrays[access(end).array].memory().is_some() && is_element(access(end))
    });
    let may_conflict = |&[a, b]: &[End; 2]| {
        let [a, b] = [a, b].map(access);
        a.array == b.array && (a.is_write || b.is_write)
    };
    let pairs =
        ends.combinations_with_replacement(2).map(|pair| [pair[0], pair[1]]).filter(may_conflict);
    pairs.take(MOST_PAIRS).map(|ends| Problem::new(region, ends)?.solve(vectors)).collect()
}

/// Variables are the first statement's counters, and then the second's, which are written with a prime.
struct Problem<'a> {
    region: &'a Region,
    ends: [End; 2],
    statements: [&'a Statement; 2],
    /// The two sides of each subscript's equation.
    sides: Vec<[Aff; 2]>,
    /// How far the sides of the last may be apart, where an element spans several cells.
    slack: [Int; 2],
    /// Of each variable.
    ranges: Vec<Range>,
    common: usize,
    solutions: Set,
}

impl<'a> Problem<'a> {
    fn new(region: &'a Region, ends: [End; 2]) -> isl::Result<Self> {
        let statements @ [first, second] = ends.map(|end| &region.statements[end.statement]);
        let [ours, theirs] = [0, 1].map(|at| &statements[at].accesses[ends[at].access]);
        let primed = deps::sink_counters(first, second);
        let sides =
            ours.subscripts.iter().zip(&theirs.subscripts).map(|(a, b)| [a.clone(), b.at(&primed)]);
        let mut ranges = Vec::new();
        for statement in statements {
            let domain = Set::of(statement);
            for counter in (0..statement.depth()).map(Aff::var) {
                ranges.push([domain.least(&counter)?, domain.greatest(&counter)?]);
            }
        }
        let instances = deps::instances(region, ends[0].statement, ends[1].statement);
        Ok(Problem {
            sides: sides.collect(),
            slack: [1 - ours.width.constant(), theirs.width.constant() - 1],
            common: region.common_depth(ends[0].statement, ends[1].statement),
            solutions: instances.such_that(&deps::same_cell(first, ours, second, theirs)),
            region,
            ends,
            statements,
            ranges,
        })
    }

    fn name(&self, atom: &Atom) -> String {
        let [first, second] = self.statements;
        match *atom {
            Atom::Var(var) if var < first.depth() => {
                self.region.loops[first.loops[var]].dimension()
            }
            Atom::Var(var) => {
                self.region.loops[second.loops[var - first.depth()]].dimension() + "'"
            }
            Atom::Param(param) => self.region.params[param].name.clone(),
            _ => String::new(),
        }
    }

    fn solve(&self, vectors: &[Numbered]) -> isl::Result<Pair> {
        let [first, second] = self.ends.map(|end| dependences::end(self.region, end));
        let is_ours = |part: &&Numbered| {
            let ends = [part.dependence.source, part.dependence.sink];
            ends == self.ends || ends == [self.ends[1], self.ends[0]]
        };
        let range = |(var, [least, greatest]): (usize, &Range)| {
            let low = least.map(|bound| format!("{bound} <= ")).unwrap_or_default();
            let high = greatest.map(|bound| format!(" <= {bound}")).unwrap_or_default();
            let name = self.name(&Atom::Var(var));
            if low.is_empty() && high.is_empty() {
                format!("any {name}")
            } else {
                format!("{low}{name}{high}")
            }
        };
        let equations = (0..self.sides.len()).map(|at| self.equation(at)).collect_vec();
        let mut refinements = Vec::new();
        if equations.iter().flat_map(|equation| &equation.gcd).all(|gcd| gcd.divides) {
            self.refine(&mut Vec::new(), &mut refinements)?;
        }
        Ok(Pair {
            dependences: vectors.iter().filter(is_ours).map(|part| part.name.clone()).collect(),
            ranges: self.ranges.iter().enumerate().map(range).collect(),
            writes: [0, 1].map(|at| self.statements[at].accesses[self.ends[at].access].is_write),
            first,
            second,
            equations,
            refinements,
        })
    }

    fn slack(&self, subscript: usize) -> [Int; 2] {
        if subscript + 1 == self.sides.len() { self.slack } else { [0; 2] }
    }

    /// The left side less the right, if the classic tests apply to it.
    fn difference(&self, subscript: usize) -> Option<Aff> {
        let [left, right] = self.sides[subscript].clone();
        Some(left - right).filter(Aff::is_linear)
    }

    fn equation(&self, subscript: usize) -> Equation {
        let notation = Notation { name: &|atom| self.name(atom), isl: false };
        let [left, right] = &self.sides[subscript];
        let gcd = self.difference(subscript).map(|difference| {
            let divisor = difference.terms().fold(0, |gcd: Int, (_, factor)| gcd.gcd(&factor));
            let (constant, [low, high]) = (-difference.constant(), self.slack(subscript));
            let is_multiple =
                |value: Int| if divisor == 0 { value == 0 } else { value % divisor == 0 };
            Gcd {
                terms: notation.aff(&(difference + constant)),
                divides: (low..=high).any(|apart| is_multiple(constant + apart)),
                constant,
                divisor,
            }
        });
        Equation { text: format!("{} = {}", notation.aff(left), notation.aff(right)), gcd }
    }

    /// Burke and Cytron's hierarchy: tests these outer directions, and unless that rules them out,
    /// each direction of the next loop.
    fn refine(&self, chosen: &mut Vec<Ordering>, found: &mut Vec<Refinement>) -> isl::Result<()> {
        let mut banerjee = true;
        let mut bounds = Vec::new();
        for subscript in 0..self.sides.len() {
            let Some(difference) = self.difference(subscript) else { continue };
            let range = self.banerjee(&difference, chosen);
            let [low, high] = self.slack(subscript).map(|apart| apart - difference.constant());
            banerjee &= range.is_some_and(|[least, greatest]| {
                least.is_none_or(|least| least <= high)
                    && greatest.is_none_or(|greatest| greatest >= low)
            });
            bounds.push(range);
        }
        let is_complete = chosen.len() == self.common.min(MOST_REFINED);
        let symbol = |depth| match chosen.get(depth) {
            Some(Less) => "<",
            Some(Equal) => "=",
            Some(Greater) => ">",
            None => "*",
        };
        let is_one_instance = self.ends[0].statement == self.ends[1].statement
            && chosen.len() == self.common
            && chosen.iter().all(|direction| direction.is_eq());
        found.push(Refinement {
            direction: (0..self.common).map(symbol).collect(),
            exact: self.solutions.meets(&self.directed(chosen))?,
            refined: banerjee && !is_complete,
            same_instance: is_one_instance,
            bounds,
            banerjee,
        });
        for direction in [Less, Equal, Greater].into_iter().filter(|_| banerjee && !is_complete) {
            chosen.push(direction);
            self.refine(chosen, found)?;
            chosen.pop();
        }
        Ok(())
    }

    /// How the two counters of a common loop compare, where its iterations compare so.
    fn counters(&self, depth: usize, direction: Ordering) -> Ordering {
        let descends = self.region.loops[self.statements[0].loops[depth]].descends;
        if descends { direction.reverse() } else { direction }
    }

    fn directed(&self, chosen: &[Ordering]) -> Cond {
        Cond::all(chosen.iter().enumerate().map(|(depth, &direction)| {
            let (ours, theirs) = (Aff::var(depth), Aff::var(self.statements[0].depth() + depth));
            match self.counters(depth, direction) {
                Less => ours.at_most(theirs - 1),
                Equal => ours.equals(theirs),
                Greater => ours.at_least(theirs + 1),
            }
        }))
    }

    /// The range of an equation's terms over the box of the counters, cut by the directions; `None`
    /// if that leaves no point. A linear function is extreme at corners, loop by loop.
    fn banerjee(&self, difference: &Aff, chosen: &[Ordering]) -> Option<Range> {
        let with = |far: Int| -> Option<[Int; 2]> {
            let range = |var: usize| {
                [self.ranges[var][0].unwrap_or(-far), self.ranges[var][1].unwrap_or(far)]
            };
            let primed = self.statements[0].depth();
            let mut parts = Vec::new();
            for (depth, &direction) in chosen.iter().enumerate() {
                let [a, b] = [depth, primed + depth].map(|var| difference.coefficient(var));
                let corners =
                    corners(range(depth), range(primed + depth), self.counters(depth, direction));
                parts.push(corners.into_iter().map(|[x, y]| a * x + b * y).minmax().into_option()?);
            }
            for (atom, factor) in difference.terms() {
                let ends = match *atom {
                    Atom::Var(var)
                        if var < chosen.len() || (primed..primed + chosen.len()).contains(&var) =>
                    {
                        continue;
                    }
                    Atom::Var(var) => range(var),
                    _ => [-far, far],
                };
                parts.push(ends.map(|end| end * factor).into_iter().minmax().into_option()?);
            }
            Some(
                parts
                    .into_iter()
                    .fold([0, 0], |[least, greatest], part| [least + part.0, greatest + part.1]),
            )
        };
        let mut ends = self.ranges.iter().flatten().flatten();
        if difference.magnitude() > LARGEST || ends.any(|end| end.abs() > LARGEST) {
            return Some([None; 2]);
        }
        let [near, far] = [with(FAR[0])?, with(FAR[1])?];
        Some([0, 1].map(|side| (near[side] == far[side]).then_some(near[side])))
    }
}

/// Points that include all corners of the part of a rectangle in which `x` compares so with `y`.
fn corners(xs: [Int; 2], ys: [Int; 2], order: Ordering) -> Vec<[Int; 2]> {
    let gap = order as Int;
    let on_the_cut = xs.map(|x| [x, x - gap]).into_iter().chain(ys.map(|y| [y + gap, y]));
    let is_inside = |&[x, y]: &[Int; 2]| {
        (xs[0]..=xs[1]).contains(&x) && (ys[0]..=ys[1]).contains(&y) && x.cmp(&y) == order
    };
    iproduct!(xs, ys).map(<[Int; 2]>::from).chain(on_the_cut).filter(is_inside).collect()
}
