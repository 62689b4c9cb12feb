//! What the page shows of the source: its lines, and a small part of each iteration space.

use std::fs;
use std::path::Path;

use itertools::Itertools;

use super::Sizes;
use super::verify::Enumeration;
use crate::deps::Kind;
use crate::driver::{Decision, Study};
use crate::report::explain::{Explanation, outline};
use crate::report::html::{Arrow, Files, Picture, Point};

/// The most regions that get a picture, and the most points in one.
pub const MOST_PICTURES: usize = 16;
const MOST_POINTS: usize = 200;
const MOST_SOURCE_BYTES: u64 = 16 << 20;

pub fn pictures(studies: &[Study], sizes: &Sizes) -> Vec<Option<Picture>> {
    let decisions = studies.iter().flat_map(|study| &study.decisions);
    decisions.take(MOST_PICTURES).map(|decision| picture(decision, sizes)).collect()
}

fn picture(decision: &Decision, sizes: &Sizes) -> Option<Picture> {
    let depth = decision.region.statements.values().map(|statement| statement.depth()).max()?;
    let small = [12, 12, 8, 4].get(depth).copied().unwrap_or(3);
    let found = Enumeration::new(decision, sizes, small, MOST_POINTS)
        .filter(|found| !found.instances.is_empty())?;
    let region = &found.schedule.region;
    let point = |at: usize| {
        let loops = region.statements[found.instances[at].statement]
            .loops
            .iter()
            .map(|&id| &region.loops[id]);
        Point {
            instance: found.instance(at),
            loops: loops
                .map(|source| {
                    (
                        source.name.to_string(),
                        source.counter.clone().unwrap_or_else(|| source.dimension()),
                    )
                })
                .collect(),
            position: found.timeline.positions[at],
            tile: found.timeline.tile_of[at],
        }
    };
    let drawn = found.edges.iter().filter(|edge| edge.kind == Kind::Flow || edge.is_broken);
    Some(Picture {
        scope: outline::scope(&found.sizes(), found.space.corner),
        points: (0..found.instances.len()).map(point).collect(),
        arrows: drawn
            .map(|edge| Arrow { ends: [edge.source, edge.sink], is_broken: edge.is_broken })
            .unique()
            .collect(),
        witness: found.violation.as_ref().map(|&(source, sink, _)| [source, sink]),
    })
}

/// The files that hold the loops. IR can name any file, so only those named like source are read.
pub fn files(explanation: &Explanation) -> Files {
    let places = explanation.functions.iter().flat_map(|function| {
        let loops =
            function.regions.iter().flat_map(|region| &region.loops).map(|source| &source.location);
        loops.chain(function.declined.iter().map(|nest| &nest.location))
    });
    let read = |name: &String| {
        let others = [
            "h", "hh", "hpp", "hxx", "inc", "inl", "tcc", "f", "for", "f90", "f95", "f03", "f08",
            "rs",
        ];
        let (path, extension) = (Path::new(name), Path::new(name).extension()?);
        let is_source = crate::toolchain::source::is_source(path)
            || others.iter().any(|known| extension.eq_ignore_ascii_case(known));
        fs::metadata(path).ok().filter(|metadata| {
            is_source && metadata.is_file() && metadata.len() <= MOST_SOURCE_BYTES
        })?;
        let bytes = fs::read(path).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        Some((
            name.clone(),
            text.trim_start_matches('\u{feff}').lines().map(String::from).collect(),
        ))
    };
    places.flatten().map(|place| &place.file).unique().filter_map(read).collect()
}
