//! The time that a body spends in the core, at some sizes.
//!
//! An iteration takes as long as its busiest resource or its longest dependent chain. To that come
//! the cost of entering the loop, the masks of partial register tiles, the scalar remainder of
//! LLVM's vectors, and the copies that pack operands.

use super::Machine;
use super::body::{Body, Copies, Member, Op, OpClass};
use super::operations::Demand;
use super::piece::{Piece, Stream};
use super::sizes::Sizes;
use crate::model::Access;

/// The cycles to enter and leave a scalar loop, and one that LLVM has vectorised.
const ENTRY: f64 = 2.5;
const VECTOR_ENTRY: f64 = 4.0;
/// The micro-operations that count and branch in each iteration.
const COUNTING: f64 = 1.2;
/// The micro-operations that a core looks ahead. Within them, the chains of short loops overlap.
const LOOKAHEAD: f64 = 120.0;
/// The cycles from a store to a load of the same cell.
const FORWARDING: f64 = 6.0;
/// The same, if the load cannot be told in advance to need that store.
const RELOAD: f64 = 9.0;
const MISPREDICTION: f64 = 15.0;
/// The micro-operations that make a vector's mask afresh, and test it.
const MOVING_MASK: f64 = 12.0;
/// The mean accesses to the cache for a load that may cross from one line into the next.
const STRADDLING: f64 = 1.75;
/// The addresses that fit in the integer registers of a loop.
const POINTERS: f64 = 11.0;
/// The cycles to start threads and wait for them, and to move what they share between caches.
const FORK: f64 = 30_000.0;

pub struct Pipeline<'a> {
    pub machine: &'a Machine,
    pub pieces: &'a [Piece],
    pub sizes: &'a Sizes,
}

/// What one iteration of a loop asks for.
#[derive(Clone, Copy, Default)]
struct Work {
    each: Demand,
    /// What is hoisted out of the loop.
    once: Demand,
    /// The cycles of the longest chain into the next iteration.
    chain: f64,
    /// The rows that it walks.
    pointers: f64,
}

/// How many of a member's copies exist, in one kind of tile.
#[derive(Clone, Copy)]
struct Tile<'a> {
    member: &'a Member,
    piece: &'a Piece,
    /// The axis of the body's loop.
    inner: Option<usize>,
    /// The copies that are partial, as bits.
    partial: u32,
    is_masked: bool,
    /// The lanes that LLVM gives the loop.
    automatic: Option<f64>,
}

impl Tile<'_> {
    /// Whether a stream stays at one cell throughout the loop.
    fn holds(&self, stream: usize) -> bool {
        self.inner.is_none_or(|axis| self.piece.streams[stream].moves >> axis & 1 == 0)
    }

    /// Whether it loads lanes under a test of data with a branch for each, for want of masks.
    fn branches_by_lane(&self, machine: &Machine, axis: usize) -> bool {
        let loads = self.member.operations.iter().filter_map(|op| match op.kind {
            OpClass::Load(at) => Some(&self.piece.streams[at]),
            _ => None,
        });
        let mut guarded = loads
            .filter(|stream| stream.is_guarded && stream.is_array && stream.packed_at.is_none());
        guarded.any(|stream| stream.moves >> axis & 1 == 1 && !stream.has_masks(machine))
    }

    /// Whether what its loop does not change can stay in registers. A mask that slides prevents
    /// that, and so does any mask on a statement that tests data.
    fn is_steady(&self) -> bool {
        let slides = self.member.copies.iter().any(|copies| copies.slides);
        !self.is_masked || !(slides || self.member.is_guarded && !self.member.is_in_register)
    }
}

