//! The work that the source repeats in its loops, and that no statement describes.

use super::body::Body;
use super::piece::Piece;
use super::sizes::Sizes;
use crate::model::Spared;
use crate::schedule::Schedule;

/// The cycles of the quickest functions that set `errno`, and of one division.
const CALL: f64 = 12.0;
const DIVISION: f64 = 4.0;

/// Work in each iteration but the first of the loop at `depth` around a piece.
pub struct Repeated {
    piece: usize,
    depth: usize,
    each: f64,
}

/// The work that new loops are spared. It also keeps LLVM from vectorising the `bodies` that have it.
pub fn repeated(original: &Schedule, bodies: &mut [Body]) -> Vec<Repeated> {
    let (region, placed) = (&original.region, original.placed());
    let mut all = Vec::new();
    for (id, work) in &region.spared {
        let holds =
            |piece: usize| region.statements[placed[piece].leaf.statement].loops.contains(id);
        let depth = region.loops[*id].depth;
        for body in bodies.iter_mut().filter(|body| body.depth <= depth + 1) {
            body.lanes.take_if(|_| body.members.iter().any(|member| holds(member.piece)));
        }
        let each = match work {
            Spared::Call(_) => CALL,
            Spared::Division => DIVISION,
            Spared::Comparison | Spared::Reload => 0.0,
        };
        all.extend((0..placed.len()).find(|&at| holds(at)).map(|piece| Repeated {
            piece,
            depth,
            each,
        }));
    }
    all
}

impl Repeated {
    pub fn cycles(&self, pieces: &[Piece], sizes: &Sizes) -> f64 {
        let piece = &pieces[self.piece];
        let runs = |depth| piece.space.iterations(depth, piece.extents(sizes));
        self.each * piece.share(sizes) * (runs(self.depth + 1) - runs(self.depth))
    }
}
