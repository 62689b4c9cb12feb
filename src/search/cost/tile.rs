//! What one iteration of a register tile, full or partial, asks of the core.

use super::Machine;
use super::member::{Copies, Member, Op, OpClass};
use super::operations::Demand;
use super::piece::{Piece, Stream};
use super::pipeline::Pipeline;
use crate::model::Access;

/// The micro-operations that count and branch in each iteration.
pub const COUNTING: f64 = 1.2;
/// The micro-operations that a core looks ahead. Within them, the chains of short loops overlap.
const LOOKAHEAD: f64 = 120.0;
/// The cycles from a store to a load that cannot be told in advance to need it.
const RELOAD: f64 = 9.0;
pub const MISPREDICTION: f64 = 15.0;
/// The micro-operations that make a vector's mask afresh, and test it.
const MOVING_MASK: f64 = 12.0;
/// The least cycles of an iteration of vectors in a loop that data ends, which waits for the last one's mask.
/// That takes longer still, but a lane that is left alone finishes as a scalar.
const MASKED_TURN: f64 = 12.0;
/// The mean accesses to the cache for a load that may cross from one line into the next.
const STRADDLING: f64 = 1.75;
/// The addresses that fit in the integer registers of a loop.
const POINTERS: f64 = 11.0;

/// What one iteration of a loop asks for.
#[derive(Clone, Copy, Default)]
pub struct Work {
    pub each: Demand,
    /// What is hoisted out of the loop.
    pub once: Demand,
    /// The cycles of the longest chain into the next iteration.
    pub chain: f64,
    /// The rows that it walks.
    pub pointers: f64,
}

/// How many of a member's copies exist, in one kind of tile.
#[derive(Clone, Copy)]
pub struct Tile<'a> {
    pub member: &'a Member,
    pub piece: &'a Piece,
    /// The axis of the body's loop.
    pub inner: Option<usize>,
    /// The copies that are partial, as bits.
    pub partial: u32,
    pub is_masked: bool,
    /// The lanes that LLVM gives the loop.
    pub automatic: Option<f64>,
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
    pub fn tile(&self, tile: Tile) -> Work {
        let Tile { member, piece, inner, .. } = tile;
        let active = |at: usize| {
            let copies = member.copies[at];
            let extent = piece.space.extent(copies.axis, piece.extents(self.sizes));
            let points = match tile.partial >> at & 1 == 1 {
                true if copies.slides || copies.is_ragged => extent.min(copies.count * 0.75),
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
            let times = times * if is_apart { 1.0 } else { op.unshared };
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
        // Scalar lanes are then behind branches, and each row leaves them at another one.
        if tile.is_masked && member.takes_lanes && member.copies.iter().any(|c| c.is_ragged) {
            work.each += Demand::issue(4.0 * MISPREDICTION);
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
                    let is_masked = tile.is_masked && !tile.holds(*target);
                    f64::from(is_written_out || is_masked || member.is_reloaded)
                }
            };
            // The flag of a loop that data ends has shortened its runs already.
            let passes = if member.is_flagged && !member.is_guarded { 1.0 } else { passes };
            work.chain = passes * (member.latency * links + RELOAD * reloads);
        }
        if explicit.is_some() && piece.open.iter().any(|&depth| piece.space.axis_at[depth] == inner)
        {
            work.chain = work.chain.max(MASKED_TURN);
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
                    + self.masked(tile, stream, lanes, true) * (1.0 - whole)
            }
            Some(1.0) if is_masked => self.masked(tile, stream, lanes, is_store),
            // A vector as long as a line lies in two, unless it happens to be aligned.
            Some(1.0) if filled * stream.unit * stream.width >= self.machine.line => {
                Demand { loads: plain.loads * STRADDLING, ..plain }
            }
            Some(1.0) => plain,
            Some(stride @ 3.0..=4.0)
                if stream.unit == 1.0 && !self.machine.shuffles_bytes && !is_masked =>
            {
                plain * stride + Demand::arithmetic(3.0 * lanes)
            }
            // LLVM loads a few interleaved streams whole, and shuffles them apart.
            Some(stride) if tile.automatic.is_some() && stride <= 4.0 && !is_masked => {
                plain + Demand::arithmetic(stride)
            }
            Some(stride) if !is_store && stride <= Access::MOST_FIELDS.into() && !is_masked => {
                (plain + Demand::arithmetic(1.5)) * stride
            }
            _ if is_masked => (one(axis) + Demand::arithmetic(1.0) + Demand::issue(4.0)) * lanes,
            // No instruction gathers small cells. Along a diagonal, LLVM still computes their addresses
            // as a vector, and takes each out of that.
            None if tile.automatic.is_some()
                && stream.unit < 4.0
                && tile.piece.space.axes[axis].is_slanted() =>
            {
                (one(axis) + Demand::arithmetic(2.5) + Demand::issue(1.5)) * lanes
            }
            _ => (one(axis) + Demand::arithmetic(1.2) + Demand::issue(0.5)) * lanes,
        }
    }

    fn masked(&self, tile: &Tile, stream: &Stream, lanes: f64, is_store: bool) -> Demand {
        let plain = if is_store { Demand::STORE } else { Demand::LOAD };
        // Only some processors of one level are slow, and a plan must beat LLVM's masks on the others too.
        let is_rival = tile.automatic.is_some() && !tile.member.skips_loop;
        let is_slow = self.machine.has_slow_masked_stores
            && !(is_rival && self.machine.is_level && self.sizes.is_roomy);
        match () {
            _ if !stream.has_masks(self.machine) => (plain + Demand::issue(4.0)) * lanes,
            _ if is_store && is_slow => plain * (1.5 * lanes),
            _ => plain + Demand::arithmetic(1.0),
        }
    }
}

impl Work {
    pub fn include(&mut self, other: Work, times: f64) {
        self.each += other.each * times;
        self.once += other.once * times;
        self.chain = self.chain.max(other.chain * times);
        self.pointers += other.pointers * times;
    }

    /// The cycles of this many iterations. If the loop's runs are independent, their chains overlap.
    pub fn time(&self, trips: f64, overlaps: bool) -> f64 {
        let spills = Demand::LOAD * (self.pointers - POINTERS).max(0.0);
        let each = self.each + spills + Demand::issue(COUNTING);
        let together = if overlaps { 1.0 + LOOKAHEAD / (trips * each.issue + 10.0) } else { 1.0 };
        trips * each.cycles().max(self.chain / together)
    }
}
