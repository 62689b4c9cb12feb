//! Why a region keeps its loops, although no dependence forbids its plan.

use crate::backend::Unwritten;
use crate::isl;
use crate::lower::Unlowered;
use crate::lower::validate::Mismatch;
use crate::model::Int;
use crate::schedule::StepError;

/// A limit that was reached, or else a [fault in lxform](Self::is_internal).
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Analysis(#[from] isl::Error),
    #[error(transparent)]
    Step(#[from] StepError),
    #[error(transparent)]
    Lowering(#[from] Unlowered),
    #[error("a long buffer needs the C library's malloc and free")]
    NoHeap,
    #[error(
        "their buffers take {bytes} bytes, and the target or -Wframe-larger-than leaves {room}"
    )]
    Frame { bytes: Int, room: u64 },
    #[error("they are past --bisect-limit {0}")]
    Bisected(i64),
    #[error("{0}, which is a fault in lxform")]
    Validation(Mismatch),
    #[error(transparent)]
    Emission(#[from] Unwritten),
}

impl Failure {
    /// Whether no input should cause it.
    pub fn is_internal(&self) -> bool {
        match self {
            Failure::Analysis(error)
            | Failure::Step(StepError::Analysis(error))
            | Failure::Lowering(
                Unlowered::Analysis(error) | Unlowered::Step(StepError::Analysis(error)),
            ) => error.is_internal(),
            other => matches!(other, Failure::Validation(_) | Failure::Emission(_)),
        }
    }
}
