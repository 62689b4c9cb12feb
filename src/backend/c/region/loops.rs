//! Loops and branches.

use itertools::Itertools;

use super::Loops;
use super::index::{Index, bits_for};
use crate::backend::c::expr::{Expr, Sign, Ty};
use crate::backend::c::operations::transfer;
use crate::backend::c::syntax::Stmt;
use crate::backend::c::{Inexpressible, Wrote};
use crate::lower::{Code, For};
use crate::model::{Aff, Cond, Int, LoopId};

impl Loops<'_, '_> {
    pub(super) fn code(&mut self, code: &[Code]) -> Wrote<Vec<Stmt>> {
        let mut written = Vec::new();
        for stretch in code.chunk_by(|a, b| a.as_run().is_some() && b.as_run().is_some()) {
            self.enter_straight(&stretch.iter().filter_map(Code::as_run).collect_vec());
            for (position, part) in stretch.iter().enumerate() {
                self.pass_variables(position);
                written.extend(self.part(part)?);
            }
        }
        Ok(written)
    }

    fn part(&mut self, code: &Code) -> Wrote<Vec<Stmt>> {
        match code {
            Code::For(repeated) => self.branch(&repeated.needed, |this| this.repeat(repeated), &[]),
            Code::If { cond, yes, no } => self.branch(cond, |this| this.code(yes), no),
            Code::Run(run) => self.run(run),
            Code::Block { statement, target, source, count, .. } => {
                let statement = &self.program.region.statements[*statement];
                let (name, from) = match source {
                    Some(source) if source.store == target.store => {
                        ("memmove", self.address(source)?)
                    }
                    Some(source) => ("memcpy", self.address(source)?),
                    None => ("memset", Expr::atom(statement.fill.unwrap_or(0), Ty::INT)),
                };
                let bytes = self.aff(&(count.clone() * self.program.unit(target.store)))?;
                let call = transfer(name, &self.address(target)?, &from, &bytes.expr.to(&Ty::LONG));
                Ok(vec![Stmt::Line(format!("{call}; // {}", statement.name))])
            }
        }
    }

    pub(super) fn branch(
        &mut self,
        cond: &Cond,
        yes: impl FnOnce(&mut Self) -> Wrote<Vec<Stmt>>,
        no: &[Code],
    ) -> Wrote<Vec<Stmt>> {
        let (test, known) = (self.cond(cond)?, self.ranges.clone());
        self.learn(cond);
        let yes = if test.constant() == Some(0) { Vec::new() } else { yes(self)? };
        self.ranges = known;
        let no = if test.constant() == Some(1) { Vec::new() } else { self.code(no)? };
        Ok(Stmt::branch(test, yes, no))
    }

    fn repeat(&mut self, repeated: &For) -> Wrote<Vec<Stmt>> {
        let For {
            var,
            first,
            last,
            step,
            multiples_of,
            needed: _,
            dot_bytes: _,
            body,
            name,
            source,
            parallel,
            independent,
        } = repeated;
        // A reversed loop counts upwards through negative numbers, and reads better without the signs.
        let descends = multiples_of.is_none() && is_reversed(repeated);
        let (mut start, mut step) = (self.aff(first)?, Index::from(*step));
        if let Some(size) = *multiples_of {
            let above = self.aff(&(first.clone().maximum(0.into()) + Aff::param(size) - 1))?;
            step = self.param(size)?;
            let tiles = above.expr.to(&Ty::LONG).infix("/", &step.expr, Ty::LONG);
            let multiple =
                Index { expr: tiles.infix("*", &step.expr, Ty::LONG), range: [0, above.range[1]] };
            start = if start.range[1] <= 0 { 0.into() } else { multiple };
        }
        let end = self.aff(last)?.range[1];
        let reach = [start.range[0], start.range[1].max(end.saturating_add(step.range[1]))];
        let mut range = [reach[0], end.max(reach[0])];
        let mut bits = bits_for(reach);
        if descends {
            let turned = |[low, high]: [Int; 2]| [high, low].map(Int::saturating_neg);
            (start, range, bits) =
                (self.aff(&-first.clone())?, turned(range), bits_for(turned(reach)));
            self.turned.insert(*var);
        }
        let ty = Ty::Int(bits.min(64), Sign::Signed);
        let counter = self.c.fresh(&repeated.counter(&self.program.region));
        let index = Index { expr: Expr::atom(&counter, ty.clone()), range };
        let (sign, last_value) = if descends { ('-', -last.clone()) } else { ('+', last.clone()) };
        let mut head = [
            format!("{} = {}", ty.declare(&counter), start.expr),
            self.limited(&index, &last_value, !descends, false)?.text,
            match step.expr.constant() {
                Some(1) => format!("{counter}{sign}{sign}"),
                _ => format!("{counter} {sign}= {}", step.expr),
            },
        ];
        let known = self.ranges.clone();
        self.learn(&first.clone().at_most(last.clone()));
        self.vars.insert(*var, index);
        let body = match source.filter(|_| self.program.ends_unless(repeated).is_some()) {
            Some(id) => self.until_data_ends(id, repeated, &mut head)?,
            None => self.code(body)?,
        };
        self.vars.remove(var);
        self.turned.remove(var);
        self.ranges = known;
        self.c.taken.remove(&counter);

        let name = name.to_string();
        let marks =
            [(!name.is_empty(), &*name), (*parallel, "on threads"), (*independent, "independent")];
        let marks = marks.into_iter().filter(|mark| mark.0).map(|mark| mark.1).join(", ");
        let comment = if marks.is_empty() { marks } else { format!(" // {marks}") };
        let mut written = if *parallel { self.pragma(repeated) } else { Vec::new() };
        written.push(Stmt::For(head, comment, body));
        Ok(written)
    }

    /// The body of a loop that goes on only while an iteration asks for another.
    fn until_data_ends(
        &mut self,
        source: LoopId,
        repeated: &For,
        [start, test, _]: &mut [String; 3],
    ) -> Wrote<Vec<Stmt>> {
        let again = self.c.fresh("again");
        if self.again.insert(source, again.clone()).is_some() {
            return Err(Inexpressible::new("tiles of a loop that data ends"));
        }
        *start += &format!(", {again} = 1");
        *test = match self.program.is_unbounded(repeated) {
            true => again.clone(),
            false => format!("{again} && {test}"),
        };
        let body = self.code(&repeated.body)?;
        self.again.remove(&source);
        self.c.taken.remove(&again);
        Ok([vec![Stmt::Assign(again, false.into())], body].concat())
    }

    fn pragma(&self, parallel: &For) -> Vec<Stmt> {
        let buffers = self.program.private_buffers(parallel).into_iter();
        let private = buffers.flat_map(|id| self.names_of(id)).unique().join(", ");
        let private = if private.is_empty() { private } else { format!(" private({private})") };
        let schedule = if parallel.is_even() { "static" } else { "guided" };
        let pragma = format!("#pragma omp parallel for schedule({schedule}){private}");
        ["#ifdef _OPENMP".into(), pragma, "#endif".into()].map(Stmt::Line).into()
    }
}

/// Whether the source's counters only fall as the loop's variable rises.
fn is_reversed(repeated: &For) -> bool {
    let runs = repeated.runs();
    let counters = runs.flat_map(|run| &run.counters).filter(|counter| counter.uses(repeated.var));
    counters.map(|counter| counter.coefficient(repeated.var) < 0).all_equal_value() == Ok(true)
}
