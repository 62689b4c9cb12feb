//! Why a function or a loop must stay as it is.

/// What forbids new loops.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Objection {
    #[error("{why} (`{name}`)")]
    Declared { name: String, why: &'static str },
    #[error("{why} (`{name}`); --force or annotate(\"lxform: auto\") overrides that")]
    Spared { name: String, why: &'static str },
    #[error("it has the {kind} `{name}`, whose meaning lxform does not know")]
    Unknown { kind: &'static str, name: String },
    #[error("it has a call that is marked `{0}`, and so must stay where it is")]
    PinnedCall(String),
    #[error("the function is marked annotate(\"lxform: off\")")]
    Off,
    #[error("the function has the calling convention of an interrupt handler")]
    Handler,
    #[error("a garbage collector may move what the function points to")]
    Collected,
    #[error("the function handles exceptions in funclets, as on Windows and in WebAssembly")]
    Funclets,
    #[error("LLVM's code generator for the Vector Engine cannot compile short masked vectors")]
    LongVectors,
    #[error(
        "firmware and kernels may lack the stack and the routines that new loops need; --force or \
         annotate(\"lxform: auto\") overrides that"
    )]
    Bare,
    #[error("the file is compiled for gcov, which counts its lines as they are written")]
    Coverage,
    #[error("the function's frame must stay under {0} bytes, which leaves no room for new loops")]
    Frame(u64),
    #[error(
        "the x87 rounds a value only when it is stored, so moving a store changes results; compile \
         with -msse2 -mfpmath=sse"
    )]
    ExcessPrecision,
    #[error(
        "the plain build may fuse the parts of a complex product differently in each iteration, so new \
         loops would round otherwise; compile with -ffp-contract=off"
    )]
    UnevenFusion,
    #[error("this LLVM has no code generator for the target, to say how it rounds")]
    UnknownRounding,
}
