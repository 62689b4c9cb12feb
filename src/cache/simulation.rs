//! A whole trace under any policy: streamed where the policy allows, and stored where not.

use super::access::{Access, Origin};
use super::level::Policy;
use super::simulator::{Config, LevelResult, Simulator, Touch, for_each_line};

/// The most line touches that optimal replacement looks ahead over.
const MAX_LOOKAHEAD: u64 = 50_000_000;

/// The trace does not fit in what optimal replacement may store.
#[derive(Debug, thiserror::Error)]
#[error(
    "optimal replacement keeps the trace in memory, and takes at most {MAX_LOOKAHEAD} accesses"
)]
pub struct TooLong;

enum State {
    Streaming(Box<Simulator>),
    Storing { config: Config, trace: Vec<(Access, Origin)>, touches: u64 },
}

/// Under LRU and FIFO, memory use is independent of the trace's length.
pub struct Simulation(State);

impl Simulation {
    pub fn new(config: &Config) -> Self {
        Self(match config.policy {
            Policy::Optimal => State::Storing { config: config.clone(), trace: vec![], touches: 0 },
            _ => State::Streaming(Box::new(Simulator::configured(config, std::iter::empty()))),
        })
    }

    /// Adds `access` to the trace. `observe` hears of it now, or else in [`Self::finish`].
    #[inline(always)]
    pub fn feed(
        &mut self,
        access: Access,
        origin: &Origin,
        observe: impl FnMut(Touch),
    ) -> Result<(), TooLong> {
        match &mut self.0 {
            State::Streaming(simulator) => simulator.access(access, origin, observe),
            State::Storing { config, trace, touches } => {
                let level = config.cache.first();
                for_each_line(access, level, config.ignore_sizes, |_, _| *touches += 1);
                if *touches > MAX_LOOKAHEAD {
                    return Err(TooLong);
                }
                trace.push((access, *origin));
            }
        }
        Ok(())
    }

    /// Each level's results. `observe` gets every access that was put off, with its touches.
    pub fn finish(self, mut observe: impl FnMut(Access, &[Touch])) -> Vec<LevelResult> {
        match self.0 {
            State::Streaming(simulator) => simulator.finish(),
            State::Storing { config, trace, .. } => {
                let mut simulator = Simulator::configured(&config, trace.iter().map(|step| step.0));
                let mut touches = Vec::new();
                for (access, origin) in trace {
                    touches.clear();
                    simulator.access(access, &origin, |touch| touches.push(touch));
                    observe(access, &touches);
                }
                simulator.finish()
            }
        }
    }
}
