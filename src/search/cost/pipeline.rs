//! The time that a body spends in the core, at some sizes.
//!
//! An iteration takes as long as its busiest resource or its longest dependent chain. To that come
//! the cost of entering the loop, the masks of partial register tiles, the scalar remainder of
//! LLVM's vectors, and the copies that pack operands.

use super::Machine;
use super::body::Body;
use super::member::{Copies, Member, OpClass};
use super::operations::Demand;
use super::piece::{Piece, Stream};
use super::sizes::Sizes;
use super::tile::{COUNTING, MISPREDICTION, Tile, Work};

/// The cycles to enter and leave a scalar loop, and one that LLVM has vectorised.
const ENTRY: f64 = 2.5;
const VECTOR_ENTRY: f64 = 4.0;
/// The cycles from a store to a load of the same cell.
const FORWARDING: f64 = 6.0;
/// The cycles that each short diagonal waits for the last one's stores, which its vectors straddle, and for
/// the branches that its new length upsets.
const DIAGONAL: f64 = 60.0;
/// Without mask registers, a partial tile converts the masks of a loop that data ends back and forth, and
/// those that choices share, as in an arg-min. This is the factor by which that lengthens an iteration.
const TWO_MASKS: f64 = 2.5;
/// The cycles to start threads and wait for them, and to move what they share between caches.
const FORK: f64 = 30_000.0;

pub struct Pipeline<'a> {
    pub machine: &'a Machine,
    pub pieces: &'a [Piece],
    pub sizes: &'a Sizes,
}

