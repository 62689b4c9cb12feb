//! Optimisation remarks, in the terms of LLVM's own.

pub mod record;

/// A place in the source program.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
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

/// A remark that any tool may have made.
#[derive(Debug)]
pub struct ForeignRemark {
    pub kind: RemarkKind,
    pub name: String,
    pub function: String,
    pub location: Option<Location>,
    pub message: String,
}

impl From<&Remark> for ForeignRemark {
    fn from(remark: &Remark) -> Self {
        let Remark { kind, name, function, location, message, .. } = remark.clone();
        Self { kind, name: name.to_owned(), function, location, message }
    }
}

impl Remark {
    /// The name of the remark on a step of the user's that changes nothing.
    pub const NO_CHANGE: &str = "NoChange";
    /// The pass name that selects all of lxform's remarks, whatever their own.
    pub const ALL: &str = "lxform";
    /// The name of the remark that follows a refusal, with a change to the source that lifts it.
    pub const ADVICE: &str = "Advice";
    /// The name of the remark that gives a nest's lines. It is saved, and never printed.
    pub const EXTENT: &str = "Extent";

    // How the message starts that gives the outcome for a whole nest.
    pub const SCHEDULE: &str = "Schedule: ";
    pub const DECLINED: &str = "Cannot analyse ";
    pub const FAILED: &str = "Cannot transform the loops: ";
    pub const KEPT: &str = "The loops stay as they are: ";
    pub const NO_GAIN: &str = "no plan is estimated to beat what LLVM makes of them";

    /// Whether a pattern for passes selects this remark.
    pub fn is_among(&self, passes: &regex::Regex) -> bool {
        passes.is_match(self.pass) || passes.is_match(Self::ALL)
    }
}
