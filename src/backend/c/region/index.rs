//! Index arithmetic, in the narrowest of `int`, `long` and `__int128` that cannot overflow.

use itertools::Itertools;

use super::Loops;
use crate::backend::c::expr::{Expr, Form, Sign, Ty};
use crate::backend::c::{Inexpressible, Wrote};
use crate::model::{Aff, Atom, Cond, Int, Memory, PARAM_LIMIT, ParamId, ParamSource, Poly};

/// What becomes of a value that may not fit in 64 bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    /// There is none; lowering has shown that.
    Exact,
    Wrapping,
    /// It gets 128.
    Checked,
}

/// A signed integer, and the least and greatest value that it can have.
#[derive(Clone)]
pub struct Index {
    pub expr: Expr,
    pub range: [Int; 2],
}

pub const TOO_WIDE: &str = "a run-time check that needs more than 128 bits";

pub fn range_of(bits: u32) -> [Int; 2] {
    [Int::MIN >> (128 - bits), Int::MAX >> (128 - bits)]
}

/// A value that was widened still has the range of its first type.
fn range_by_type(value: &Expr) -> [Int; 2] {
    match (&value.form, &value.ty) {
        (Form::Cast(origin), Ty::Int(bits, Sign::Signed)) if origin.ty.bits() < Some(*bits) => {
            range_by_type(origin)
        }
        (_, Ty::Int(bits, Sign::Unsigned)) => [0, range_of(bits + 1)[1]],
        (_, ty) => range_of(ty.bits().unwrap_or(32)),
    }
}

pub fn bits_for([low, high]: [Int; 2]) -> u32 {
    [32, 64]
        .into_iter()
        .find(|&bits| range_of(bits)[0] <= low && high <= range_of(bits)[1])
        .unwrap_or(128)
}

impl From<Int> for Index {
    fn from(value: Int) -> Index {
        Index { expr: Expr::int(value, bits_for([value; 2]), Sign::Signed), range: [value; 2] }
    }
}

impl Index {
    fn bits(&self) -> u32 {
        self.expr.ty.bits().unwrap_or(32).max(32)
    }

    /// `self <= other`, or its outcome if that is known.
    pub fn at_most(&self, other: &Index) -> Expr {
        self.decided(other, 0).unwrap_or_else(|| self.expr.compared("<=", &other.expr))
    }

    /// The outcome of `self + gap <= other`.
    fn decided(&self, other: &Index, gap: Int) -> Option<Expr> {
        if self.expr.text == other.expr.text {
            return Some((gap <= 0).into());
        }
        let [low, high] = self.range.map(|end| end.saturating_add(gap));
        (high <= other.range[0] || low > other.range[1]).then(|| (high <= other.range[0]).into())
    }
}

impl Loops<'_, '_> {
    /// The sum, difference or product.
    pub(super) fn combine(&self, a: &Index, sign: &str, b: &Index) -> Wrote<Index> {
        let exact = match sign {
            "+" => Int::saturating_add,
            "-" => Int::saturating_sub,
            _ => Int::saturating_mul,
        };
        match (a.expr.constant(), sign, b.expr.constant()) {
            (Some(a), _, Some(b)) => return Ok(exact(a, b).into()),
            (_, "+" | "-", Some(0)) | (_, "*", Some(1)) | (Some(0), "*", _) => return Ok(a.clone()),
            (Some(0), "+", _) | (Some(1), "*", _) | (_, "*", Some(0)) => return Ok(b.clone()),
            _ => {}
        }
        let corners = a.range.into_iter().cartesian_product(b.range).map(|(a, b)| exact(a, b));
        let mut range = corners.minmax().into_option().map_or([0; 2], <[Int; 2]>::from);
        let (mut bits, mut how) = (bits_for(range).max(a.bits()).max(b.bits()), Sign::Signed);
        match self.arithmetic {
            Arithmetic::Checked if range[0] == Int::MIN || range[1] == Int::MAX => {
                return Err(Inexpressible::new(TOO_WIDE));
            }
            Arithmetic::Exact if bits > 64 => {
                (bits, range) = (64, range.map(|end| end.clamp(i64::MIN.into(), i64::MAX.into())))
            }
            Arithmetic::Wrapping if bits > 64 => {
                (bits, range, how) = (64, range_of(64), Sign::Unsigned)
            }
            _ => {}
        }
        let (ty, mut left, mut right) = (Ty::Int(bits, how), a.expr.clone(), b.expr.clone());
        let is_negation = sign == "-" && left.constant() == Some(0);
        if how == Sign::Unsigned || a.bits().max(b.bits()) < bits {
            let widened = if is_negation || right.constant().is_some() && bits <= 64 {
                &mut right
            } else {
                &mut left
            };
            *widened = widened.to(&ty);
        }
        let expr = if is_negation { right.prefixed("-", ty) } else { left.infix(sign, &right, ty) };
        Ok(Index { expr: expr.read_as(Sign::Signed), range })
    }

