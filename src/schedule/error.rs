//! Why a step cannot be carried out.

use super::permission::Forbidden;
use crate::isl;
use crate::model::{Int, LoopLabel, StmtLabel};

/// Why a step cannot be carried out, whether or not its order would be legal.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StepError {
    #[error("there is no loop `{0}`")]
    UnknownLoop(String),
    #[error("there is no statement `{0}`")]
    UnknownStatement(String),
    #[error("there is no scalar `{0}`")]
    UnknownScalar(String),
    #[error("there is no integer argument or global `{0}`")]
    UnknownSize(String),
    #[error("`{0}` is ambiguous, as several loops go by it; name one as L1, L2, …")]
    Ambiguous(String),
    #[error("{0} and {1} are in different regions, which are scheduled apart")]
    Apart(String, String),
    #[error(
        "`{0}` must be consecutive loops of the source, in no other version, that can be analysed alone"
    )]
    NoVersion(String),
    #[error("{0} visits tiles of a size that is read at run time, and must stay as it is")]
    Unsized(LoopLabel),
    #[error("`{0}` is named twice")]
    Repeated(String),
    #[error("{0} and {1} are not nested one in the other")]
    NotNested(LoopLabel, LoopLabel),
    #[error("{0} and {1} are not in the same loop; fuse the loops around them first")]
    NotSiblings(LoopLabel, LoopLabel),
    #[error("{0} is not in {1}")]
    NotInside(StmtLabel, LoopLabel),
    #[error("the size of {0} must be from 1 to {1}")]
    Size(String, Int),
    #[error("{0} is already unrolled, vectorised or replaced; make that the last step on it")]
    Finished(LoopLabel),
    #[error("{0} and {1} cannot both be parallel, as one is inside the other")]
    NestedParallel(LoopLabel, LoopLabel),
    #[error("{0} cannot be parallel: {1} may set errno, of which each thread has its own")]
    SetsErrno(LoopLabel, StmtLabel),
    #[error("the matrix must be square, with a row for each loop, and have determinant 1 or -1")]
    NotUnimodular,
    #[error(
        "{1} must be all that is in {0}, have constant bounds less than 256 apart, and pack nothing"
    )]
    NotCollapsible(LoopLabel, LoopLabel),
    #[error("a coefficient grows past 2^40")]
    Overflow,
    #[error("the schedule grows past {0} loops around a statement, or {1} copies of statements")]
    TooLarge(usize, usize),
    #[error("{0} has an operation, a guard or an address that has no vector form")]
    NotVectorisable(StmtLabel),
    #[error("data ends {0}, so it must stay one plain loop around just its own statements")]
    EndedByData(LoopLabel),
    #[error("{0} does more than fill or copy consecutive elements")]
    NoIdiom(LoopLabel),
    #[error("{0} does more than sum products of 8-bit or 16-bit integers in 32 bits")]
    NoDotProduct(LoopLabel),
    #[error("{0} holds no sweep over rows, or something in it needs a row that is far ahead")]
    NotAligned(LoopLabel),
    #[error("`{0}` cannot live in the target of {1}: {2}")]
    NoHome(String, StmtLabel, &'static str),
    #[error("`{0}` cannot have a copy in {1}: {2}")]
    NotReplaceable(String, String, &'static str),
    #[error("{0} cannot be speculated: {1}")]
    NotSpeculable(StmtLabel, &'static str),
    #[error("that read of {0} cannot be packed: {1}")]
    Unpackable(StmtLabel, &'static str),
    #[error("nothing can be split off {0}")]
    NothingToSplit(LoopLabel),
    #[error("{0} has no load that is sure to happen, other than of the cell that it writes")]
    NothingToStage(StmtLabel),
    #[error("{0} is packed already, or computes nothing that could run ahead of its loop")]
    NothingToDetach(StmtLabel),
    #[error("{0} holds further loops; distribute it first")]
    NotInnermost(LoopLabel),
    #[error("the sequence {0}")]
    Sequence(String),
    #[error("the values of {0} cannot be parked in the target of {1}: {2}")]
    NoParking(StmtLabel, StmtLabel, &'static str),
    #[error("a sequence that parks values must be the last step to reorder or stage its nest")]
    Parked,
    #[error("the map {0}")]
    Map(String),
    #[error(transparent)]
    Forbidden(#[from] Forbidden),
    #[error(transparent)]
    Analysis(#[from] isl::Error),
}

impl StepError {
    /// The name that means nothing, if that is the error.
    pub fn unknown_name(&self) -> Option<&str> {
        use StepError::*;
        match self {
            UnknownLoop(name)
            | UnknownStatement(name)
            | UnknownScalar(name)
            | UnknownSize(name) => Some(name),
            _ => None,
        }
    }
}
