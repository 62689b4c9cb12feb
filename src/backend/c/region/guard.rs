//! The run-time checks, in the order in which the IR has them.

use itertools::Itertools;

use super::Loops;
use super::index::{Index, TOO_WIDE};
use super::inspection::Watch;
use super::statement::Instance;
use crate::backend::c::expr::{Expr, Ty};
use crate::backend::c::syntax::Stmt;
use crate::backend::c::values::name_of;
use crate::backend::c::{Inexpressible, Wrote};
use crate::backend::guard::checks::{Check, checks};
use crate::frontend::EarlyStore;
use crate::llvm::{CallEffect, Value};
use crate::lower::Run;
use crate::model::{Aff, Assumption, Cond, Extent, Memory, Passes, Poly, Reached};

/// A pointer, and the offsets of the first byte and of the one after the last.
pub type Bytes = (Expr, [Index; 2]);

/// Most guards are one condition. Where a check needs statements, a flag holds the outcome so far.
#[derive(Default)]
pub struct Guard {
    pub code: Vec<Stmt>,
    flag: Option<Expr>,
    /// The tests that follow the code.
    pub tests: Vec<Expr>,
}

impl Guard {
    /// The statements, and then the condition for the new loops.
    pub fn finish(mut self) -> (Vec<Stmt>, Expr) {
        let test = self.outcome();
        (self.code, test)
    }

    /// Joins the flag and the pending tests, one to a line.
    fn outcome(&mut self) -> Expr {
        let tests = self.flag.clone().into_iter().chain(std::mem::take(&mut self.tests));
        let tests = tests.filter(|test| test.constant() != Some(1));
        let tests = tests.unique_by(|test| test.text.clone()).collect_vec();
        let mut all = Expr::all(tests.clone());
        if all.constant().is_none() && tests.len() > 1 {
            let part = |test: &Expr| Expr::all([test.clone(), Expr::atom("", Ty::Bool)]).text;
            let lines = tests.iter().map(part).join("\n").replace(" \n", "\n");
            all.text = lines.trim_end_matches(" && ").into();
        }
        all
    }
}

impl Loops<'_, '_> {
    pub(super) fn guard(&mut self) -> Wrote<()> {
        checks(self.program, self.binding).iter().try_for_each(|check| self.check(check))
    }

    /// The variable that says whether all tests so far have passed.
    pub(super) fn passed(&mut self) -> Expr {
        let outcome = self.guard.outcome();
        let Some(flag) = self.guard.flag.clone() else {
            let flag = Expr::atom(self.c.fresh("ok"), Ty::Bool);
            self.guard.code.push(Stmt::Assign(Ty::INT.declare(&flag.text), outcome));
            return self.guard.flag.insert(flag).clone();
        };
        if outcome.text != flag.text {
            self.guard.code.push(Stmt::Assign(flag.text.clone(), outcome));
        }
        flag
    }

    /// Adds a test. Where 128 bits may not hold its products, it holds only for smaller parameters.
    pub(super) fn test(&mut self, mut write: impl FnMut(&mut Self) -> Wrote<Expr>) -> Wrote<()> {
        for bits in [40, 30, 23, 15] {
            self.used.clear();
            match write(self) {
                Err(Inexpressible(why)) if why == TOO_WIDE => {}
                test => return test.map(|test| self.guard.tests.push(test)),
            }
            for id in std::mem::take(&mut self.used) {
                let is_small =
                    Aff::param(id).at_least(-1 << bits).and(Aff::param(id).at_most(1 << bits));
                let test = self.holds(&is_small)?;
                self.guard.tests.push(test);
            }
        }
        Err(Inexpressible::new(TOO_WIDE))
    }

    fn holds(&mut self, cond: &Cond) -> Wrote<Expr> {
        let test = self.cond(cond)?;
        self.learn(cond);
        Ok(test)
    }

    fn check(&mut self, check: &Check) -> Wrote<()> {
        match check {
            Check::Cutoff([extent], least) => {
                self.test(|this| this.holds(&extent.clone().at_least(*least)))
            }
            Check::Cutoff(extents, least) => self.test(|this| {
                let product = this.product(extents)?;
                this.limited(&product, &(*least).into(), false, true)
            }),
            Check::Assumption(claim) | Check::Premise(claim) => self.assume(claim),
            Check::Spares(store, cells) => self.test(|this| {
                let written = this.early_store(store)?;
                let cells: Vec<_> = cells.iter().map(|cell| this.extent(cell)).try_collect()?;
                Ok(this.spares(&written, &cells))
            }),
            Check::Inspect(inspection) => self.inspect(inspection, &Watch::default()),
            Check::Perform(stage) if stage.operation.call_effect() == CallEffect::Errno => {
                self.call_quietly(stage.operation)
            }
            // It is performed where its value is first needed, which is later.
            Check::Perform(_) => Ok(()),
            Check::Tables(tables, others) => self.inspect_tables(tables, others),
        }
    }

