//! Writes a program as IR, behind its guard, with the original loops as the fallback.
//!
//! ```text
//! entry ── guard ── new loops ──┬── exit
//!            └──── original ────┘
//! ```

mod branches;
pub mod c;
mod check;
pub mod complex;
mod fallback;
mod guard;
mod heap;
mod index;
mod libc;
mod loops;
mod memory;
mod multiply_add;
mod parallel;
mod prefetch;
mod splice;
mod statement;
mod stats;
mod vector;

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;

pub use self::fallback::is_untouched;
use crate::contracts;
use crate::frontend::Binding;
use crate::llvm::{Block, Builder, Function, Metadata, Module, Type, Value, VectorUnit};
use crate::lower::{BufferId, Place, Program, Store};
use crate::model::{ArrayId, Assumption, Extent, Indices, Int, ParamId};

/// The emitter met something that recovery should have refused. The function is left as it was.
#[derive(Clone, Debug, thiserror::Error)]
#[error("lxform could not write the new loops ({0}), which is a fault in lxform")]
pub struct Unwritten(pub &'static str);

/// What the new code is to find out about itself as it runs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Probes {
    /// Whether it computes what the original does.
    pub check: bool,
    /// How often it runs, for how long, and which tests fail.
    pub stats: bool,
}

type Written<T> = Result<T, Unwritten>;

struct Emitter<'a> {
    module: &'a Module,
    program: &'a Program,
    binding: &'a Binding,
    builder: Builder<'a>,
    function: Function,
    /// The function of the source, of which `function` is a copy.
    whole: Function,
    vector_unit: VectorUnit,
    /// The type of all index arithmetic.
    index: Type,
    /// Where a failed test goes.
    original: Block,
    /// The empty block that follows the last cutoff.
    large: Option<Block>,
    /// A size that the guard computes before any test can fail.
    first_size: Option<Value>,
    /// The blocks made so far.
    blocks: Vec<Block>,
    arithmetic: index::Arithmetic,
    params: HashMap<ParamId, Value>,
    /// The copies, in the guard, of the region's invariant instructions.
    hoisted: HashMap<Value, Value>,
    tables: HashMap<ArrayId, guard::rows::Checked>,
    /// The least and greatest of the indices that the guard has read.
    ranges: Vec<(Indices, [Value; 2])>,
    /// The addresses between which each extent lies that it has measured.
    extents: Vec<(&'a Extent, [Value; 2])>,
    /// The function that tests rows.
    inspector: Option<Function>,
    /// The blocks of the guard that call it.
    inspection: Vec<Block>,
    vars: HashMap<usize, Value>,
    buffers: BTreeMap<BufferId, Value>,
    /// For each store in memory, its alias scope and those of the others.
    scopes: BTreeMap<Store, [Metadata; 2]>,
    /// The variable and the access group of the independent loop being written.
    group: Option<(usize, Metadata)>,
    /// The whole vector that the last statement stored, and where. LLVM would not forward it to a
    /// load if its lanes lie in different rows.
    stored: Option<(Place, Value)>,
    domain_error: Option<vector::sqrt::DomainError>,
    forks: Vec<parallel::Fork>,
    /// Whether parallel loops may use other threads in this run of the region.
    may_fork: Value,
    /// Only for `--stats`.
    tests: Option<stats::Tests>,
}

/// Adds a region's versions to the function that `binding` describes. Each is tried if the guard of the one
/// before it fails. New functions, which count as parts of `whole`, are added to `created` even if that fails.
pub fn emit(
    module: &Module,
    programs: &[&Program],
    binding: &Binding,
    whole: Function,
    probes: Probes,
    created: &mut Vec<Function>,
) -> Written<()> {
    let may_restart =
        !(probes.check || probes.stats) && fallback::may_restart(module, binding, whole);
    let outputs = splice::Outputs::of(binding);
    let mut site = Site {
        module,
        binding,
        whole,
        probes,
        may_restart,
        entry: binding.entry,
        outputs,
        passed: Vec::new(),
        large: Vec::new(),
    };
    let mut each = programs.iter().enumerate();
    each.try_for_each(|(at, program)| {
        version(&mut site, program, at + 1 == programs.len(), created)
    })
}

/// What the versions of a region share.
struct Site<'a> {
    module: &'a Module,
    binding: &'a Binding,
    whole: Function,
    probes: Probes,
    may_restart: bool,
    /// The block that now branches to the original loops.
    entry: Block,
    outputs: splice::Outputs,
    /// The last block of each guard so far.
    passed: Vec<Block>,
    /// Where each of them has passed its cutoffs.
    large: Vec<Block>,
}

