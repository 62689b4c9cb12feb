//! The time spent waiting for three levels of cache, from the lines that each loop touches.
//!
//! A loop whose iterations each fit in a cache misses there once for each line, and any other
//! starts afresh in each iteration. Data that fits as a whole is taken to be there already, since
//! small nests matter only when they are called again and again.

use super::Machine;
use super::piece::{Piece, Stream};
use super::sizes::Sizes;
use crate::model::ArrayId;

/// The cycles for a line from the next level, after a miss in each cache.
const PENALTIES: [f64; 3] = [1.5, 3.0, 6.0];
/// The same, when the prefetcher cannot see it coming.
const UNPREFETCHED: [f64; 3] = [2.0, 7.5, 15.0];
/// The cycles for a miss in the first TLB, and the bytes that one of its entries covers.
const TRANSLATION: f64 = 4.0;
const PAGE: f64 = 4096.0;
/// The lines that make a stream where mispredicted tests keep the core from running ahead.
const GUARDED_STREAM: f64 = 16.0;
/// The share of a cache that data can fill before conflicts evict it.
const USABLE: f64 = 0.7;

pub fn cycles(machine: &Machine, pieces: &[Piece], sizes: &Sizes) -> f64 {
    let traffic = Traffic { machine, sizes };
    let (lines, _) = traffic.touched(pieces, 0, Prices::default());
    let missing = (0..PENALTIES.len()).take_while(|&cache| lines > traffic.capacity(cache));
    traffic.nodes(pieces, 0, missing.count())
}

/// The cycles for a line that the prefetcher sees coming, for one that it does not, and for a page.
#[derive(Clone, Copy, Default)]
struct Prices {
    near: f64,
    far: f64,
    page: f64,
}

/// The stretches of neighbouring bytes that an access touches.
struct Runs {
    /// The dimensions that move, as bits.
    moving: u32,
    count: f64,
    /// The lines in each.
    length: f64,
    /// The bytes from one to the next.
    gap: f64,
}

struct Traffic<'a> {
    machine: &'a Machine,
    sizes: &'a Sizes,
}

impl Traffic<'_> {
    fn capacity(&self, cache: usize) -> f64 {
        // The last level is shared with other programs.
        let bytes = match self.sizes.is_roomy && cache + 1 < PENALTIES.len() {
            true => self.machine.largest_caches[cache],
            false => USABLE * self.machine.caches[cache],
        };
        bytes / self.machine.line
    }

    /// The cycles of the nodes at `depth`, which find nothing of theirs in the first `caches`.
    fn nodes(&self, pieces: &[Piece], depth: usize, caches: usize) -> f64 {
        let node = |pieces: &[Piece]| {
            let is_loop = pieces[0].path.len() > depth + 1;
            let lines =
                if is_loop { self.touched(pieces, depth + 1, Prices::default()).0 } else { 0.0 };
            let afresh = (0..caches).take_while(|&cache| lines > self.capacity(cache)).count();
            let [near, far] =
                [PENALTIES, UNPREFETCHED].map(|each| each[afresh..caches].iter().sum());
            let prices = Prices { near, far, page: if afresh == 0 { TRANSLATION } else { 0.0 } };
            let once = if afresh < caches { self.touched(pieces, depth, prices).1 } else { 0.0 };
            once + self.nodes(pieces, depth + 1, afresh)
        };
        let nodes = pieces.chunk_by(|a, b| a.path[depth] == b.path[depth]);
        if caches == 0 { 0.0 } else { nodes.map(node).sum() }
    }

    /// The room, in lines, that one iteration of the first `depth` loops needs, and the price of fetching
    /// its lines in every iteration. Accesses that move alike through one array share their lines.
    fn touched(&self, pieces: &[Piece], depth: usize, prices: Prices) -> (f64, f64) {
        let mut all: Vec<((ArrayId, u32), f64, f64)> = Vec::new();
        for piece in pieces {
            let times = piece.space.iterations(depth, piece.extents(self.sizes));
            let times = times * piece.weight(self.sizes);
            for stream in piece.streams.iter().filter(|stream| stream.is_array) {
                let Runs { moving, count, length, gap } = self.runs(piece, stream, depth);
                let reached = if stream.is_guarded {
                    self.reached(piece, depth, count * length)
                } else {
                    1.0
                };
                let (key, lines) = ((stream.array, moving), reached * count * length);
                let shortest = if stream.is_guarded { GUARDED_STREAM } else { 2.0 };
                let each = if length < shortest {
                    prices.far + prices.page * (gap / PAGE).min(1.0)
                } else {
                    prices.near
                };
                let price = times * lines * each;
                // Rows that start alike within a page compete for a few of the sets.
                let period = if count > 1.0 { stream.alignment.min(PAGE) } else { 0.0 };
                let lines = lines * (period / self.machine.line / length).max(1.0);
                match all.iter_mut().find(|(other, ..)| *other == key) {
                    Some(most) => *most = (key, lines.max(most.1), price.max(most.2)),
                    None => all.push((key, lines, price)),
                }
            }
        }
        all.iter().fold((0.0, 0.0), |(lines, price), one| (lines + one.1, price + one.2))
    }

    /// The share of its `lines` that an access under a test of data comes to.
    fn reached(&self, piece: &Piece, depth: usize, lines: f64) -> f64 {
        let (space, extents) = (&piece.space, piece.extents(self.sizes));
        let instances: f64 =
            (0..space.axes.len()).map(|axis| space.range(axis, depth, extents)).product();
        (piece.density(self.sizes) * instances / lines).min(1.0)
    }

    fn runs(&self, piece: &Piece, stream: &Stream, depth: usize) -> Runs {
        let (space, extents) = (&piece.space, piece.extents(self.sizes));
        let (mut run, mut runs, mut stride) = (stream.unit * stream.width, 1.0, stream.unit);
        let (mut moving, mut gap) = (0, f64::MAX);
        for (dim, length) in self.sizes.shapes[stream.array].iter().enumerate().rev() {
            let (mut span, mut count) = (1.0, 1.0);
            for (axis, steps) in stream.steps.iter().enumerate() {
                if let Some(step) = steps.get(dim).filter(|&&step| step > 0.0) {
                    let range = space.range(axis, depth, extents);
                    (span, count) = (span + step * (range - 1.0), count * range);
                }
            }
            let cells = f64::min(span, count);
            if cells > 1.0 {
                moving |= 1 << dim.min(31);
                // Runs grow while steps stay within them; after that they multiply.
                let step = stride * (span - 1.0) / (cells - 1.0);
                if step <= run.max(self.machine.line) {
                    run += stride * (span - 1.0);
                } else {
                    (runs, gap) = (runs * cells, gap.min(step));
                }
            }
            stride *= length;
        }
        let moved = (0..space.axes.len()).filter(|axis| stream.moves & (1 << axis) != 0);
        let points: f64 = moved.map(|axis| space.range(axis, depth, extents)).product();
        let lines_each = (stream.unit * stream.width / self.machine.line).ceil();
        // A diagonal spans whole rows, and has one cell in each.
        let count = runs.min(points);
        let length = (run / self.machine.line).min(points / count * lines_each).max(1.0);
        Runs { moving, count, length, gap: if runs > 1.0 { gap } else { 0.0 } }
    }
}
