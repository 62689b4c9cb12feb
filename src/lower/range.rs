//! Proves that no bound or subscript of a program overflows 64 bits.

use std::collections::BTreeMap;

use super::{Code, LANE, Program};
use crate::model::{Aff, Atom, Cond, Int, PARAM_LIMIT};

const LIMIT: Int = 1 << 62;

pub(super) fn fits(program: &Program) -> bool {
    let mut magnitudes = Magnitudes { program, vars: [(LANE, 1 << 10)].into() };
    program
        .buffers
        .values()
        .flat_map(|buffer| &buffer.lengths)
        .all(|length| magnitudes.of(length).is_some())
        && magnitudes.code(&program.code).is_some()
}

struct Magnitudes<'a> {
    program: &'a Program,
    vars: BTreeMap<usize, Int>,
}

impl Magnitudes<'_> {
    fn code(&mut self, code: &[Code]) -> Option<()> {
        code.iter().try_for_each(|code| match code {
            Code::For(for_loop) => {
                let step =
                    self.of(&for_loop.multiples_of.map_or(for_loop.step.into(), Aff::param))?;
                let largest = self.of(&for_loop.first)?.max(self.of(&for_loop.last)?) + step;
                self.vars.insert(for_loop.var, largest);
                self.cond(&for_loop.needed).and(self.code(&for_loop.body))
            }
            Code::If { cond, yes, no } => self.cond(cond).and(self.code(yes)).and(self.code(no)),
            Code::Run(run) => {
                let statement = &self.program.region.statements[run.statement];
                let tested = statement.guard.bounds().into_iter().cloned();
                let own = tested
                    .chain(statement.exact_parts())
                    .map(|aff| aff.at(&run.counters))
                    .collect::<Vec<_>>();
                let places = run.places.iter().flat_map(|place| &place.subscripts);
                self.all(places.chain(&run.counters).chain(&own)).and(self.cond(&run.mask))
            }
            Code::Block { target, source, count, .. } => self.all(
                source.iter().chain([target]).flat_map(|place| &place.subscripts).chain([count]),
            ),
        })
    }

    fn all<'a>(&self, affs: impl IntoIterator<Item = &'a Aff>) -> Option<()> {
        affs.into_iter().try_for_each(|aff| self.of(aff).map(drop))
    }

    fn cond(&self, cond: &Cond) -> Option<()> {
        self.all(cond.expressions())
    }

    /// A bound on the magnitude of an expression, and of each partial sum.
    fn of(&self, aff: &Aff) -> Option<Int> {
        let sum = aff.terms().try_fold(aff.constant().checked_abs()?, |sum, (atom, factor)| {
            let bound = match atom {
                Atom::Var(var) => *self.vars.get(var)?,
                Atom::Param(id) => {
                    self.program.region.params[*id].range.map_or(PARAM_LIMIT, |(low, _)| -low)
                }
                Atom::Floor(inner, divisor) => self.of(inner)? / divisor + 1,
                Atom::Min(pair) => self.of(&pair[0])?.max(self.of(&pair[1])?),
                Atom::If(cond, pair) => {
                    self.cond(cond).and(self.of(&pair[0]))?.max(self.of(&pair[1])?)
                }
            };
            sum.checked_add(bound.checked_mul(factor.abs())?)
        });
        sum.filter(|&sum| sum < LIMIT)
    }
}