fn version(
    site: &mut Site,
    program: &Program,
    is_last: bool,
    created: &mut Vec<Function>,
) -> Written<()> {
    let Site { module, binding, whole, probes, .. } = *site;
    let inspector = tests_rows(program)
        .then(|| guard::inspector::of(module, binding.entry.function(), whole, created));
    let restarts = is_last && site.may_restart && !program.cutoffs.is_empty();
    let known_blocks = binding.entry.function().blocks();
    let (original, builder) = splice::open(module, binding, site.entry);
    site.entry = original;
    let mut emitter = Emitter {
        function: binding.entry.function(),
        vector_unit: binding.entry.function().vector_unit(),
        index: module.int(64),
        first_size: None,
        blocks: Vec::new(),
        arithmetic: index::Arithmetic::Exact,
        params: HashMap::new(),
        hoisted: HashMap::new(),
        tables: HashMap::new(),
        ranges: Vec::new(),
        extents: Vec::new(),
        inspector: inspector.transpose()?,
        inspection: Vec::new(),
        vars: HashMap::new(),
        buffers: BTreeMap::new(),
        scopes: BTreeMap::new(),
        group: None,
        stored: None,
        domain_error: None,
        forks: Vec::new(),
        may_fork: module.int(1).constant(1),
        tests: (probes.stats && is_last).then(HashMap::new),
        whole,
        module,
        program,
        binding,
        builder,
        original,
        large: None,
    };
    emitter.continue_in("lxform.guard");
    emitter.guard()?;
    emitter.keep_threads_off_errno()?;
    site.passed.push(emitter.builder.block());
    site.large.extend(emitter.large);
    let rehearsal = probes.check.then(|| emitter.rehearse()).transpose()?;

    // These go in a function of their own, so that small sizes, which take the original loops, do
    // not pay for their stack frame and registers.
    let is_heavy = program.has_register_tiles
        || !program.cutoffs.is_empty()
        || program.buffers.values().any(|buffer| !buffer.lengths.is_empty());
    emitter.blocks.clear();
    emitter.continue_in("lxform");
    emitter.allocate(is_heavy);
    emitter.watch_domain_errors();
    emitter.declare_scopes();
    emitter.code(&program.code)?;
    emitter.report_domain_errors()?;
    let results = emitter.results();
    let body = emitter.blocks.clone();
    emitter.continue_in("lxform.done");
    if let Some(rehearsal) = rehearsal {
        emitter.compare(rehearsal, &body, &results)?;
    }
    emitter.release();
    site.outputs.join(module, binding, &emitter.builder, &results);

    let known_blocks = HashSet::<_>::from_iter(known_blocks);
    let mut added = emitter.function.blocks();
    added.retain(|block| !known_blocks.contains(block));
    if probes.check {
        check::strict::impose(module, emitter.function, &added);
    }
    multiply_add::pin(module, &added);
    if is_last {
        // No result may depend on which way the guard goes.
        multiply_add::pin(module, &binding.blocks);
    }
    let has_heap = program.buffers.values().any(|buffer| buffer.on_heap);
    emitter.count(&site.passed)?;
    if let Some(size) = emitter.first_size.filter(|_| is_last && !probes.check && !restarts) {
        fallback::shield(module, original, size);
    }
    if probes.check || probes.stats || has_heap || !emitter.forks.is_empty() {
        contracts::withdraw_promises(emitter.function);
    }

    if !emitter.inspection.is_empty() {
        let outlined = Function::outline(&emitter.inspection, false, "rows");
        let outlined = outlined.ok_or(Unwritten("outlining failed"))?;
        contracts::split_off(module, outlined, emitter.function, whole, ".lxform.rows");
        created.push(outlined);
    }
    if is_heavy {
        let outlined =
            Function::outline(&body, false, "lxform").ok_or(Unwritten("outlining failed"))?;
        contracts::split_off(module, outlined, emitter.function, whole, ".lxform");
        emitter.allow_vectors(outlined);
        emitter.discourage_gathers(outlined);
        created.push(outlined);
    }
    emitter.start_threads(created)?;
    if restarts {
        created.extend(fallback::restart(module, original, &site.large, whole));
    }
    Ok(())
}

fn tests_rows(program: &Program) -> bool {
    program.region.assumptions.iter().any(|test| matches!(test, Assumption::RowsApart { .. }))
}

/// The most bytes of buffers that a program has on the stack at once, its guard included.
pub fn stack_bytes(program: &Program) -> Int {
    let own = |id| if program.slots.contains_key(&id) { 0 } else { program.stack_bytes(id) };
    let slots = program.slots.iter().unique_by(|(_, slot)| **slot).map(|(&id, _)| id);
    let buffers = program.buffers.keys().map(own).chain(slots.map(|id| program.stack_bytes(id)));
    buffers.sum::<Int>().max(if tests_rows(program) { guard::inspector::STACK_BYTES } else { 0 })
}

impl Emitter<'_> {
    fn block(&mut self, name: &str) -> Block {
        let block = self.function.append_block(name);
        self.blocks.push(block);
        block
    }

    fn continue_in(&mut self, name: &str) {
        let next = self.block(name);
        self.builder.jump(next);
        self.builder.move_to(next);
    }

    /// Writes `body` so that it runs only if `condition` holds.
    fn when(
        &mut self,
        condition: Value,
        body: impl FnOnce(&mut Self) -> Written<()>,
    ) -> Written<()> {
        let (then, after) = (self.block("then"), self.block("after"));
        self.builder.branch(condition, then, after);
        self.builder.move_to(then);
        body(self)?;
        self.builder.jump(after);
        self.builder.move_to(after);
        Ok(())
    }
}