impl Pipeline<'_> {
    pub fn cycles(&self, body: &Body) -> f64 {
        let runs = |member: &Member| {
            let piece = &self.pieces[member.piece];
            let passes = if member.skips_loop { self.density(member) } else { 1.0 };
            let iterations = piece.space.iterations(body.depth, piece.extents(self.sizes));
            passes * iterations * piece.weight(self.sizes)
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
            // LLVM leaves the loop scalar if vectors would not pay when every test holds.
            let (vector, rest) = (work(Some(lanes), false), trips % lanes.clamp(4.0, 8.0));
            let dense = Pipeline { sizes: &Sizes { density: 1.0, ..self.sizes.clone() }, ..*self };
            let rival =
                body.members.iter().map(|member| dense.work(body, member, None, false).each);
            if vector.each.cycles() < lanes * rival.fold(Demand::NONE, |a, b| a + b).cycles() {
                let vectors =
                    vector.time(((trips - rest) / lanes).ceil(), true) + vector.once.cycles();
                run = if body.is_written_out { 0.0 } else { VECTOR_ENTRY }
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

    /// The share of a member's instances that pass its test.
    fn density(&self, member: &Member) -> f64 {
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
        let mut chain = 0.0;
        for partial in 0..1 << member.copies.len().min(4) {
            let chance = |(at, copies): (usize, &Copies)| {
                let extent = piece.space.extent(copies.axis, piece.extents(self.sizes));
                let tiles = (extent / copies.count).ceil();
                let (whole, cut) = match copies.slides {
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
                mean.include(own, chance * times);
                chain += chance * own.chain;
            }
        }
        mean.each += Demand::issue(2.0 * f64::from(body.tests_counter));
        Work { chain, ..mean }
    }

    fn tile(&self, tile: Tile) -> Work {
        let Tile { member, piece, inner, .. } = tile;
        let active = |at: usize| {
            let copies = member.copies[at];
            let extent = piece.space.extent(copies.axis, piece.extents(self.sizes));
            let points = match tile.partial >> at & 1 == 1 {
                true if copies.slides => extent.min(copies.count * 0.75),
                true => extent % copies.count,
                false => copies.count,
            };
            if copies.is_vector { (points / member.width).ceil() } else { points }
        };
        let count = |varies: u32| -> f64 {
            let each = member.copies.iter().enumerate();
            each.filter(|(_, copies)| varies >> copies.axis & 1 == 1)
                .map(|(at, _)| active(at))
                .product()
        };
        let explicit = member.copies.iter().find(|copies| copies.is_vector);
        let vector = explicit
            .map(|copies| (copies.axis, member.width.min(copies.count)))
            .or(inner.zip(tile.automatic));
        // lxform skips a vector none of whose lanes passes; LLVM skips nothing.
        let passes = match vector {
            _ if member.skips_loop || tile.automatic.is_some() => 1.0,
            Some((_, lanes)) => 1.0 - (1.0 - self.density(member)).powf(lanes),
            None => self.density(member),
        };
        let registers = tile.automatic.map_or(1.0, |lanes| lanes / member.automatic_width);
        // Under masks or tests each copy has a block of its own, and shares nothing.
        let is_apart =
            tile.is_masked || member.is_guarded && !member.is_flagged && explicit.is_some();
        let mut work = Work::default();
        for op in member.operations.iter().filter(|op| !op.is_repeated || is_apart) {
            let along = vector.filter(|(axis, _)| op.varies >> axis & 1 == 1);
            let demand =
                self.operation(&tile, op, along) * if along.is_some() { registers } else { 1.0 };
            let is_moving =
                !tile.is_steady() || inner.is_none_or(|axis| op.varies >> axis & 1 == 1);
            let times = count(if is_apart && is_moving { u32::MAX } else { op.varies });
            let demand = demand * (times * if op.is_guarded { passes } else { 1.0 });
            if is_moving {
                work.each += demand
            } else {
                work.once += demand
            }
            if let (OpClass::Load(at) | OpClass::Store(at), true) = (&op.kind, is_moving) {
                let stream = &piece.streams[*at];
                let rows =
                    (0..piece.space.axes.len()).filter(|&axis| stream.stride(axis).is_none());
                if stream.is_array && stream.packed_at.is_none() && !op.is_repeated {
                    work.pointers = work.pointers.max(count(rows.map(|axis| 1 << axis).sum()));
                }
            }
        }
        let all = count(u32::MAX);
        let tests = f64::from(member.is_guarded)
            * if explicit.is_some() && !member.is_flagged { 2.5 } else { 1.0 };
        work.each += Demand::issue(tests * all);
        // A store under a test takes a branch. Half of those that go the rarer way are taken to be foreseen.
        if member.is_guarded && vector.is_none() && !member.is_in_register && !member.skips_loop {
            work.each += Demand::issue(4.0 * MISPREDICTION / 2.0 * passes.min(1.0 - passes) * all);
        }
        // Spread over many branches, the outcomes form no pattern that a predictor could follow.
        if explicit.is_some_and(|copies| tile.branches_by_lane(self.machine, copies.axis)) {
            let rarer = self.density(member).min(1.0 - self.density(member));
            work.each += Demand::issue(4.0 * MISPREDICTION * rarer * member.width * all);
        }
        if tile.is_masked {
            let written = |copies: &Copies| {
                if copies.is_vector { (copies.count / member.width).ceil() } else { copies.count }
            };
            let each = if tile.is_steady() || explicit.is_none() { 2.0 } else { MOVING_MASK };
            work.each +=
                Demand::issue(each * member.copies.iter().map(written).product::<f64>() + all);
        }
        if member.waits && !(member.is_reduction && tile.automatic.is_some()) {
            let Some(OpClass::Store(target)) = member.operations.last().map(|op| &op.kind) else {
                return work;
            };
            // Copies along the loop itself follow one another, even if each has a cell of its own.
            let along = inner.filter(|_| explicit.is_none()).map_or(0, |axis| 1 << axis);
            let links = count(!piece.streams[*target].moves | along);
            // LLVM carries a cell in a register only from one plain iteration to the next.
            let reloads = match member.takes_lanes && !member.is_in_register {
                true if member.is_guarded => links,
                is_written_out => {
                    f64::from(is_written_out || tile.is_masked && !tile.holds(*target))
                }
            };
            // The flag of a loop that data ends has shortened its runs already.
            let passes = if member.is_flagged && !member.is_guarded { 1.0 } else { passes };
            work.chain = passes * (member.latency * links + RELOAD * reloads);
        }
        work
    }

    /// One scalar, or one vector of so many lanes along an axis.
    fn operation(&self, tile: &Tile, op: &Op, along: Option<(usize, f64)>) -> Demand {
        let (stream, is_store) = match (&op.kind, along) {
            (OpClass::Compute(timing), None) => return timing.scalar,
            (OpClass::Compute(_), Some(_)) if tile.member.is_idiom && tile.automatic.is_some() => {
                return Demand::arithmetic(0.5);
            }
            (OpClass::Compute(timing), Some(_)) => return timing.vector,
            (OpClass::Load(at), _) => (&tile.piece.streams[*at], false),
            (OpClass::Store(at), _) => (&tile.piece.streams[*at], true),
        };
        let plain = if is_store { Demand::STORE } else { Demand::LOAD };
        let is_guarded = op.is_guarded || tile.member.is_flagged;
        // A register tile holds its sums, even those under a test.
        let is_held = tile.automatic.is_none()
            && tile.is_steady()
            && along.is_some()
            && tile.inner.is_some_and(|axis| stream.moves >> axis & 1 == 0);
        if is_held && is_store && is_guarded {
            return Demand::arithmetic(1.0);
        } else if stream.is_register && tile.member.takes_lanes {
            let is_lane = tile.inner.is_some_and(|axis| stream.moves >> axis & 1 == 1);
            return Demand::arithmetic(f64::from(is_lane));
        } else if stream.is_register {
            return Demand::arithmetic(f64::from(is_store && is_guarded && along.is_some()));
        }
        let piecewise = |axis: usize| 4.0 * f64::from(stream.irregular >> axis & 1);
        let finds_row = |axis: usize| f64::from(stream.changes_row >> axis & 1);
        let one = |axis| plain + Demand::LOAD * finds_row(axis) + Demand::issue(piecewise(axis));
        let Some((axis, lanes)) = along.filter(|(axis, _)| stream.moves >> axis & 1 == 1) else {
            return match (along, tile.inner) {
                // A sum that LLVM has split stays in a register.
                (Some(_), _) => Demand::arithmetic(1.0),
                (None, Some(axis)) if stream.packed_at.is_none() => one(axis),
                _ => plain,
            };
        };
        let is_own = !stream.is_array || stream.packed_at.is_some();
        let is_masked = (is_guarded || tile.is_masked) && !is_own;
        let lanes = tile.automatic.map_or(lanes, |_| tile.member.automatic_width);
        let filled = lanes.min(tile.piece.space.extent(axis, tile.piece.extents(self.sizes)));
        match stream.stride(axis) {
            _ if is_own => plain,
            // lxform stores a vector plainly if all its lanes pass.
            Some(1.0) if is_masked && is_store && !tile.is_masked && tile.automatic.is_none() => {
                let whole = self.density(tile.member).powf(lanes);
                (plain + Demand::issue(2.0)) * whole
                    + self.masked(stream, lanes, true) * (1.0 - whole)
            }
            Some(1.0) if is_masked => self.masked(stream, lanes, is_store),
            // A vector as long as a line lies in two, unless it happens to be aligned.
            Some(1.0) if filled * stream.unit * stream.width >= self.machine.line => {
                Demand { loads: plain.loads * STRADDLING, ..plain }
            }
            Some(1.0) => plain,
            // LLVM loads a few interleaved streams whole, and shuffles them apart.
            Some(stride) if tile.automatic.is_some() && stride <= 4.0 && !is_masked => {
                plain + Demand::arithmetic(stride)
            }
            Some(stride) if !is_store && stride <= Access::MOST_FIELDS.into() && !is_masked => {
                (plain + Demand::arithmetic(1.5)) * stride
            }
            _ if is_masked => (one(axis) + Demand::arithmetic(1.0) + Demand::issue(4.0)) * lanes,
            _ => (one(axis) + Demand::arithmetic(1.2) + Demand::issue(0.5)) * lanes,
        }
    }

    fn masked(&self, stream: &Stream, lanes: f64, is_store: bool) -> Demand {
        let plain = if is_store { Demand::STORE } else { Demand::LOAD };
        match () {
            _ if !stream.has_masks(self.machine) => (plain + Demand::issue(4.0)) * lanes,
            _ if is_store && self.machine.has_slow_masked_stores => plain * (1.5 * lanes),
            _ => plain + Demand::arithmetic(1.0),
        }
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

impl Work {
    fn include(&mut self, other: Work, times: f64) {
        self.each += other.each * times;
        self.once += other.once * times;
        self.chain = self.chain.max(other.chain * times);
        self.pointers += other.pointers * times;
    }

    /// The cycles of this many iterations. If the loop's runs are independent, their chains overlap.
    fn time(&self, trips: f64, overlaps: bool) -> f64 {
        let spills = Demand::LOAD * (self.pointers - POINTERS).max(0.0);
        let each = self.each + spills + Demand::issue(COUNTING);
        let together = if overlaps { 1.0 + LOOKAHEAD / (trips * each.issue + 10.0) } else { 1.0 };
        trips * each.cycles().max(self.chain / together)
    }
}
