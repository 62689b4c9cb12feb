//! Proves that no bound or subscript of a program overflows 64 bits.

use std::collections::BTreeMap;

use super::{Code, LANE, Program};
use crate::model::{Aff, Atom, Int, PARAM_LIMIT};

const LIMIT: Int = 1 << 62;

pub(super) fn fits(program: &Program) -> bool {
    let mut magnitudes = Magnitudes { program, vars: [(LANE, 1 << 10)].into() };
    let lengths = program.buffers.values().flat_map(|buffer| &buffer.lengths);
    magnitudes.all(lengths).is_some() && program.walk().all(|code| magnitudes.code(code).is_some())
}

struct Magnitudes<'a> {
    program: &'a Program,
    vars: BTreeMap<usize, Int>,
}

impl Magnitudes<'_> {
    /// A loop must be seen before the code in it.
    fn code(&mut self, code: &Code) -> Option<()> {
        if let Code::For(for_loop) = code {
            let step = self.of(&for_loop.multiples_of.map_or(for_loop.step.into(), Aff::param))?;
            let largest = self.of(&for_loop.first)?.max(self.of(&for_loop.last)?) + step;
            self.vars.insert(for_loop.var, largest);
        } else if let Code::Run(run) = code {
            let statement = self.program.statement(run);
            let tested = statement.guard.bounds().into_iter().cloned();
            for aff in tested.chain(statement.exact_parts()) {
                self.of(&aff.at(&run.counters))?;
            }
        }
        self.all(code.expressions())
    }

    fn all<'a>(&self, affs: impl IntoIterator<Item = &'a Aff>) -> Option<()> {
        affs.into_iter().try_for_each(|aff| self.of(aff).map(drop))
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
                    self.all(cond.expressions()).and(self.of(&pair[0]))?.max(self.of(&pair[1])?)
                }
            };
            sum.checked_add(bound.checked_mul(factor.abs())?)
        });
        sum.filter(|&sum| sum < LIMIT)
    }
}