    /// Tables are inspected apart from this.
    fn assume(&mut self, assumption: &Assumption) -> Wrote<()> {
        match assumption {
            Assumption::Holds(_, cond) => self.test(|this| this.holds(cond)),
            Assumption::Bounded { terms, low, high, .. } => self.test(|this| {
                let [least, greatest] = this.interval(terms)?;
                let [low, high] = [*low, *high].map(Index::from);
                Ok(Expr::all([low.at_most(&least), greatest.at_most(&high)]))
            }),
            Assumption::Disjoint(a, b) => {
                for (_, indices) in a.indices().chain(b.indices()) {
                    self.extremes(indices)?;
                }
                self.test(|this| {
                    let (ours, theirs) = (this.extent(a)?, this.extent(b)?);
                    Ok(Expr::any([this.are_apart(ours, theirs), this.coincide(a, b)?]))
                })
            }
            Assumption::Passes(passes) => {
                [0, 1].into_iter().try_for_each(|along| self.sample(passes, along))
            }
            Assumption::RowsApart { .. } | Assumption::SameLength(_) => Ok(()),
        }
    }

    /// Finds an instance that passes in each line.
    fn sample(&mut self, passes: &Passes, along: usize) -> Wrote<()> {
        let (ok, [lines, length]) = (self.passed(), passes.lengths(along));
        let [lines, length, allowed] =
            [self.aff(&lines)?, self.aff(&length)?, self.aff(&passes.failures(along))?];
        let [line, failures, place] =
            ["line", "failures", "place"].map(|name| self.local_name(name));
        for (var, name, count) in [(0, &line, &lines), (1, &place, &length)] {
            let range = [0, count.range[1].max(1)];
            self.vars.insert(var, Index { expr: Expr::atom(name, Ty::LONG), range });
        }
        let (run, statement) = (&Run::probe(passes, along), &passes.statement);
        let mut instance = Instance { run, statement, values: Default::default(), steps: None };
        let test = self.passes(&mut instance, &statement.guard)?;
        self.vars.clear();
        let body = vec![
            Stmt::Line(format!(
                "long {place} = ({} * {line} + {failures}) % ({});",
                Passes::SPREAD,
                length.expr
            )),
            Stmt::If(
                test,
                vec![Stmt::Line(format!("{line}++;"))],
                vec![Stmt::Line(format!("{ok} = ++{failures} <= ({});", allowed.expr))],
            ),
        ];
        let head = [
            format!("long {line} = 0, {failures} = 0"),
            format!("{ok} && {line} < ({})", lines.expr),
            String::new(),
        ];
        self.guard.code.push(Stmt::For(head, String::new(), body));
        Ok(())
    }

    /// Makes an invariant call, and tests that it left `errno` alone.
    fn call_quietly(&mut self, call: Value) -> Wrote<()> {
        let call = self.binding.first_equal(call);
        let (ok, value) = (self.passed(), self.recompute(call)?);
        let result = Expr::atom(self.c.fresh(&name_of(call)), self.c.ty(call.ty())?);
        let (errno, saved) = (self.c.errno().prefixed("*", Ty::INT), self.local_name("saved"));
        let attempt = vec![
            Stmt::Assign(Ty::INT.declare(&saved), errno.clone()),
            Stmt::Assign(errno.text.clone(), false.into()),
            Stmt::Assign(result.text.clone(), value),
            Stmt::Assign(ok.text.clone(), errno.compared("==", &false.into())),
            Stmt::Assign(errno.text, Expr::atom(saved, Ty::INT)),
        ];
        self.guard.code.push(Stmt::Assign(result.ty.declare(&result.text), false.into()));
        self.guard.code.push(Stmt::If(ok, attempt, Vec::new()));
        self.hoisted.insert(call, result);
        Ok(())
    }

