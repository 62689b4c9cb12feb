//! The bounds of the new loops, by Fourier-Motzkin elimination.

use itertools::{Itertools, iproduct};
use num_integer::Integer;

use crate::isl::{self, Set};
use crate::model::{Aff, Atom, Cond, Int, Notation, Region, one_var, unique};
use crate::report::explain::working::{Elimination, Level};
use crate::schedule::{LoopKind, Placed, Schedule, Step};

/// The most nests that are worked through, and the most inequalities in one system.
const MOST_NESTS: usize = 8;
const MOST_INEQUALITIES: usize = 64;

/// For the longest start of `steps` after which all loops are affine or plain tiles.
pub fn eliminations(original: &Schedule, steps: &[Step]) -> isl::Result<Vec<Elimination>> {
    let mut best = None;
    let mut state = original.clone();
    for (at, step) in steps.iter().enumerate() {
        let Ok(next) = state.then(step) else { break };
        state = next;
        if state.placed().iter().any(|placed| System::of(&state.region, placed).is_none()) {
            break;
        } else if state.roots != original.roots && !matches!(step, Step::Cutoff(_)) {
            best = Some((state.clone(), &steps[..=at]));
        }
    }
    let Some((schedule, steps)) = best else { return Ok(Vec::new()) };
    let placed = schedule.placed().into_iter().filter(|placed| !placed.loops.is_empty());
    let systems = placed.filter_map(|placed| {
        Some((
            schedule.statement(placed.leaf).name.to_string(),
            System::of(&schedule.region, &placed)?,
        ))
    });
    let alike = systems.chunk_by(|(_, system)| system.clone());
    let mut found = Vec::new();
    for (system, members) in alike.into_iter().take(MOST_NESTS) {
        let statements = members.map(|member| member.0).collect();
        found.push(system.solve(&schedule.region, statements, steps)?);
    }
    Ok(found)
}

/// `Var(n)` is the counter of the `n`th new loop.
#[derive(Clone, PartialEq)]
struct System {
    names: Vec<String>,
    /// Each of the source's counters, in the new ones.
    inverse: Vec<(String, Aff)>,
    /// Each is at least 0.
    inequalities: Vec<Aff>,
}

impl System {
    fn of(region: &Region, Placed { leaf, loops, .. }: &Placed) -> Option<System> {
        let (statement, new) = (&region.statements[leaf.statement], loops.len());
        let is_plain = |kind| {
            matches!(
                kind,
                LoopKind::Sequential | LoopKind::Parallel | LoopKind::Idiom | LoopKind::Dot
            )
        };
        loops.iter().all(|node| is_plain(node.kind)).then_some(())?;
        // The source's counters follow the new ones, until equations have removed them.
        let mut inverse = (0..statement.depth()).map(|depth| Aff::var(new + depth)).collect_vec();
        let (mut equations, mut inequalities) = (Vec::new(), Vec::new());
        for part in statement.domain.clone().and(leaf.filter.clone()).at(&inverse).conjuncts() {
            match part {
                Cond::NonNegative(aff) => inequalities.push(aff.clone()),
                Cond::Zero(aff) => inequalities.extend([aff.clone(), -aff.clone()]),
                _ => return None,
            }
        }
        for (var, row) in leaf.rows.iter().map(|row| row.at(&inverse)).enumerate() {
            match row.terms().find(|(atom, _)| matches!(atom, Atom::Floor(..))) {
                Some((tile @ Atom::Floor(inner, size), 1)) => {
                    let start = (Aff::var(var) - row.clone() + Aff::from(tile.clone())) * *size;
                    let offset = (**inner).clone() - start;
                    inequalities.extend([offset.clone(), -offset + (size - 1)]);
                }
                _ => equations.push(row.clone() - Aff::var(var)),
            }
        }
        equations.iter().chain(&inequalities).all(Aff::is_linear).then_some(())?;
        let mut unknown = (new..new + statement.depth()).collect_vec();
        while !unknown.is_empty() {
            let mut pivots = iproduct!(0..equations.len(), 0..unknown.len());
            let (at, which) =
                pivots.find(|&(at, which)| equations[at].coefficient(unknown[which]).abs() == 1)?;
            let (equation, var) = (equations.remove(at), unknown.remove(which));
            let with = one_var(var, Aff::var(var) - equation.clone() * equation.coefficient(var));
            for aff in equations.iter_mut().chain(&mut inequalities).chain(&mut inverse) {
                *aff = aff.substitute(&with);
            }
        }
        inequalities.extend(equations.into_iter().flat_map(|aff| [aff.clone(), -aff]));

        let old = statement.loops.iter().map(|&id| region.loops[id].dimension()).collect_vec();
        let mut names = Vec::<String>::new();
        for (var, node) in loops.iter().enumerate() {
            let name = match inverse.iter().position(|aff| *aff == Aff::var(var)) {
                Some(depth) => old[depth].clone(),
                None => {
                    let name = region.counter_for(node.name, node.source);
                    if old.contains(&name) { name + "'" } else { name }
                }
            };
            names.push(unique(name, |name| names.iter().any(|taken| taken == name)));
        }
        Some(System { names, inverse: old.into_iter().zip(inverse).collect(), inequalities })
    }

