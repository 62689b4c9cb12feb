//! Remarks on their way out: with profile counts, and worded as opt prints them.

use std::collections::HashMap;

use super::{Location, Remark};

/// A place that a remark can name: a loop, or a call inside one.
#[derive(Clone, Debug)]
pub struct Site {
    pub function: String,
    pub location: Option<Location>,
    /// How many loops enclose it, itself included.
    pub depth: u32,
    pub is_loop: bool,
    /// How often it ran, if the IR has a profile.
    pub count: Option<u64>,
}

/// How often each site ran, by function and location.
#[derive(Debug, Default)]
pub struct Profile(HashMap<(String, Option<Location>), u64>);

/// A remark, and how often its loop ran.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    pub remark: &'a Remark,
    pub hotness: Option<u64>,
}

impl Profile {
    /// Sites that share a location take the highest of their counts.
    pub fn new(sites: &[Site]) -> Self {
        let mut counts = HashMap::new();
        for (site, count) in sites.iter().filter_map(|site| Some((site, site.count?))) {
            let most = counts.entry((site.function.clone(), site.location.clone())).or_default();
            *most = count.max(*most);
        }
        Self(counts)
    }

    pub fn record<'a>(&self, remark: &'a Remark) -> Record<'a> {
        let hotness = self.0.get(&(remark.function.clone(), remark.location.clone())).copied();
        Record { remark, hotness }
    }
}

impl Record<'_> {
    /// `remark: a.c:4:5: MESSAGE`
    pub fn as_opt_prints(&self) -> String {
        format!("remark: {}: {}", self.place(), self.message())
    }

    fn place(&self) -> String {
        match &self.remark.location {
            Some(Location { file, line, column }) => format!("{file}:{line}:{column}"),
            None => "<unknown>:0:0".to_owned(),
        }
    }

    fn message(&self) -> String {
        let hotness = self.hotness.map(|count| format!(" (hotness: {count})"));
        format!("{}{}", self.remark.message, hotness.unwrap_or_default())
    }
}