impl Pipeline<'_> {
    pub fn cycles(&self, body: &Body) -> f64 {
        let runs = |member: &Member| {
            let piece = &self.pieces[member.piece];
            let passes = if member.skips_loop { self.density(member) } else { 1.0 };
            let iterations = piece.space.iterations(body.depth, piece.extents(self.sizes));
            passes * iterations * piece.weight(self.sizes) * self.overhang(member)
        };
        let packing: f64 = body.members.iter().map(|member| self.packing(member)).sum();
        let lead = body.members.iter().max_by(|a, b| runs(a).total_cmp(&runs(b)));
        let Some((lead, inner)) = lead.zip(body.depth.checked_sub(1)) else { return 0.0 };
        let (iterations, piece) = (runs(lead), &self.pieces[lead.piece]);
        if iterations == 0.0 {
            return packing;
        }
        let work = |automatic, is_ramp| {
            body.members.iter().fold(Work::default(), |mut all, member| {
                let own = self.work(body, member, automatic, is_ramp);
                all.include(own, runs(member) / iterations);
                all
            })
        };
        let trips = piece.space.slanted_trips(inner, piece.extents(self.sizes));
        let is_diagonal = trips < piece.space.trips(inner, piece.extents(self.sizes));
        let (scalar, trips) = (work(None, false), trips * piece.running(inner, self.sizes));
        if !body.is_innermost {
            return packing + iterations * (scalar.each + scalar.once * (1.0 / trips)).cycles();
        }
        let leaving = if piece.open.contains(&inner) { self.misprediction(trips) } else { 0.0 };
        // Vectors or copies along the loop make two of it: the full ones, and the last.
        let is_cut =
            lead.copies.iter().any(|copies| Some(copies.axis) == piece.space.axis_at[inner]);
        let entry = if is_cut { 2.0 * (ENTRY + VECTOR_ENTRY) } else { ENTRY };
        // Where data ends the loop, all iterations past the first belong to a few long runs.
        let long = if piece.open.contains(&inner) { (trips - 1.0).max(0.0) } else { 0.0 };
        let time = scalar.time(trips - long, !lead.is_carried_outside) + scalar.time(long, false);
        let mut run = leaving + entry + scalar.once.cycles() + time;
        if let Some(lanes) = body.lanes {
            // Rows that share loads also hand them to the next iteration, and LLVM gives such a loop no
            // shorter vectors for its remainder.
            let mut operations = body.members.iter().flat_map(|member| &member.operations);
            let rest = match operations.any(|op| op.unshared < 1.0) {
                true => trips.min(lanes - 1.0),
                false => trips % lanes.clamp(4.0, 8.0),
            };
            // LLVM leaves the loop scalar if vectors would not pay when every test holds.
            let vector = work(Some(lanes), false);
            let dense = Pipeline { sizes: &Sizes { density: 1.0, ..self.sizes.clone() }, ..*self };
            let rival =
                body.members.iter().map(|member| dense.work(body, member, None, false).each);
            if vector.each.cycles() < lanes * rival.fold(Demand::NONE, |a, b| a + b).cycles() {
                let vectors =
                    vector.time(((trips - rest) / lanes).ceil(), true) + vector.once.cycles();
                run = if body.is_written_out { 0.0 } else { VECTOR_ENTRY }
                    + if is_diagonal { DIAGONAL } else { 0.0 }
                    + vectors
                    + scalar.time(rest, true);
            }
        }
        if let Some(lanes) = lead.dot_lanes.filter(|&lanes| trips >= lanes) {
            let each =
                body.members.iter().map(|member| self.dot_products(body, member, trips / lanes));
            run = VECTOR_ENTRY + each.sum::<f64>();
        }
        if lead.is_carried_outside {
            let outer = piece.space.axis_at[inner - 1];
            let forwarding = if lead.is_in_register { 0.0 } else { FORWARDING };
            let jammed = lead.copies.iter().filter(|copies| Some(copies.axis) == outer);
            run = run.max(
                lead.latency * jammed.map(|copies| copies.count).product::<f64>() + forwarding,
            );
        }
        let ramp = self.ramp(body, lead);
        if ramp > 0.0 {
            run += work(None, true).time(ramp.min(2.0 * trips), false);
        }
        packing
            + iterations / trips * run
            + piece.forks(self.sizes).map_or(0.0, |forks| forks * FORK)
    }

    /// The mean cycles of a member's copies in one run of a `dot` loop over so many vectors.
    fn dot_products(&self, body: &Body, member: &Member, vectors: f64) -> f64 {
        /// To add up the lanes of one sum, and to end the last vector.
        const TOTAL: Demand = Demand::arithmetic(9.0);
        let piece = &self.pieces[member.piece];
        let inner = piece.space.axis_at[body.depth - 1].map_or(0, |axis| 1 << axis);
        // The cycles of a loop in which `copies` counts the values that vary along some axes.
        let run = |copies: &dyn Fn(u32) -> f64| {
            let moving = member.operations.iter().filter(|op| op.varies & inner != 0);
            let each = moving.map(|op| match op.kind {
                OpClass::Compute(_) => Demand::arithmetic(0.7 * copies(op.varies)),
                OpClass::Load(_) => Demand::LOAD * (1.5 * copies(op.varies)),
                OpClass::Store(_) => Demand::NONE,
            });
            let each = each.fold(Demand::issue(COUNTING), |sum, one| sum + one);
            ENTRY + (each * vectors.ceil() + TOTAL * copies(u32::MAX)).cycles()
        };
        let tiles = |copies: &Copies| {
            piece.space.extent(copies.axis, piece.extents(self.sizes)) / copies.count
        };
        let share = |round: fn(f64) -> f64| -> f64 {
            member.copies.iter().map(|own| round(tiles(own)) / tiles(own).ceil()).product()
        };
        let copies = |varies: u32| -> f64 {
            let each = member.copies.iter().filter(|own| varies >> own.axis & 1 == 1);
            each.map(|own| own.count).product()
        };
        // The sums of a partial tile run one by one.
        let (full, busy) = (share(f64::floor), share(std::convert::identity));
        full * run(&copies) + (busy - full) * copies(u32::MAX) * run(&|_| 1.0)
    }

    /// The factor by which the tiles on a triangle's diagonal add to half of its box. A triangle within one
    /// tile's width takes as many tiles as the whole box.
    fn overhang(&self, member: &Member) -> f64 {
        let piece = &self.pieces[member.piece];
        let cut = member.copies.iter().filter(|copies| copies.is_triangular && !copies.is_ragged);
        let share = |copies: &Copies| {
            1.0 / (piece.space.extent(copies.axis, piece.extents(self.sizes)) / copies.count).ceil()
        };
        1.0 + cut.map(share).fold(0.0, f64::max)
    }

    /// The share of a member's instances that pass its test.
    pub fn density(&self, member: &Member) -> f64 {
        self.pieces[member.piece].density(self.sizes)
    }

    /// The mean cycles lost at the end of a loop that data ends. Only the shortest runs are foreseen.
    fn misprediction(&self, trips: f64) -> f64 {
        MISPREDICTION * ((trips - 1.0) / 10.0).min(1.0)
    }

    /// The masked iterations at both ends of a loop along which jammed rows run behind one another.
    fn ramp(&self, body: &Body, member: &Member) -> f64 {
        let space = &self.pieces[member.piece].space;
        let Some(inner) = space.axis_at[body.depth - 1] else { return 0.0 };
        let lag = |copies: &Copies| {
            let direction = &space.axes[copies.axis].direction;
            let along: f64 = space.axes[inner].counters.iter().map(|&at| direction[at].abs()).sum();
            if copies.axis == inner { 0.0 } else { 2.0 * along * (copies.count - 1.0) }
        };
        member.copies.iter().map(lag).sum()
    }

    /// The mean over the full and partial tiles of a member.
    fn work(&self, body: &Body, member: &Member, automatic: Option<f64>, is_ramp: bool) -> Work {
        let piece = &self.pieces[member.piece];
        let (inner, mut mean) = (piece.space.axis_at[body.depth - 1], Work::default());
        let has_two_masks = !piece.open.is_empty()
            || body.is_innermost && body.members.iter().any(|member| member.shares_mask);
        let mut chain = 0.0;
        for partial in 0..1 << member.copies.len().min(4) {
            let chance = |(at, copies): (usize, &Copies)| {
                let extent = piece.space.extent(copies.axis, piece.extents(self.sizes));
                let tiles = (extent / copies.count).ceil();
                let (whole, cut) = match copies.slides || copies.is_ragged {
                    false => ((extent / copies.count).floor(), (extent % copies.count).min(1.0)),
                    true => ((extent / copies.count - 1.0).max(0.0), 2.0),
                };
                if partial >> at & 1 == 1 { cut / tiles } else { whole / tiles }
            };
            let chance: f64 = member.copies.iter().take(4).enumerate().map(chance).product();
            if chance > 0.0 {
                // LLVM does not vectorise a masked tile, which then runs once for each lane.
                let is_masked = partial != 0 || is_ramp;
                let times = automatic.filter(|_| is_masked).unwrap_or(1.0);
                let automatic = automatic.filter(|_| !is_masked);
                let tile = Tile { member, piece, inner, partial, is_masked, automatic };
                let mut own = self.tile(tile);
                if is_masked && body.members.iter().all(|member| member.has_stand_ins) {
                    // Only the accumulators go through masks, on their way in and out.
                    let full = self.tile(Tile { partial: 0, is_masked: false, ..tile });
                    own = Work { each: full.each * 1.1, once: own.once + full.once * 3.0, ..full };
                }
                if is_masked && has_two_masks && self.machine.vector_bytes < 64 {
                    own = Work { each: own.each * TWO_MASKS, chain: own.chain * TWO_MASKS, ..own };
                }
                mean.include(own, chance * times);
                chain += chance * own.chain;
            }
        }
        mean.each += Demand::issue(2.0 * f64::from(body.tests_counter));
        Work { chain, ..mean }
    }

    /// The time to copy a member's packed operands.
    fn packing(&self, member: &Member) -> f64 {
        /// The cycles to start on a copy.
        const START: f64 = 20.0;
        let piece = &self.pieces[member.piece];
        let (space, extents) = (&piece.space, piece.extents(self.sizes));
        let copy = |stream: &Stream| {
            let depth = stream.packed_at.filter(|_| !stream.shares_tile)? + 1;
            let moving = (0..space.axes.len()).filter(|axis| stream.moves >> axis & 1 == 1);
            let elements: f64 = moving.map(|axis| space.range(axis, depth, extents)).product();
            let lanes = member.copies.iter().find(|copies| copies.is_vector);
            let each = match lanes.filter(|lanes| stream.stride(lanes.axis) == Some(1.0)) {
                Some(lanes) => {
                    (2.0 + 1.5 * lanes.count / member.width)
                        / space.range(lanes.axis, depth, extents)
                }
                None => {
                    let side =
                        f64::from(self.machine.automatic_bytes) / (stream.unit * stream.width);
                    0.3 + 2.0 / side.clamp(1.5, 8.0)
                }
            };
            Some(space.iterations(depth, extents) * (START + elements * each))
        };
        piece.weight(self.sizes) * piece.streams.iter().filter_map(copy).sum::<f64>()
    }
}
