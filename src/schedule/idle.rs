//! Steps that leave a schedule as it was, which is seldom what their writer meant.

use std::fmt;
use std::rc::Rc;

use super::{Schedule, Step};

/// A step that changes nothing.
#[derive(Clone, Debug)]
pub struct Idle(Step);

/// Those of `steps` that change nothing, when they are applied to `original` in turn.
pub fn idle_steps(original: &Schedule, steps: &[Step]) -> Vec<Idle> {
    let (mut state, mut idle) = (original.clone(), Vec::new());
    let only_orders = |step: &Step| {
        use super::StepOf::*;
        matches!(
            step,
            Interchange(_) | Skew { .. } | Matrix { .. } | Shift { .. } | Distribute { .. }
        )
    };
    for step in &steps[..steps.iter().rposition(only_orders).map_or(0, |last| last + 1)] {
        let Ok(next) = state.then(step) else { break };
        if only_orders(step) && next.roots == state.roots && Rc::ptr_eq(&next.region, &state.region)
        {
            idle.push(Idle(step.clone()));
        }
        state = next;
    }
    idle
}

impl fmt::Display for Idle {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "`{}` changes nothing: ", self.0)?;
        match &self.0 {
            Step::Interchange(names) => {
                let swapped = Step::Interchange(names.iter().rev().cloned().collect());
                write!(
                    f,
                    "the loops are already in that order, outermost first; `{swapped}` swaps them"
                )
            }
            Step::Distribute { .. } => {
                f.write_str("the statements are already as far apart as that allows")
            }
            _ => f.write_str("the loops already run so"),
        }
    }
}