    fn floor(&mut self, Index { expr, range }: Index, divisor: Int) -> Index {
        let by = Index::from(divisor);
        let ty = Ty::Int(by.bits().max(expr.ty.bits().unwrap_or(32)), Sign::Signed);
        let expr = match ty.bits() {
            _ if range[0] >= 0 => expr.infix("/", &by.expr, ty),
            _ if divisor.count_ones() == 1 => {
                expr.to(&ty).infix(">>", &Expr::atom(divisor.ilog2(), Ty::INT), ty)
            }
            Some(..=64) => self.c.helper("lx_floord", &[expr, by.expr], Ty::LONG),
            _ => {
                let rounds_up = expr.infix("%", &by.expr, ty.clone()).compared("<", &false.into());
                expr.infix("/", &by.expr, ty.clone()).infix("-", &rounds_up, ty)
            }
        };
        Index { expr, range: range.map(|end| end.div_euclid(divisor)) }
    }

    /// `sum + factor * term`, written with a minus where the factor has one.
    fn add_multiple(&self, sum: &Index, factor: Int, term: &Index) -> Wrote<Index> {
        if sum.expr.constant() == Some(0) && factor != -1 {
            return self.combine(&factor.into(), "*", term);
        }
        self.combine(
            sum,
            if factor < 0 { "-" } else { "+" },
            &self.combine(&factor.abs().into(), "*", term)?,
        )
    }

    pub(super) fn aff(&mut self, aff: &Aff) -> Wrote<Index> {
        let mut terms = Vec::new();
        for (atom, factor) in aff.terms() {
            terms.push(match atom {
                Atom::Min(pair) if factor < 0 => {
                    let (a, b) = (self.aff(&-pair[0].clone())?, self.aff(&-pair[1].clone())?);
                    (-factor, self.extreme("lx_max", &a, &b))
                }
                _ => self.term(atom, factor)?,
            });
        }
        terms.sort_by_key(|(factor, _)| *factor < 0);
        let constant = (aff.constant(), Index::from(1));
        let leads = constant.0 > 0 && terms.first().is_some_and(|(factor, _)| *factor < 0);
        terms.insert(if leads { 0 } else { terms.len() }, constant);
        terms
            .iter()
            .try_fold(0.into(), |sum, (factor, term)| self.add_multiple(&sum, *factor, term))
    }

    fn is_turned(&self, atom: &Atom) -> bool {
        matches!(atom, Atom::Var(var) if self.turned.contains(var))
    }

    /// A factor and a value whose product is that of these.
    fn term(&mut self, atom: &Atom, factor: Int) -> Wrote<(Int, Index)> {
        Ok((if self.is_turned(atom) { -factor } else { factor }, self.atom(atom)?))
    }

    /// For a counter that is turned, this is the variable in C.
    fn atom(&mut self, atom: &Atom) -> Wrote<Index> {
        Ok(match atom {
            Atom::Var(var) => {
                let counter = self.vars.get(var).cloned();
                self.narrowed(
                    atom,
                    counter.ok_or(Inexpressible::new("a counter outside its loop"))?,
                )
            }
            Atom::Param(id) => self.param(*id)?,
            Atom::Floor(inner, divisor) => {
                let dividend = self.aff(inner)?;
                self.floor(dividend, *divisor)
            }
            Atom::Min(pair) => {
                let (a, b) = (self.aff(&pair[0])?, self.aff(&pair[1])?);
                self.extreme("lx_min", &a, &b)
            }
            Atom::If(cond, pair) => {
                choose(&self.cond(cond)?, self.aff(&pair[0])?, self.aff(&pair[1])?)
            }
        })
    }

