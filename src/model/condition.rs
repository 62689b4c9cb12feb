//! Conditions on quasi-affine expressions.

use super::affine::{Aff, Atom, Int, Substitution, vars_from};

/// A set of integer points.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cond {
    NonNegative(Aff),
    Zero(Aff),
    All(Vec<Cond>),
    Any(Vec<Cond>),
}

impl Default for Cond {
    fn default() -> Self {
        Cond::TRUE
    }
}

impl From<bool> for Cond {
    fn from(holds: bool) -> Self {
        if holds { Cond::TRUE } else { Cond::Any(Vec::new()) }
    }
}

impl Cond {
    pub const TRUE: Cond = Cond::All(Vec::new());

    pub fn all(parts: impl IntoIterator<Item = Cond>) -> Cond {
        Self::join(parts, true)
    }

    pub fn any(parts: impl IntoIterator<Item = Cond>) -> Cond {
        Self::join(parts, false)
    }

    fn join(parts: impl IntoIterator<Item = Cond>, all: bool) -> Cond {
        let mut flat = Vec::new();
        for part in parts {
            match (part, all) {
                (Cond::All(inner), true) | (Cond::Any(inner), false) => flat.extend(inner),
                (part, _) if part.as_constant().is_some() => return part,
                (part, _) if flat.contains(&part) => {}
                (part, _) => flat.push(part),
            }
        }
        match (flat.len(), all) {
            (1, _) => flat.remove(0),
            (_, true) => Cond::All(flat),
            (_, false) => Cond::Any(flat),
        }
    }

    pub fn and(self, other: Cond) -> Cond {
        Cond::all([self, other])
    }

    pub fn negated(&self) -> Cond {
        match self {
            Cond::NonNegative(aff) => aff.clone().at_most(-1),
            Cond::Zero(aff) => Cond::any([aff.clone().at_most(-1), aff.clone().at_least(1)]),
            Cond::All(parts) => Cond::any(parts.iter().map(Cond::negated)),
            Cond::Any(parts) => Cond::all(parts.iter().map(Cond::negated)),
        }
    }

    pub fn as_constant(&self) -> Option<bool> {
        match self {
            Cond::All(parts) if parts.is_empty() => Some(true),
            Cond::Any(parts) if parts.is_empty() => Some(false),
            _ => None,
        }
    }

    /// The conditions that must all hold.
    pub fn conjuncts(&self) -> &[Cond] {
        if let Cond::All(parts) = self { parts } else { std::slice::from_ref(self) }
    }

    /// The expressions that are compared with zero.
    pub fn expressions(&self) -> Vec<&Aff> {
        match self {
            Cond::NonNegative(aff) | Cond::Zero(aff) => vec![aff],
            Cond::All(parts) | Cond::Any(parts) => {
                parts.iter().flat_map(Cond::expressions).collect()
            }
        }
    }

    pub fn mentions(&self, test: &mut dyn FnMut(&Atom) -> bool) -> bool {
        self.expressions().into_iter().any(|aff| aff.mentions(test))
    }

    pub fn uses(&self, var: usize) -> bool {
        self.mentions(&mut |atom| *atom == Atom::Var(var))
    }

    pub fn substitute(&self, with: Substitution) -> Cond {
        match self {
            Cond::NonNegative(aff) => aff.substitute(with).at_least(0),
            Cond::Zero(aff) => aff.substitute(with).equals(0),
            Cond::All(parts) => Cond::all(parts.iter().map(|part| part.substitute(with))),
            Cond::Any(parts) => Cond::any(parts.iter().map(|part| part.substitute(with))),
        }
    }

    /// The condition with `values[n]` in place of `Var(n)`.
    pub fn at(&self, values: &[Aff]) -> Cond {
        self.substitute(&vars_from(values))
    }

    pub fn holds(&self, vars: &[Int], params: &[Int]) -> bool {
        match self {
            Cond::NonNegative(aff) => aff.evaluate(vars, params) >= 0,
            Cond::Zero(aff) => aff.evaluate(vars, params) == 0,
            Cond::All(parts) => parts.iter().all(|part| part.holds(vars, params)),
            Cond::Any(parts) => parts.iter().any(|part| part.holds(vars, params)),
        }
    }
}
