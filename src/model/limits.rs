//! What may not be done to a statement, and who says so. `schedule::permitted` enforces it.

use super::{Action, Region, Statement};

/// Why something is forbidden.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error("a pragma forbids it")]
    Pragma,
    #[error("a pragma has LLVM vectorise a loop in a way that lxform may not")]
    VectorPragma,
    /// clang writes this for a pragma on each loop, and for `-O1` and `-fno-unroll-loops` too.
    #[error("unrolling is off for all of these loops, by pragmas, -fno-unroll-loops or -O1")]
    UnrollingOff,
    #[error("{0} forbids it")]
    Option(&'static str),
    #[error("the function's attribute {0} forbids it")]
    Attribute(&'static str),
    #[error("the target's vector unit does not round as its scalar unit does")]
    VectorRounding,
    #[error("this file defines the library function, which might then call itself")]
    OwnLibrary,
    #[error("the target's stacks are too small")]
    SmallStack,
    #[error("the profile or __builtin_expect says that they seldom run")]
    Cold,
}

/// For each technique that is forbidden, the cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    pub vectors: Option<Cause>,
    pub unrolling: Option<Cause>,
    /// Calls of `memset`, `memcpy` and `memmove` in place of loops.
    pub idioms: Option<Cause>,
    /// Packed copies on the stack.
    pub packing: Option<Cause>,
    /// Loads of cells that the source may leave alone.
    pub extra_loads: Option<Cause>,
    /// Any step that the user has not named.
    pub planning: Option<Cause>,
}

impl Limits {
    /// All that either forbids.
    pub fn and(self, other: Limits) -> Limits {
        // The one cause that a named step overrules gives way to any other.
        let firm = self.unrolling.filter(|&cause| cause != Cause::UnrollingOff);
        Limits {
            vectors: self.vectors.or(other.vectors),
            unrolling: firm.or(other.unrolling).or(self.unrolling),
            idioms: self.idioms.or(other.idioms),
            packing: self.packing.or(other.packing),
            extra_loads: self.extra_loads.or(other.extra_loads),
            planning: self.planning.or(other.planning),
        }
    }
}

impl Region {
    /// Adds `limits` to those of every statement.
    pub fn restrict(&mut self, limits: Limits) {
        for statement in self.statements.values_mut() {
            statement.limits = statement.limits.and(limits);
        }
    }

    /// Lifts the limits that bind only the planner, for steps that the user has named.
    pub fn admit_named_steps(&mut self) {
        for statement in self.statements.values_mut() {
            statement.limits.planning = None;
            statement.limits.unrolling.take_if(|cause| *cause == Cause::UnrollingOff);
        }
    }

    /// All that is forbidden to some statement.
    pub fn limits(&self) -> Limits {
        self.statements.values().fold(Limits::default(), |all, next| all.and(next.limits))
    }

    /// Gives each statement the limits that the pragmas of the loops around it set.
    pub fn obey_pragmas(&mut self) {
        let is_blanket = self.loops.values().all(|source| source.hints.no_unroll);
        let unrolling = if is_blanket { Cause::UnrollingOff } else { Cause::Pragma };
        for statement in self.statements.values_mut() {
            for (counter, &id) in statement.loops.iter().enumerate() {
                let hints = self.loops[id].hints;
                let is_licensed = hints.asks_for_vectors && needs_licence(statement, counter);
                statement.limits = statement.limits.and(Limits {
                    vectors: hints.no_vectorize.then_some(Cause::Pragma),
                    unrolling: (hints.no_jam.then_some(Cause::Pragma))
                        .or(hints.no_unroll.then_some(unrolling)),
                    planning: (hints.only_forced.then_some(Cause::Pragma))
                        .or(is_licensed.then_some(Cause::VectorPragma)),
                    ..Limits::default()
                });
            }
        }
    }
}

/// Whether vectors along this counter rest on a pragma's word: that a floating-point sum may be
/// reordered, or that computed addresses differ. New loops would lose that word, and the speed.
fn needs_licence(statement: &Statement, counter: usize) -> bool {
    let Action::Assign { value, .. } = statement.action else { return false };
    let target = statement.target();
    let may_reorder = statement.nodes[value].is_integer || statement.reassociates;
    target.address.is_some() || !(target.uses(counter) || may_reorder)
}
