//! Why a loop nest has no description.

use crate::contracts::Objection;
use crate::isl;
use crate::llvm::Value;
use crate::model::Location;

/// What stands in the way, in the source's terms, with the change that would remove it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error(
        "it calls {0}, which may touch memory or not return; define it in this file so that it \
         can be inlined, or declare it __attribute__((const))"
    )]
    Call(String),
    #[error(
        "it calls {0}, which may touch memory and was not inlined; a helper must be small, hold at \
         most one level of loop, call nothing unknown, have the same target, and not be marked \
         noinline"
    )]
    Helper(String),
    #[error("volatile and atomic accesses must keep their order")]
    Ordered,
    #[error("it may throw or catch an exception; mark the functions it calls noexcept")]
    Exception,
    #[error("it allocates on the stack in each iteration; declare the array outside the loops")]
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
    #[error(
        "it is left in more than one way, by break, return or goto; test once, in the loop's head"
    )]
    Exits,
    #[error(
        "its number of iterations depends on data, or is not affine in the outer counters; compute \
         the bound before the nest"
    )]
    Bound,
    #[error(
        "its test reads no counter that is a local variable; if the counter is a global or behind \
         a pointer, declare it in the loop's head"
    )]
    NoCounter,
    #[error("a check that can end the program depends on data, so it cannot be made in advance")]
    Failure,
    #[error(
        "it goes through a pointer that changes from one iteration to the next; index one array, \
         or load the row from one table outside any test of the data"
    )]
    MovingBase,
    #[error("the subscripts of {0} fit no one shape of rows and columns")]
    Shape(String),
    #[error(
        "{0} has a subscript that is not affine, and may overlap {1}; declare the pointers restrict"
    )]
    MayOverlap(String, String),
    #[error(
        "a store to a row may change a size or pointer in memory, so it is not known how long the \
         tables are; copy the sizes and tables to local variables before the loops"
    )]
    TableLength,
    #[error("variables trade values in each iteration; index an array instead")]
    Swap,
    #[error("it has more than {1} {0}, which is lxform's limit")]
    TooLarge(&'static str, usize),
    #[error(transparent)]
    Budget(#[from] isl::Error),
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
}

pub(super) type Attempt<T> = Result<T, Failure>;

impl Obstacle {
    pub(super) fn at(self, culprit: Value) -> Failure {
        Failure::Refused(Refusal { obstacle: self, location: culprit.location() })
    }

    pub fn is_call(&self) -> bool {
        matches!(self, Self::Call(_) | Self::Helper(_))
    }

    /// The remark's name; opt's, where opt has one.
    pub fn remark_name(&self) -> &'static str {
        match self {
            Self::Call(_) | Self::Helper(_) => "CallInst",
            Self::Ordered => "OrderedAccess",
            Self::Contract(Objection::Declared { name, .. }) if name == "strictfp" => {
                "OrderedAccess"
            }
            Self::Contract(Objection::Off) => "Disabled",
            Self::Contract(_) => "Contract",
            Self::Exits | Self::Failure => "ExitingNotLatch",
            Self::Bound | Self::NoCounter => "UnsupportedStructureInner",
            Self::Swap => "UnsupportedPHIOuter",
            Self::Vectorised => "AlreadyVectorised",
            Self::Unrolled => "AlreadyUnrolled",
            Self::MovingBase | Self::Shape(_) | Self::MayOverlap(..) | Self::TableLength => {
                "UnsupportedAccess"
            }
            Self::TooLarge("levels", _) => "UnsupportedLoopNestDepth",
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
    fn from(spent: isl::Error) -> Self {
        Obstacle::from(spent).into()
    }
}