    /// Whether two arrays are the same, where the new loops allow that.
    fn coincide(&mut self, a: &Extent, b: &Extent) -> Wrote<Expr> {
        let (a, b) = match (a, b) {
            (&Extent::Cells { array: a, .. }, &Extent::Cells { array: b, .. })
                if self.program.may_coincide(a, b) =>
            {
                (self.memory(a)?, self.memory(b)?)
            }
            _ => return Ok(false.into()),
        };
        let [ours, theirs] = [self.bound(a.base)?, self.bound(b.base)?];
        let sizes = a.sizes.iter().zip(&b.sizes).map(|(a, b)| a.clone().equals(b.clone()));
        let is_same = ours.to(&Ty::Pointer).compared("==", &theirs.to(&Ty::Pointer));
        Ok(Expr::all([is_same, self.cond(&Cond::all(sizes))?]))
    }

    pub(super) fn spares(&mut self, written: &Bytes, others: &[Bytes]) -> Expr {
        Expr::all(others.iter().map(|other| self.are_apart(written.clone(), other.clone())))
    }

    fn are_apart(&mut self, a: Bytes, b: Bytes) -> Expr {
        let parts = [a, b].into_iter().flat_map(|(base, [from, to])| [base, from.expr, to.expr]);
        self.c.helper("lx_apart", &parts.collect_vec(), Ty::Bool)
    }

    fn interval(&mut self, terms: &[(Poly, [Aff; 2])]) -> Wrote<[Index; 2]> {
        terms.iter().try_fold([0.into(), 0.into()], |sum, (factor, [low, high])| {
            let bounds = [self.aff(low)?, self.aff(high)?];
            self.add_interval(sum, factor, bounds)
        })
    }

    fn add_interval(
        &mut self,
        sum: [Index; 2],
        factor: &Poly,
        bounds: [Index; 2],
    ) -> Wrote<[Index; 2]> {
        let factor = self.poly(factor)?;
        let (a, b) =
            (self.combine(&factor, "*", &bounds[0])?, self.combine(&factor, "*", &bounds[1])?);
        let (smaller, larger) = (self.extreme("lx_min", &a, &b), self.extreme("lx_max", &a, &b));
        Ok([self.combine(&sum[0], "+", &smaller)?, self.combine(&sum[1], "+", &larger)?])
    }

    fn reached(&mut self, part: &Reached) -> Wrote<[Index; 2]> {
        part.indices.iter().try_fold(self.interval(&part.terms)?, |sum, (factor, indices)| {
            let extremes = self.extremes(indices)?;
            self.add_interval(sum, factor, extremes)
        })
    }

    fn early_store(&mut self, store: &EarlyStore) -> Wrote<Bytes> {
        let mut base = self.invariant(store.base)?;
        if let Some(slot) = &store.slot {
            let slot = base.plus_bytes(&self.aff(slot)?.expr);
            base = self.c.cell(&slot, &Ty::Pointer, 8, false);
        }
        Ok((base, self.interval(&store.offsets)?))
    }

    pub(super) fn extent(&mut self, extent: &Extent) -> Wrote<Bytes> {
        Ok(match extent {
            Extent::Cells { array, first, last } => {
                let memory = self.memory(*array)?;
                (self.bound(memory.base)?, self.byte_range(memory, first, last)?)
            }
            Extent::Bytes { base, offset, length, .. } => (
                self.bound(*base)?,
                [self.poly(offset)?, self.poly(&(offset.clone() + Poly::from(length.clone())))?],
            ),
            Extent::Indexed { base, parts, .. } => {
                let each: Vec<_> = parts.iter().map(|part| self.reached(part)).try_collect()?;
                let hull = each.into_iter().reduce(|[low, high], [first, end]| {
                    [self.extreme("lx_min", &low, &first), self.extreme("lx_max", &high, &end)]
                });
                (self.bound(*base)?, hull.ok_or(Inexpressible::new("an extent of no access"))?)
            }
            Extent::Errno => (self.c.errno(), [0.into(), 4.into()]),
        })
    }

    pub(super) fn byte_range(
        &mut self,
        memory: &Memory,
        first: &[Aff],
        last: &[Aff],
    ) -> Wrote<[Index; 2]> {
        let mut after = last.to_vec();
        after.last_mut().into_iter().for_each(|cell| *cell = cell.clone() + 1);
        let end = if last.is_empty() { 1.into() } else { self.row_major(&after, &memory.sizes)? };
        let (start, unit) = (self.row_major(first, &memory.sizes)?, Index::from(memory.unit));
        Ok([self.combine(&unit, "*", &start)?, self.combine(&unit, "*", &end)?])
    }
}