    fn solve(
        &self,
        region: &Region,
        statements: Vec<String>,
        steps: &[Step],
    ) -> isl::Result<Elimination> {
        let name = |atom: &Atom| match *atom {
            Atom::Var(var) => self.names[var].clone(),
            Atom::Param(param) => region.params[param].name.clone(),
            _ => String::new(),
        };
        let notation = Notation { name: &name, isl: false };
        let texts = |all: &[Aff]| {
            all.iter().map(|aff| notation.cond(&aff.clone().at_least(0))).collect_vec()
        };
        let mut system = self.inequalities.iter().filter_map(tightened).unique().collect_vec();
        let (inequalities, mut levels) = (texts(&system), Vec::new());
        for var in (0..self.names.len()).rev() {
            let signed = |sign| {
                system
                    .iter()
                    .filter(|aff| aff.coefficient(var).signum() == sign)
                    .cloned()
                    .collect_vec()
            };
            let [lower, upper, rest] = [1, -1, 0].map(signed);
            let paired = iproduct!(&lower, &upper).map(|(low, high)| {
                low.clone() * -high.coefficient(var) + high.clone() * low.coefficient(var)
            });
            let derived =
                paired.filter_map(|aff| tightened(&aff)).unique().filter(|aff| !rest.contains(aff));
            let derived = self.irredundant(derived.collect(), &rest)?;
            let bound = |aff: &Aff| {
                let factor = aff.coefficient(var);
                let numerator =
                    notation.aff(&((Aff::var(var) * factor - aff.clone()) * factor.signum()));
                match factor {
                    1 | -1 => numerator,
                    2.. => format!("ceild({numerator}, {factor})"),
                    _ => format!("floord({numerator}, {})", -factor),
                }
            };
            levels.push(Level {
                counter: self.names[var].clone(),
                lower: lower.iter().map(bound).collect(),
                upper: upper.iter().map(bound).collect(),
                derived: texts(&derived),
            });
            system = [rest, derived].concat();
        }
        levels.reverse();
        Ok(Elimination {
            steps: steps.iter().map(Step::to_string).collect(),
            inverse: self
                .inverse
                .iter()
                .map(|(old, aff)| (old.clone(), notation.aff(aff)))
                .map(Into::into)
                .collect(),
            statements,
            inequalities,
            levels,
        })
    }

    /// Drops each of `derived` that the others and `given` imply. That only widens outer loops by
    /// iterations in which the inner ones are empty, so a system that is too long may be cut short.
    fn irredundant(&self, mut derived: Vec<Aff>, given: &[Aff]) -> isl::Result<Vec<Aff>> {
        derived.truncate(MOST_INEQUALITIES);
        for at in (0..derived.len()).rev() {
            let doubted = derived.remove(at);
            let others = Cond::all(derived.iter().chain(given).map(|aff| aff.clone().at_least(0)));
            if Set::new(self.names.len(), &others).meets(&doubted.clone().at_most(-1))? {
                derived.insert(at, doubted);
            }
        }
        Ok(derived)
    }
}

/// `aff >= 0` with the least factors that integers allow, unless it has no variable.
fn tightened(aff: &Aff) -> Option<Aff> {
    let divisor = aff.terms().fold(0, |gcd: Int, (_, factor)| gcd.gcd(&factor));
    (divisor > 0).then(|| aff.floor_div(divisor))
}
