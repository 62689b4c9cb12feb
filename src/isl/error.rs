//! Why a question to isl has no answer.

/// A limit that the input reached, or else a fault in lxform.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the analysis takes more steps than lxform allows for one region")]
    OverBudget,
    #[error("the analysis meets a number that does not fit in 64 bits")]
    NumberTooLarge,
    #[error("a bound or subscript has more cases than lxform allows")]
    TooManyCases,
    #[error("the loop over tiles of a size that is read at run time has no simple form")]
    TileLoop,
    #[error("{0}, which is a fault in lxform")]
    Internal(#[from] Fault),
}

impl Error {
    pub fn is_internal(self) -> bool {
        matches!(self, Error::Internal(_))
    }
}

/// Something that no input should cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("isl refused an operation")]
    Refused,
    #[error("isl gave no integer where there must be one")]
    NotAnInteger,
    #[error("isl gave a name that it was not given")]
    UnknownName,
    #[error("isl generated a loop whose test is no upper bound")]
    LoopTest,
    #[error("isl generated an unknown kind of statement")]
    UnknownNode,
    #[error("isl generated an expression that is not affine")]
    NotAffine,
    #[error("isl generated an unknown kind of condition")]
    UnknownCondition,
    #[error("a schedule breaks a dependence, but no two iterations show it")]
    NoWitness,
    #[error("a step names a loop or scalar that does not exist")]
    UnknownTarget,
}

pub type Result<T> = std::result::Result<T, Error>;