    /// `name` is `lx_min` or `lx_max`.
    pub(super) fn extreme(&mut self, name: &str, a: &Index, b: &Index) -> Index {
        let is_least = name == "lx_min";
        let pick = if is_least { Int::min } else { Int::max };
        let takes_first = if is_least { a.at_most(b) } else { b.at_most(a) };
        let expr = match takes_first.constant() {
            None if a.bits().max(b.bits()) <= 64 => {
                self.c.helper(name, &[a.expr.clone(), b.expr.clone()], Ty::LONG)
            }
            _ => choose(&takes_first, a.clone(), b.clone()).expr,
        };
        Index { expr, range: [0, 1].map(|end| pick(a.range[end], b.range[end])) }
    }

    pub(super) fn param(&mut self, id: ParamId) -> Wrote<Index> {
        let param = &self.program.region.params[id];
        let whole = |expr: Expr| Index { range: range_by_type(&expr), expr };
        let index = match &param.source {
            ParamSource::Value(value) => {
                let value = self.bound(*value)?.read_as(Sign::Signed);
                whole(if value.ty.bits() > Some(64) { value.to(&Ty::LONG) } else { value })
            }
            ParamSource::Unbounded => PARAM_LIMIT.into(),
            ParamSource::Distance(to, from) => {
                let address = Ty::Int(64, Sign::Unsigned);
                let (to, from) = (self.bound(*to)?.to(&address), self.bound(*from)?.to(&address));
                whole(to.infix("-", &from, address).to(&Ty::LONG))
            }
            &ParamSource::Quotient(dividend, divisor) => {
                let (dividend, divisor) = (self.param(dividend)?, self.param(divisor)?);
                let positive = self.extreme("lx_max", &divisor, &1.into());
                whole(dividend.expr.to(&Ty::LONG).infix("/", &positive.expr, Ty::LONG))
            }
            ParamSource::Derived(poly) if self.arithmetic == Arithmetic::Checked => {
                self.poly(poly)?
            }
            ParamSource::Derived(poly) => self.wrapping(poly)?,
        };
        self.used.insert(id);
        Ok(self.narrowed(&Atom::Param(id), index))
    }

    fn narrowed(&self, atom: &Atom, Index { expr, range }: Index) -> Index {
        let [low, high] = self.ranges.get(atom).copied().unwrap_or([Int::MIN, Int::MAX]);
        let [low, high] =
            if self.is_turned(atom) { [high, low].map(Int::saturating_neg) } else { [low, high] };
        Index { expr, range: [range[0].max(low), range[1].min(high)] }
    }

    /// Narrows the ranges of parameters and counters by a condition that holds from here on.
    pub(super) fn learn(&mut self, cond: &Cond) {
        let slacks = cond.conjuncts().iter().flat_map(|part| match part {
            Cond::NonNegative(slack) => vec![slack.clone()],
            Cond::Zero(gap) => vec![gap.clone(), -gap.clone()],
            Cond::All(_) | Cond::Any(_) => Vec::new(),
        });
        for slack in slacks {
            let Ok((atom @ (Atom::Param(_) | Atom::Var(_)), factor)) = slack.terms().exactly_one()
            else {
                continue;
            };
            let [low, high] = self.ranges.entry(atom.clone()).or_insert([Int::MIN, Int::MAX]);
            let room = slack.constant().div_euclid(factor.abs());
            if factor > 0 { *low = (-room).max(*low) } else { *high = room.min(*high) }
        }
    }

    /// The parts of an `&&` or `||`. Each is reached only if those before it had the outcome that `goes_on`,
    /// and compilers warn of one that is then decided.
    fn in_turn(&mut self, parts: &[Cond], goes_on: bool) -> Wrote<Vec<Expr>> {
        let known = self.ranges.clone();
        let tests = parts.iter().map(|part| {
            let test = self.cond(part);
            self.learn(&if goes_on { part.clone() } else { part.negated() });
            test
        });
        let tests = tests.collect();
        self.ranges = known;
        tests
    }

    pub(super) fn cond(&mut self, cond: &Cond) -> Wrote<Expr> {
        let aff = match cond {
            Cond::All(parts) => return self.in_turn(parts, true).map(Expr::all),
            Cond::Any(parts) => return self.in_turn(parts, false).map(Expr::any),
            Cond::NonNegative(aff) | Cond::Zero(aff) => aff,
        };
        // It is solved for its innermost variable.
        let innermost = aff.terms().filter(|(atom, _)| matches!(atom, Atom::Var(_))).last();
        let Some((atom, factor)) = innermost.or(aff.terms().next()) else {
            return Ok(cond.holds(&[], &[]).into());
        };
        let sign = if self.is_turned(atom) { -1 } else { 1 };
        let (left, factor) = (Aff::from(atom.clone()) * (sign * factor.abs()), sign * factor);
        let right = left.clone() - aff.clone() * factor.signum();
        let left = self.aff(&left)?;
        if let Cond::NonNegative(_) = cond {
            return self.limited(&left, &right, factor < 0, true);
        }
        let right = self.aff(&right)?;
        let are_apart = left.range[1] < right.range[0] || right.range[1] < left.range[0];
        Ok(match left.expr.text == right.expr.text {
            false if !are_apart => left.expr.compared("==", &right.expr),
            is_same => is_same.into(),
        })
    }

