//! `--stats`: the program counts and times each region, and says which tests of its guard failed.
//!
//! ```text
//! enter ── guard ── count ── new loops ──┬── exit ── leave
//!            └───── count ── original ───┘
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
const SLOT_WORDS: u64 = 2;
const VISIT_WORDS: u64 = 3;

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

    /// Adds the counting to a region that is otherwise finished, and whose guards end in `passed`.
    pub(super) fn count(&mut self, passed: &[Block]) -> Written<()> {
        self.blame(|| "the other tests pass".into());
        let Some(tests) = self.tests.take() else { return Ok(()) };
        let (module, int) = (self.module, self.module.int(32));
        let find = |name| module.function(&format!("lxform.stats.{name}"));
        if find("enter").is_none() {
            libc::link(module, LIBRARY);
        }
        let [Some(enter), Some(count), Some(leave)] = ["enter", "count", "leave"].map(find) else {
            return Err(Unwritten("linking failed"));
        };

        let failing = self.original.predecessors();
        let names = failing.iter().rev().map(|block| &tests[block]).unique().collect_vec();
        let number = |block| names.iter().position(|&name| *name == tests[block]).unwrap_or(0) + 1;
        let incoming = failing.iter().map(|block| (int.constant(number(block) as i128), *block));
        let region = self.describe(&names);

        let words = VISIT_WORDS + 1 + names.len() as u64;
        let visit = module.zeroed("lxform.stats.visit", self.index.array(words), 8).per_thread();
        let own = |at: &Builder| at.intrinsic("llvm.threadlocal.address", &[visit.ty()], &[visit]);

        let at = Builder::before(module, self.binding.entry.terminator());
        at.call(enter, &[region, own(&at)]);
        for block in passed {
            let at = Builder::before(module, block.terminator());
            at.call(count, &[own(&at), int.zero()]);
        }
        if !failing.is_empty() {
            let failed = Builder::at_start(module, self.original).phi(int, &incoming.collect_vec());
            let at = Builder::after(module, failed);
            at.call(count, &[own(&at), failed]);
        }
        let exit = self.binding.exit;
        let at = Builder::before(module, exit.instructions()[exit.phis().len()]);
        at.call(leave, &[region, own(&at)]);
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
        let slot = (8 * (SLOT_WORDS + outcomes)).next_multiple_of(LINE_BYTES);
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
