//! Why a loop nest has no description.

use crate::contracts::Objection;
use crate::isl;
use crate::llvm::{Value, demangle};
use crate::model::Location;

/// What stands in the way, in the source's terms. Remedies are the driver's, which tries them first.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("it calls `{}`, which is not defined here, and may touch memory or not return", demangle(.0))]
    Call(String),
    #[error("it calls a function through a pointer, or holds assembly")]
    IndirectCall,
    #[error("it starts or joins OpenMP's threads; each thread's share is optimised by itself")]
    Threads,
    #[error("it calls `{}`, which was not inlined because {why}", demangle(.0), why = .1)]
    Helper(String, Unfit),
    #[error("volatile and atomic accesses must keep their order")]
    Ordered,
    #[error("it catches an exception, or has objects to destroy if one is thrown")]
    Exception,
    #[error("it allocates on the stack in each iteration")]
    Allocation,
    #[error("it has an instruction that lxform does not model: {0}")]
    Instruction(String),
    #[error(
        "it is already vectorised; if LLVM did that, make the IR with -O2 -Xclang \
         -disable-llvm-passes instead"
    )]
    Vectorised,
    #[error(
        "LLVM has already unrolled it; make the IR with -O2 -Xclang -disable-llvm-passes instead"
    )]
    Unrolled,
    #[error(transparent)]
    Contract(#[from] Objection),
    #[error("the function calls setjmp, or another function that returns twice")]
    ReturnsTwice,
    #[error("the function jumps into the middle of a loop, or to a computed label")]
    Irreducible,
    #[error("it is left in more than one way, by break, return or goto")]
    Exits,
    #[error("its number of iterations depends on data, or is not affine in the outer counters")]
    Bound,
    #[error("its test reads no counter that is a local variable")]
    NoCounter,
    #[error("only data ends a loop in it, and the language allows that loop to run for ever")]
    Endless,
    #[error("a check that can end the program depends on data, so it cannot be made in advance")]
    Failure,
    #[error("it goes through a pointer that changes from one iteration to the next")]
    MovingBase,
    #[error("the subscripts of {0} fit no one shape of rows and columns")]
    Shape(String),
    #[error("{0} has a subscript that is not affine, and may overlap {1}")]
    MayOverlap(String, String),
    #[error(
        "a store to a row may change a size or pointer in memory, so it is not known how long the \
         tables are"
    )]
    TableLength,
    #[error("no type information shows that the stores leave the inner tables of rows as they are")]
    InnerTables,
    #[error("variables trade values in each iteration")]
    Swap,
    #[error("it has more than {1} {0}, which is lxform's limit")]
    TooLarge(&'static str, usize),
    #[error(transparent)]
    Analysis(#[from] isl::Error),
}

/// Why a function that is defined in the module was not inlined. Functions are named by symbol.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unfit {
    #[error("`{}` is marked noinline", demangle(.0))]
    Noinline(String),
    #[error("it leads to a call of `{}`, which may touch memory or not return", demangle(.0))]
    Calls(String),
    #[error("it calls a function through a pointer, or holds assembly")]
    CallsIndirectly,
    #[error("it starts or joins OpenMP's threads")]
    Threads,
    #[error("it never returns")]
    NeverReturns,
    #[error("it is recursive")]
    Recursive,
    #[error("it is too long for a region, or has large arrays")]
    TooLarge,
    #[error("its loops have a plan of their own")]
    Ordered,
    #[error("it is compiled for another target")]
    Target,
    #[error("that would show nothing that could be reordered across the calls")]
    ShowsNothing,
    #[error("its attributes or its linkage forbid that")]
    Refused,
}

/// An obstacle and its place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub obstacle: Obstacle,
    pub location: Option<Location>,
}

/// Why one attempt at a region failed.
pub(super) enum Failure {
    Refused(Refusal),
    /// Reading this value as an affine expression needs an assumption that is never true.
    Distrust(Value),
    /// Data decides whether this loop is left at this branch.
    EndedByData(usize, Value),
}

pub(super) type Attempt<T> = Result<T, Failure>;

impl Obstacle {
    pub(super) fn at(self, culprit: Value) -> Failure {
        Failure::Refused(Refusal { obstacle: self, location: culprit.location() })
    }

    pub fn is_call(&self) -> bool {
        matches!(self, Self::Call(_) | Self::IndirectCall | Self::Threads | Self::Helper(..))
    }

    /// The remark's name; opt's, where opt has one.
    pub fn remark_name(&self) -> &'static str {
        match self {
            Self::Call(_) | Self::IndirectCall | Self::Threads | Self::Helper(..) => "CallInst",
            Self::Ordered => "OrderedAccess",
            Self::Contract(Objection::Declared { name, .. }) if name == "strictfp" => {
                "OrderedAccess"
            }
            Self::Contract(Objection::Off) => "Disabled",
            Self::Contract(_) => "Contract",
            Self::Exits | Self::Failure => "ExitingNotLatch",
            Self::Bound | Self::NoCounter | Self::Endless => "UnsupportedStructureInner",
            Self::Swap => "UnsupportedPHIOuter",
            Self::Vectorised => "AlreadyVectorised",
            Self::Unrolled => "AlreadyUnrolled",
            Self::MovingBase
            | Self::Shape(_)
            | Self::MayOverlap(..)
            | Self::TableLength
            | Self::InnerTables => "UnsupportedAccess",
            Self::TooLarge("levels", _) => "UnsupportedLoopNestDepth",
            Self::Analysis(error) if error.is_internal() => "InternalFault",
            _ => "UnsupportedLoop",
        }
    }
}

impl From<Obstacle> for Failure {
    fn from(obstacle: Obstacle) -> Self {
        Failure::Refused(Refusal { obstacle, location: None })
    }
}

impl From<isl::Error> for Failure {
    fn from(error: isl::Error) -> Self {
        Obstacle::from(error).into()
    }
}
