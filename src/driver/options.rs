//! What the user asked for.

use regex::Regex;

use crate::cache::CacheSpec;

/// The transformations to apply, and to what. Each field is the option of the same name.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub interchange: bool,
    /// Tile sizes, outermost first; none lets the cost model choose.
    pub tile: Option<Vec<i64>>,
    pub distribute: bool,
    pub fuse: bool,
    pub auto: bool,
    pub force: bool,
    /// The text of a schedule.
    pub schedule: Option<String>,
    pub tune: bool,
    pub registers: Option<u32>,
    pub parallel: bool,
    pub keep_optnone: bool,
    pub function: Option<Regex>,
    pub cache: Option<CacheSpec>,
    /// Sizes given with `--arg`.
    pub args: Vec<(String, i64)>,
}
