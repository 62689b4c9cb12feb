//! Piecewise affine subscripts, as at an array's borders: clamped, mirrored or wrapped round.

use super::{Access, Aff, Atom, Cond, Int};

/// Says which of two expressions a condition chooses, if that is known.
pub type Oracle<'a> = &'a mut dyn FnMut(&Cond, &[Aff; 2]) -> Option<bool>;

impl Aff {
    /// `self`, brought into `0..period` by adding or taking away one period.
    pub fn wrapped_once(self, period: Aff) -> Aff {
        let up = Aff::choose(self.clone().at_least(0), 0.into(), period.clone());
        let down = Aff::choose(self.clone().at_most(period.clone() - 1), 0.into(), -period);
        self + up + down
    }

    /// The expression without the minima and choices that `oracle` decides.
    pub fn settled(&self, oracle: Oracle) -> Aff {
        self.terms().fold(self.constant().into(), |sum: Aff, (atom, factor)| {
            let (cond, pair) = match atom {
                Atom::Min(pair) => (pair[0].clone().at_most(pair[1].clone()), pair),
                Atom::If(cond, pair) => (Cond::clone(cond), pair),
                Atom::Floor(inner, by) => {
                    return sum + inner.settled(oracle).floor_div(*by) * factor;
                }
                Atom::Var(_) | Atom::Param(_) => return sum + Aff::from(atom.clone()) * factor,
            };
            let value = match oracle(&cond, pair) {
                Some(holds) => pair[usize::from(!holds)].settled(oracle),
                None => {
                    let [yes, no] = pair.each_ref().map(|side| side.settled(oracle));
                    if let Atom::Min(_) = atom {
                        yes.minimum(no)
                    } else {
                        Aff::choose(cond, yes, no)
                    }
                }
            };
            sum + value * factor
        })
    }

    /// What the expression is away from the borders that `counter` meets, and where that is.
    pub fn interior(&self, counter: usize) -> (Aff, Cond) {
        let mut conds = Vec::new();
        let straight = self.settled(&mut |cond, pair| {
            let holds = cond.uses(counter).then(|| usually_holds(cond, pair))?;
            conds.push(if holds { cond.clone() } else { cond.negated() });
            Some(holds)
        });
        (straight, Cond::all(conds))
    }
}

impl Cond {
    /// The same condition, with a case for each side of each choice in its expressions, unless one
    /// comparison would take too many.
    pub fn in_cases(&self) -> Option<Cond> {
        const MOST_CASES: usize = 256;
        match self {
            Cond::All(parts) => {
                parts.iter().map(Cond::in_cases).collect::<Option<Vec<_>>>().map(Cond::all)
            }
            Cond::Any(parts) => {
                parts.iter().map(Cond::in_cases).collect::<Option<Vec<_>>>().map(Cond::any)
            }
            _ => self.cases(&mut { MOST_CASES }),
        }
    }

    fn cases(&self, fuel: &mut usize) -> Option<Cond> {
        let mut each =
            |parts: &[Cond]| parts.iter().map(|part| part.cases(fuel)).collect::<Option<Vec<_>>>();
        let (aff, test): (_, fn(Aff) -> Cond) = match self {
            Cond::All(parts) => return each(parts).map(Cond::all),
            Cond::Any(parts) => return each(parts).map(Cond::any),
            Cond::NonNegative(aff) => (aff, |aff| aff.at_least(0)),
            Cond::Zero(aff) => (aff, |aff| aff.equals(0)),
        };
        let Some(choice) = first_choice(aff) else { return Some(self.clone()) };
        *fuel = fuel.checked_sub(1)?;
        let case = |(holds, when): (bool, Cond)| {
            when.and(test(aff.settled(&mut |cond, _| (cond == choice).then_some(holds))))
        };
        Cond::Any([(true, choice.clone()), (false, choice.negated())].map(case).into()).cases(fuel)
    }
}

fn first_choice(aff: &Aff) -> Option<&Cond> {
    aff.terms().find_map(|(atom, _)| match atom {
        Atom::If(cond, _) => Some(&**cond),
        Atom::Min(pair) => pair.iter().find_map(first_choice),
        Atom::Floor(inner, _) => first_choice(inner),
        Atom::Var(_) | Atom::Param(_) => None,
    })
}

/// The usual side of a choice moves with the counters, or adds nothing. If that does not tell,
/// it is the side that is taken well within a large array.
fn usually_holds(cond: &Cond, pair: &[Aff; 2]) -> bool {
    const WITHIN: Int = 8;
    const LARGE: Int = 1000;
    let [yes, no] = pair.each_ref().map(|side| (side.has_vars(), side.as_constant() == Some(0)));
    let typical = |atom: &Atom| Some(if let Atom::Var(_) = atom { WITHIN } else { LARGE }.into());
    if yes == no { cond.substitute(&typical) == Cond::TRUE } else { yes > no }
}

impl Access {
    /// Where no subscript meets a border along `counter`.
    pub fn interior(&self, counter: usize) -> Cond {
        Cond::all(self.subscripts.iter().map(|subscript| subscript.interior(counter).1))
    }

    /// The access as it is there.
    pub fn straightened(&self, counter: usize) -> Access {
        let subscripts =
            self.subscripts.iter().map(|subscript| subscript.interior(counter).0).collect();
        Access { subscripts, ..self.clone() }
    }

    /// [`is_contiguous_in`](Self::is_contiguous_in), but for the borders.
    pub fn is_mostly_contiguous_in(&self, counter: usize) -> bool {
        self.is_contiguous_in(counter) || self.straightened(counter).is_contiguous_in(counter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn too_many_cases_are_refused() {
        let step = |at| Aff::choose(Aff::var(0).at_least(at), 1.into(), 0.into());
        let sum = (0..40).map(step).fold(Aff::default(), |sum, term| sum + term);
        assert_eq!(sum.at_least(9).in_cases(), None);
    }

    #[test]
    fn the_interior_is_straight_and_has_the_same_values() {
        let (x, last) = (Aff::var(0) - 2, Aff::from(19));
        let mirrored = Aff::choose(x.clone().at_most(-1), -x.clone(), x.clone());
        let clamped = x.clone().minimum(last.clone()).maximum(0.into());
        for piecewise in [clamped, mirrored, x.clone().wrapped_once(last + 1)] {
            let (straight, within) = piecewise.interior(0);
            assert_eq!(straight, x);
            assert!((3..=21).all(|at| within.holds(&[at], &[])), "{within:?}");
            for at in (-9..30).filter(|&at| within.holds(&[at], &[])) {
                assert_eq!(piecewise.evaluate(&[at], &[]), at - 2);
            }
            let is_low = piecewise.floor_div(2).at_most(3);
            let cases = is_low.in_cases().unwrap();
            assert!(cases.expressions().into_iter().all(|aff| first_choice(aff).is_none()));
            assert!((-9..30).all(|at| cases.holds(&[at], &[]) == is_low.holds(&[at], &[])));
        }
    }
}