    /// `value <= limit` if that `is_upper`, and else `value >= limit`; `< n` stands for `<= n - 1`.
    pub(super) fn limited(
        &mut self,
        value: &Index,
        limit: &Aff,
        is_upper: bool,
        folds: bool,
    ) -> Wrote<Expr> {
        let outwards = if is_upper { 1 } else { -1 };
        let is_strict = limit.as_constant().is_none() && limit.constant() == -outwards;
        let limit = self.aff(&(limit.clone() + outwards * Int::from(is_strict)))?;
        let (less, greater) = if is_upper { (value, &limit) } else { (&limit, value) };
        let sign = [[">=", ">"], ["<=", "<"]][usize::from(is_upper)][usize::from(is_strict)];
        let outcome = less.decided(greater, is_strict.into()).filter(|_| folds);
        Ok(outcome.unwrap_or_else(|| value.expr.compared(sign, &limit.expr)))
    }

    pub(super) fn poly(&mut self, poly: &Poly) -> Wrote<Index> {
        if let Some(aff) = poly.as_affine() {
            return self.aff(&aff);
        }
        let longest_first = poly.terms().sorted_by_key(|(monomial, _)| usize::MAX - monomial.len());
        longest_first.into_iter().try_fold(0.into(), |sum, (monomial, aff)| {
            let (factor, mut term) = aff.as_constant().map_or_else(
                || self.aff(aff).map(|term| (1, term)),
                |factor| Ok((factor, 1.into())),
            )?;
            for &id in monomial {
                let param = self.param(id)?;
                term = self.combine(&term, "*", &param)?;
            }
            self.add_multiple(&sum, factor, &term)
        })
    }

    pub(super) fn wrapping(&mut self, poly: &Poly) -> Wrote<Index> {
        let outer = std::mem::replace(&mut self.arithmetic, Arithmetic::Wrapping);
        let value = self.poly(poly);
        self.arithmetic = outer;
        value
    }

    pub(super) fn product(&mut self, factors: &[Aff]) -> Wrote<Index> {
        factors.iter().try_fold(1.into(), |product, factor| {
            let factor = self.aff(factor)?;
            self.combine(&product, "*", &factor)
        })
    }

    /// The number of cells before the one at `subscripts`, given the lengths of the inner dimensions.
    pub(super) fn row_major(&mut self, subscripts: &[Aff], lengths: &[Aff]) -> Wrote<Index> {
        if let [row, column] = subscripts
            && let Some(factors) = Memory::doubled_start(lengths, row)
        {
            let (doubled, column) = (self.product(&factors)?, self.aff(column)?);
            let start = self.floor(doubled, 2);
            return self.combine(&start, "+", &column);
        }
        let (Some((last, outer)), Some(rank)) =
            (subscripts.split_last(), subscripts.len().checked_sub(1))
        else {
            return Ok(0.into());
        };
        let Some(length) = rank.checked_sub(1).and_then(|at| lengths.get(at)) else {
            return self.aff(last);
        };
        let (rows, length) = (self.row_major(outer, lengths)?, self.aff(length)?);
        let mut sum = self.combine(&rows, "*", &length)?;
        if let Some(start) = sum.expr.constant() {
            return self.aff(&(last.clone() + start));
        }
        for (atom, factor) in last.terms() {
            let (factor, term) = self.term(atom, factor)?;
            sum = self.add_multiple(&sum, factor, &term)?;
        }
        self.add_multiple(&sum, last.constant(), &1.into())
    }
}

pub fn choose(test: &Expr, yes: Index, no: Index) -> Index {
    match test.constant() {
        Some(0) => no,
        Some(_) => yes,
        None => Index {
            expr: test.choice(
                &yes.expr,
                &no.expr,
                Ty::Int(yes.bits().max(no.bits()), Sign::Signed),
            ),
            range: [yes.range[0].min(no.range[0]), yes.range[1].max(no.range[1])],
        },
    }
}
