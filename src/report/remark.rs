//! Optimisation remarks, in the terms of LLVM's own.

/// A place in the source program.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Location {
    /// The file, as the debug information names it.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1; 0 if unknown.
    pub column: u32,
}

/// What a remark says about a transformation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RemarkKind {
    /// It was applied.
    Passed,
    /// It was not applied.
    Missed,
    /// A fact that explains another remark.
    Analysis,
}

/// One decision about one loop.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    /// Whether the transformation was applied.
    pub kind: RemarkKind,
    /// The transformation, under opt's name where opt has one, such as `loop-interchange`.
    pub pass: &'static str,
    /// A stable name for the decision, such as `Interchanged`.
    pub name: &'static str,
    /// The symbol of the function that holds the loop.
    pub function: String,
    /// Where the loop is, if the IR has debug locations.
    pub location: Option<Location>,
    /// The decision in words.
    pub message: String,
}
