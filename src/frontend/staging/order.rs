//! The order in which the ideal run performs the instances of instructions.

use crate::frontend::control::domains::Domains;
use crate::frontend::symbolic::Evaluator;
use crate::isl::{self, Map, Set};
use crate::llvm::Value;
use crate::model::{Aff, Cond, Int};

/// A place in the region's code. Within one iteration, places run in this type's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point {
    pub block: usize,
    position: usize,
}

impl Point {
    pub fn start_of(block: usize) -> Point {
        Point { block, position: 0 }
    }

    pub fn end_of(block: usize) -> Point {
        Point { block, position: usize::MAX }
    }

    /// The place of `value` if it is an instruction of `block`, or else the block's start.
    pub fn within(evaluator: &Evaluator, block: usize, value: Value) -> Point {
        let instructions = evaluator.cfg.blocks[block].instructions();
        let index = instructions.iter().position(|&instruction| instruction == value);
        Point { block, position: index.map_or(0, |index| index + 1) }
    }

    /// The place of an instruction of the region.
    pub fn of(evaluator: &Evaluator, instruction: Value) -> Option<Point> {
        Some(Point::within(evaluator, evaluator.inside(instruction)?, instruction))
    }

    /// The loops of the region around it, outermost first.
    pub fn loops(self, evaluator: &Evaluator) -> Vec<usize> {
        evaluator.span.loops_around(evaluator.cfg, self.block)
    }

    /// For each of those, the expression that grows as it runs.
    pub fn rows(self, evaluator: &Evaluator, domains: &Domains) -> Vec<Aff> {
        self.loops(evaluator).iter().map(|id| domains.loops[domains.ids[id]].row()).collect()
    }

    /// A number that is in the same order.
    pub fn rank(self) -> Int {
        (self.block as Int) << usize::BITS | self.position as Int
    }
}

/// When an instance of the first place runs before one of the second. Each comes with the number of
/// the variable that is its outermost counter.
fn precedes(
    evaluator: &Evaluator,
    domains: &Domains,
    (first, first_var): (Point, usize),
    (second, second_var): (Point, usize),
) -> Cond {
    let pairs = first.loops(evaluator).into_iter().zip(second.loops(evaluator));
    let common: Vec<_> = pairs.take_while(|(ours, theirs)| ours == theirs).collect();
    common.iter().enumerate().rfold((first < second).into(), |inner, (depth, (id, _))| {
        let sign = domains.loops[domains.ids[id]].row().coefficient(depth);
        let lead = (Aff::var(second_var + depth) - Aff::var(first_var + depth)) * sign;
        Cond::any([lead.clone().at_least(1), lead.equals(0).and(inner)])
    })
}

/// The instances of `later` that some instance of `earlier` precedes, and points beside its domain.
fn after(evaluator: &Evaluator, domains: &Domains, earlier: Point, later: Point) -> Set {
    let [inputs, outputs] = [earlier, later].map(|point| point.loops(evaluator).len());
    let order = precedes(evaluator, domains, (earlier, 0), (later, inputs));
    domains.blocks[&earlier.block].domain.apply(&Map::new(inputs, outputs, &order))
}

/// The first instance of an instruction.
pub struct FirstRun {
    pub point: Point,
    /// The parameters for which there is one.
    pub when: Set,
    /// Nothing from here on runs before it.
    pub limit: Point,
}

impl FirstRun {
    pub fn at(evaluator: &Evaluator, domains: &Domains, point: Point) -> isl::Result<FirstRun> {
        let cfg = evaluator.cfg;
        // A loop's header runs whenever the loop is entered, whatever its bound turns out to be.
        let entered = cfg.headed_by(point.block).and_then(|id| cfg.preheader_and_latch(id));
        let block = entered.map_or(point.block, |(preheader, _)| preheader);
        let (loops, domain) =
            (Point::start_of(block).loops(evaluator), &domains.blocks[&block].domain);
        let at_once = Cond::all(loops.iter().map(|&id| Aff::var(id).equals(0)));
        let when = domain.params();
        let is_prompt =
            when.is_subset(&domain.such_that(&domains.lower_cond(&at_once)).params())?;
        let outermost = loops.first().filter(|_| !is_prompt);
        let limit = outermost.map_or(point, |&id| Point::start_of(cfg.loops[id].blocks.end));
        Ok(FirstRun { point, when, limit })
    }

    /// The instances at `point` that run before it, if there may be any.
    pub fn preceded_by(
        &self,
        evaluator: &Evaluator,
        domains: &Domains,
        point: Point,
    ) -> isl::Result<Option<Set>> {
        if point > self.limit {
            return Ok(None);
        }
        let domain = &domains.blocks[&point.block].domain;
        let earlier = domain.subtract(&after(evaluator, domains, self.point, point));
        let earlier = earlier.intersect(&self.when.resized(domain.dims()?)).coalesce();
        Ok((!earlier.is_empty()?).then_some(earlier))
    }
}
