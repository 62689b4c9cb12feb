//! A worked solution for each nest. These types are the JSON schema that `docs/explain.md` describes.

mod analysis;
mod outcome;
pub mod outline;
mod text;
mod verification;
pub mod working;

use serde::Serialize;
pub use verification::*;

use crate::remark::Location;

/// It grows only when a field goes or changes its meaning.
pub const VERSION: u32 = 1;

#[derive(Debug, Serialize)]
pub struct Explanation {
    pub version: u32,
    pub functions: Vec<Function>,
    /// The steps of all plans, for `--schedule`.
    pub schedule: String,
}

#[derive(Debug, Serialize)]
pub struct Function {
    pub name: String,
    pub regions: Vec<Region>,
    pub declined: Vec<Declined>,
}

/// A loop that could not be described.
#[derive(Debug, Serialize)]
pub struct Declined {
    pub name: String,
    pub location: Option<Location>,
    /// The name of its remark.
    pub code: &'static str,
    pub reason: String,
    pub obstacle: Option<Location>,
}

/// A run of sibling nests.
#[derive(Debug, Serialize)]
pub struct Region {
    pub loops: Vec<Loop>,
    pub statements: Vec<Statement>,
    pub assumptions: Vec<Assumption>,
    pub dependences: Vec<Dependence>,
    pub dataflow: Vec<Read>,
    pub graphs: Vec<Graph>,
    pub nests: Vec<Nest>,
    pub decision: Decision,
    pub verification: Option<Verification>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub working: Option<working::Working>,
    /// The parts that were too large to work out.
    pub omitted: Vec<&'static str>,
}

#[derive(Debug, Serialize)]
pub struct Loop {
    pub name: String,
    /// Its variable in formulas.
    pub dimension: String,
    /// The source's counter in terms of the dimension, if they differ.
    pub counter: Option<String>,
    pub location: Option<Location>,
    pub parent: Option<String>,
    pub depth: usize,
    pub descends: bool,
    pub parallelism: Parallelism,
    /// The dependences that it carries.
    pub carries: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Parallelism {
    Parallel,
    /// It carries only reductions.
    Reduction,
    Sequential,
    Unknown,
}

#[derive(Debug, Serialize)]
pub struct Statement {
    pub name: String,
    pub location: Option<Location>,
    pub loops: Vec<String>,
    pub text: String,
    pub domain: String,
    pub accesses: Vec<Access>,
}

#[derive(Debug, Serialize)]
pub struct Access {
    pub array: String,
    pub text: String,
    pub write: bool,
    pub affine: bool,
    /// Whether it happens whatever the data.
    pub certain: bool,
}

#[derive(Debug, Serialize)]
pub struct Assumption {
    pub claim: String,
    pub test: String,
}

/// The pairs of two accesses that one loop carries, or that none does.
#[derive(Debug, Serialize)]
pub struct Dependence {
    pub name: String,
    pub kind: &'static str,
    pub source: End,
    pub sink: End,
    /// The loops around both ends.
    pub loops: Vec<String>,
    pub distance: Vec<Option<i128>>,
    pub direction: Vec<&'static str>,
    pub carrier: Option<String>,
    pub reduction: bool,
    /// Whether it exists only while a scalar is not expanded.
    pub shared: bool,
}

#[derive(Debug, Serialize)]
pub struct End {
    pub statement: String,
    pub access: String,
}

#[derive(Debug, Serialize)]
pub struct Read {
    #[serde(flatten)]
    pub read: End,
    pub exact: bool,
    pub origins: Vec<Origin>,
}

#[derive(Debug, Serialize)]
pub struct Origin {
    /// None for the value from before the region.
    pub writer: Option<String>,
    pub instance: Option<Vec<String>>,
    pub when: Option<String>,
}

/// The statements of one loop, and the dependences that the loops around it do not carry.
#[derive(Debug, Serialize)]
pub struct Graph {
    #[serde(rename = "loop")]
    pub name: String,
    pub edges: Vec<Edge>,
    /// In the order that `distribute` gives them.
    pub components: Vec<Component>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Edge {
    pub source: String,
    pub sink: String,
    pub dependences: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Component {
    pub statements: Vec<String>,
    /// Whether a copy of the loop around these alone carries nothing.
    pub parallel: bool,
}

/// An innermost loop, and those around it.
#[derive(Debug, Serialize)]
pub struct Nest {
    pub loops: Vec<String>,
    pub matrix: Vec<Row>,
    pub orders: Vec<Order>,
    pub bands: Vec<Band>,
}

/// A row of a direction matrix. A loop that is not around both ends has no entry.
#[derive(Debug, Serialize)]
pub struct Row {
    pub direction: Vec<Option<&'static str>>,
    pub dependences: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Order {
    pub loops: Vec<String>,
    /// The rows of the direction matrix, permuted.
    pub vectors: Vec<Vec<Option<&'static str>>>,
    pub legal: bool,
    /// The scalars that need a cell for each iteration first.
    pub expand: Vec<String>,
    pub witness: Option<Witness>,
    pub cycles: Option<u64>,
}

/// Two or more perfectly nested loops.
#[derive(Debug, Serialize)]
pub struct Band {
    pub loops: Vec<String>,
    /// Its fully permutable parts, outermost first.
    pub permutable: Vec<Vec<String>>,
    /// The steps that make all of it permutable, if any do.
    pub skew: Option<Vec<String>>,
    pub wavefront: Option<Wavefront>,
}

#[derive(Debug, Serialize)]
pub struct Wavefront {
    pub time: String,
    pub steps: String,
}

#[derive(Debug, Serialize)]
pub struct Witness {
    pub kind: &'static str,
    pub element: String,
    pub source: Instance,
    pub sink: Instance,
    pub sizes: Vec<Size>,
    pub text: String,
}

/// A statement, and the values of the source's counters.
#[derive(Clone, Debug, Serialize)]
pub struct Instance {
    pub statement: String,
    pub iteration: Vec<i128>,
}

#[derive(Debug, Serialize)]
pub struct Size {
    pub name: String,
    pub value: i128,
}

#[derive(Debug, Serialize)]
pub struct Decision {
    pub verdict: Verdict,
    pub reason: String,
    pub witness: Option<Witness>,
    /// Changes that would make an illegal schedule legal.
    pub remedies: Vec<String>,
    pub notes: Vec<Note>,
    pub steps: Vec<String>,
    pub cycles: Option<Change<u64>>,
    pub operations: Option<Change<usize>>,
    /// The new loops as C.
    pub code: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Kept,
    Transformed,
    Illegal,
    Failed,
}

/// What the planner made of one candidate.
#[derive(Debug, Serialize)]
pub struct Note {
    pub mechanism: String,
    #[serde(rename = "loop")]
    pub name: String,
    pub outcome: &'static str,
    pub steps: Vec<String>,
    pub cycles: Option<Change<u64>>,
    pub witness: Option<Witness>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Change<T> {
    pub before: T,
    pub after: T,
}
