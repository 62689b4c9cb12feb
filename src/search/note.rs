//! What the search tells of its decisions.

use crate::model::{LoopId, LoopLabel};
use crate::schedule::{Illegal, LoopNode, Step};

/// One decision about one loop.
#[derive(Clone, Debug)]
pub struct Note {
    pub mechanism: Mechanism,
    /// The loop's name when the decision was made.
    pub name: LoopLabel,
    pub source: Option<LoopId>,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mechanism {
    Interchange,
    Distribute,
    Idiom,
    Fuse,
    Tile,
    TimeTile,
    RegisterTile,
    DotProducts,
    Jam,
    Wavefront,
    Diagonals,
    Privatize,
    Split,
    Interior,
    Hoist,
    Specialize,
    Parallel,
}

impl Mechanism {
    pub fn name(self) -> String {
        serde_json::to_value(self).unwrap_or_default().as_str().unwrap_or_default().into()
    }
}

#[derive(Clone, Debug)]
pub enum Outcome {
    /// With these steps, and the estimated cycles before and after.
    Applied(Vec<Step>, [f64; 2]),
    /// The estimated cycles without it and with it. They are zero if nothing was proposed.
    Unprofitable([f64; 2]),
    Illegal(Illegal),
}

impl Note {
    pub(super) fn new(mechanism: Mechanism, node: &LoopNode, outcome: Outcome) -> Note {
        Note { mechanism, name: node.name, source: node.source, outcome }
    }

    /// For a plan that does not pay as a whole.
    pub(super) fn withdraw(&mut self) {
        if let Outcome::Applied(_, cycles) = self.outcome {
            self.outcome = Outcome::Unprofitable(cycles);
        }
    }

    /// Whether some legal steps were estimated to be faster.
    pub fn has_promise(&self) -> bool {
        match self.outcome {
            Outcome::Applied(..) => true,
            Outcome::Unprofitable([before, after]) => after < before,
            Outcome::Illegal(_) => false,
        }
    }
}
