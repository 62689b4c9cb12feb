//! From a legal schedule to loops, buffers and vectors, all as plain data.

mod buffers;
mod carry;
mod dot;
mod edges;
mod hold;
mod idle;
mod in_place;
mod lanes;
mod parking;
mod program;
mod range;
mod scan;
#[cfg(test)]
mod tests;
mod threads;
mod tiles;
pub mod validate;

pub use carry::may_carry;
pub use dot::DotUnit;
pub use edges::{may_speculate, speculated};
pub use program::*;

use crate::isl::{self, Set};
use crate::model::{Aff, Cond, Int, LoopId, Passes, Statement, StmtId};
use crate::schedule::{Leaf, Legal, LoopKind, StepError, Storage};

/// The most operations that the new code of one region may have.
pub const CODE_BUDGET: usize = 20_000;

/// Why a legal schedule gets no code.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unlowered {
    #[error("its loop bounds could overflow 64 bits")]
    Overflow,
    #[error("its code would have more than {CODE_BUDGET} operations")]
    TooLarge,
    #[error("its buffers would take more than {} KiB of stack", Storage::FRAME_BYTES >> 10)]
    Frame,
    #[error(transparent)]
    Step(#[from] StepError),
    #[error(transparent)]
    Analysis(#[from] isl::Error),
}

/// A leaf, or the copy that fills a packed tile, with everything in terms of its rows.
#[derive(Clone)]
struct Unit {
    /// The leaf that it comes from, if any.
    leaf: Option<Leaf>,
    /// The position at each level, its own last.
    path: Vec<Int>,
    levels: Vec<Level>,
    /// The values of the rows at which it runs.
    instances: Set,
    /// `Var(n)` is the `n`th row.
    run: Run,
}

#[derive(Clone)]
struct Level {
    name: ForLabel,
    source: Option<LoopId>,
    kind: LoopKind,
}

/// `vector_bytes` is the size of the target's vector registers.
pub fn lower(legal: &Legal, vector_bytes: u32) -> Result<Program, Unlowered> {
    if !legal.frame().fits() {
        return Err(Unlowered::Frame);
    }
    let schedule = legal.schedule();
    let is_tiled = |kind: LoopKind| kind.lanes().is_some() || kind == LoopKind::Dot;
    let mut program = Program {
        region: (*schedule.region).clone(),
        in_place: in_place::pairs(schedule),
        cutoffs: schedule.cutoffs.clone(),
        has_register_tiles: schedule.loops().iter().any(|(_, node)| is_tiled(node.kind)),
        ..Program::default()
    };
    let mut units = buffers::units(legal, &mut program)?;
    buffers::add_loop_bytes(&mut program);
    parking::add_statements(schedule, &mut program);
    units.iter_mut().for_each(tiles::spread);
    program.threads = threads::Threads::of(legal, &program);
    let mut code = scan::generate(schedule, &program, &units, vector_bytes)?;
    idle::skip(&mut code, &Set::universe(0), &program)?;
    let code = lanes::separate_full_tiles(code);
    let code =
        replace_loops(code, None, &mut |own, around| hold::accumulators(own, around, &mut program));
    program.code = replace_loops(code, None, &mut |own, _| carry::recurrences(own, &mut program));
    if program.operations() > CODE_BUDGET {
        return Err(Unlowered::TooLarge);
    }
    if range::fits(&program) { Ok(program) } else { Err(Unlowered::Overflow) }
}

/// Replaces the outermost loops for which `with` has other code. It is given a loop, and the variable
/// of the one `around` that.
fn replace_loops(
    code: Vec<Code>,
    around: Option<usize>,
    with: &mut impl FnMut(&For, Option<usize>) -> Option<Vec<Code>>,
) -> Vec<Code> {
    let one = |code| match code {
        Code::If { cond, yes, no } => {
            Code::branch(cond, replace_loops(yes, around, with), replace_loops(no, around, with))
        }
        Code::For(own) => with(&own, around).unwrap_or_else(|| {
            vec![Code::For(For { body: replace_loops(own.body, Some(own.var), with), ..own })]
        }),
        other => vec![other],
    };
    code.into_iter().flat_map(one).collect()
}

impl Run {
    /// The instance that a search `along` one counter tests: `Var(0)` is its line, and `Var(1)` its place there.
    pub fn probe(passes: &Passes, along: usize) -> Run {
        let mut counters: Vec<_> = passes.bounds.iter().map(|[first, _]| first.clone()).collect();
        for (var, counter) in
            [1 - along, along].map(|which| passes.counters[which]).into_iter().enumerate()
        {
            counters[counter] = counters[counter].clone() + Aff::var(var);
        }
        Run::unbuffered(passes.id, &passes.statement, counters)
    }

    /// An instance whose accesses go to the statement's own arrays.
    fn unbuffered(id: StmtId, statement: &Statement, counters: Vec<Aff>) -> Run {
        let places = statement.accesses.iter().map(|access| Place {
            store: Store::Array(access.array),
            subscripts: access.subscripts.iter().map(|subscript| subscript.at(&counters)).collect(),
        });
        Run::new(id, counters.clone(), places.collect())
    }

    fn new(statement: StmtId, counters: Vec<Aff>, places: Vec<Place>) -> Run {
        Run {
            statement,
            counters,
            places,
            lanes: None,
            mask: Cond::TRUE,
            reordered: false,
            private_from: None,
            fetch_along: None,
            stand_ins: None,
        }
    }
}
