//! `--stats`: the program counts and times each region, and says which tests of its guard failed.
//!
//! ```text
//! enter ── guard ── new loops ────────────┬── exit ── leave
//!            └── which test ── original ──┘
//! ```

use std::collections::HashMap;

use itertools::Itertools;
use serde_json::json;

use super::{Emitter, Unwritten, Written, libc};
use crate::llvm::{Block, Builder, Value};

const LIBRARY: &str = include_str!("counters.ll");
/// These mirror `counters.ll`.
const SLOTS: u64 = 64;
const LINE_BYTES: u64 = 64;
const WORDS_BEFORE_OUTCOMES: u64 = 3;

/// What each block that branches to the original loops has tested.
pub type Tests = HashMap<Block, String>;

impl Emitter<'_> {
    /// Gives a name to the tests that have been written since the last call.
    pub(super) fn blame(&mut self, claim: impl FnOnce() -> String) {
        let Some(tests) = &mut self.tests else { return };
        let claim = claim();
        for block in self.original.predecessors() {
            tests.entry(block).or_insert_with(|| claim.clone());
        }
    }

    /// Adds the counting to a region that is otherwise finished.
    pub(super) fn count(&mut self) -> Written<()> {
        self.blame(|| "the other tests pass".into());
        let Some(tests) = self.tests.take() else { return Ok(()) };
        let (module, int) = (self.module, self.module.int(32));
        let find = |name| module.function(&format!("lxform.stats.{name}"));
        if find("enter").is_none() {
            libc::link(module, LIBRARY);
        }
        let (enter, leave) = find("enter").zip(find("leave")).ok_or(Unwritten("linking failed"))?;

        let failing = self.original.predecessors();
        let names = failing.iter().rev().map(|block| &tests[block]).unique().collect_vec();
        let number = |block| names.iter().position(|&name| *name == tests[block]).unwrap_or(0) + 1;
        let incoming = failing.iter().map(|block| (int.constant(number(block) as i128), *block));
        let region = self.describe(&names);

        let first = self.function.blocks()[0].instructions()[0];
        let outcome = Builder::before(module, first).alloca(int);
        let before = Builder::before(module, self.binding.entry.terminator());
        before.store(int.zero(), outcome);
        let visit = before.call(enter, &[region]);
        if !failing.is_empty() {
            let failed = Builder::at_start(module, self.original).phi(int, &incoming.collect_vec());
            Builder::after(module, failed).store(failed, outcome);
        }
        let exit = self.binding.exit;
        let after = Builder::before(module, exit.instructions()[exit.phis().len()]);
        after.call(leave, &[region, visit, after.load(int, outcome)]);
        Ok(())
    }

    /// The library's record of this region, whose tests have these `names`.
    fn describe(&self, names: &[&String]) -> Value {
        let (module, source) = (self.module, self.program.region.loops.values().next());
        let text = |text: &str| module.constant_text("lxform.stats.text", text);
        let location = source.and_then(|first| first.location.as_ref());
        let start = format!(
            r#"{{"version":1,"function":{},"location":{}"#,
            json!(self.whole.name()),
            json!(location)
        );
        let names = names.iter().map(|name| text(&json!(name).to_string())).collect_vec();
        let outcomes = 1 + names.len() as u64;
        let slot = (8 * (WORDS_BEFORE_OUTCOMES + outcomes)).next_multiple_of(LINE_BYTES);
        let bytes = module.int(8).array(LINE_BYTES + SLOTS * slot);
        let fields = [
            text(&start),
            self.index.constant(slot.into()),
            self.index.constant(outcomes.into()),
            module.constant_record("lxform.stats.tests", &names),
            module.zeroed("lxform.stats.state", bytes, LINE_BYTES as u32),
        ];
        module.constant_record("lxform.stats.region", &fields)
    }
}
