//! Runs lowered loops for their addresses alone.

use std::collections::HashMap;

use itertools::Itertools;

use super::formula::{Formula, Test};
use super::setting::Setting;
use crate::cache::{Cache, CacheSpec};
use crate::lower::{BufferId, Code, Place, Program, Run, Store};
use crate::model::{Action, Aff, Int, NodeId, Operation, Statement};

const BATCH: usize = 1024;
/// More than the variables of the deepest schedule, whose loops and positions alternate.
const VARS: usize = 128;

/// [`Code`] without its values.
pub enum Op {
    For {
        var: usize,
        bounds: [Formula; 2],
        step: i64,
        body: Vec<Op>,
        strides: Option<Vec<i64>>,
    },
    If(Test, [Vec<Op>; 2]),
    /// An access within one line.
    Touch(Formula),
    /// An access from one address to another, both included.
    Sweep([Formula; 2]),
    /// An instance of the statement with this number has run.
    Count(usize),
}

/// In which order a statement does its reads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reads {
    AsInSource,
    /// As the emitter writes them: each when its value is first needed.
    OnDemand,
}

/// Turns a program into [`Op`]s.
pub struct Compiler<'a> {
    program: &'a Program,
    setting: &'a Setting,
    reads: Reads,
    /// The addresses of the buffers that cannot be registers.
    buffers: HashMap<BufferId, u64>,
}

impl<'a> Compiler<'a> {
    pub fn new(program: &'a Program, setting: &'a Setting, reads: Reads) -> Self {
        let indexed = program.runs().flat_map(|run| &run.places);
        let indexed = indexed.filter(|place| place.subscripts.iter().any(Aff::has_vars));
        let indexed = indexed.map(|place| place.store).unique().collect_vec();
        let (mut layout, mut buffers) = (setting.layout.clone(), HashMap::new());
        for (id, buffer) in &program.buffers {
            // Cache Lab does not count the stack.
            let is_counted = indexed.contains(&Store::Buffer(id)) && !setting.cache.is_cache_lab();
            if buffer.on_heap || is_counted {
                let lengths =
                    buffer.lengths.iter().map(|length| length.evaluate(&[], &setting.params));
                let bytes = lengths.fold(buffer.unit, Int::saturating_mul).clamp(0, 1 << 40);
                buffers.insert(id, layout.array(bytes as u64));
            }
        }
        Compiler { program, setting, reads, buffers }
    }

    pub fn compile(&self, code: &[Code]) -> Vec<Op> {
        let params = &self.setting.params;
        let one = |code: &Code| match code {
            Code::For(for_loop) => {
                let strides =
                    for_loop.body.iter().map(|code| self.strides(code.as_run()?, for_loop.var));
                let strides = strides.collect::<Option<Vec<_>>>().map(|all| {
                    all.concat().iter().map(|by| by.wrapping_mul(for_loop.step) as i64).collect()
                });
                let bounds =
                    [&for_loop.first, &for_loop.last].map(|bound| Formula::new(bound, params));
                let body = self.compile(&for_loop.body);
                vec![Op::For {
                    var: for_loop.var,
                    bounds,
                    step: for_loop.step as i64,
                    body,
                    strides,
                }]
            }
            Code::If { cond, yes, no } => {
                vec![Op::If(Test::new(cond, params), [yes, no].map(|side| self.compile(side)))]
            }
            Code::Run(run) if run.mask.as_constant() == Some(true) => self.run(run),
            Code::Run(run) => vec![Op::If(Test::new(&run.mask, params), [self.run(run), vec![]])],
            // The search asks for no `idiom`.
            Code::Block { .. } => Vec::new(),
        };
        code.iter().flat_map(one).collect()
    }

    fn run(&self, run: &Run) -> Vec<Op> {
        let formula = |aff: &Aff| Formula::new(aff, &self.setting.params);
        let op = |(first, last): (Aff, Option<Aff>)| match last {
            None => Op::Touch(formula(&first)),
            Some(last) => Op::Sweep([&first, &last].map(formula)),
        };
        let count = Op::Count(run.statement.index());
        self.accesses(run).into_iter().map(op).chain([count]).collect()
    }

    /// How far each address moves in one iteration, if the run is nothing but such accesses.
    fn strides(&self, run: &Run, var: usize) -> Option<Vec<Int>> {
        let stride =
            |(first, last): (Aff, Option<Aff>)| first.slope(var).filter(|_| last.is_none());
        run.mask.as_constant().filter(|&always| always)?;
        self.accesses(run).into_iter().map(stride).collect()
    }

    /// The first byte of each access in order, and its last if that may be in another line.
    fn accesses(&self, run: &Run) -> Vec<(Aff, Option<Aff>)> {
        let statement = self.program.statement(run);
        let mut order = Vec::new();
        if let (Reads::OnDemand, Action::Assign { value, .. }) = (self.reads, statement.action) {
            let mut seen = Vec::new();
            for &node in statement.guard.tests().into_iter().chain([&value]) {
                demand(statement, node, &mut seen, &mut order);
            }
        }
        let reads = statement.accesses.iter().positions(|access| !access.is_write);
        order.extend(reads.sorted_by_key(|&at| self.setting.position(&statement.accesses[at])));
        order.push(statement.target_index());
        let bytes = |at: usize| {
            let first = self.address(&run.places[at])?;
            let width = self.setting.known(&statement.accesses[at].width.at(&run.counters));
            let bytes = width * self.program.unit(run.places[at].store);
            let line = self.setting.line();
            let is_short = bytes.as_constant().is_some_and(|bytes| {
                bytes > 0 && line % bytes == 0 && first.content() % bytes == 0
            });
            Some((first.clone(), (!is_short).then(|| first + bytes - 1)))
        };
        order.into_iter().unique().filter_map(bytes).collect()
    }

    fn address(&self, Place { store, subscripts }: &Place) -> Option<Aff> {
        match *store {
            Store::Array(id) => self.setting.address(&self.program.region.arrays[id], subscripts),
            Store::Buffer(id) => {
                let (buffer, base) = (&self.program.buffers[id], *self.buffers.get(&id)?);
                let sizes = buffer.lengths.get(1..).unwrap_or_default();
                Some(self.setting.flatten(subscripts, sizes, buffer.unit) + Int::from(base))
            }
        }
    }
}

fn demand(statement: &Statement, node: NodeId, seen: &mut Vec<NodeId>, reads: &mut Vec<usize>) {
    if seen.contains(&node) {
        return;
    }
    seen.push(node);
    match &statement.nodes[node].operation {
        Operation::Read(access) => reads.push(*access),
        Operation::Pointer(base, _) => demand(statement, *base, seen, reads),
        Operation::Apply(_, operands) => {
            operands.iter().for_each(|&operand| demand(statement, operand, seen, reads))
        }
        Operation::Invariant(_) | Operation::Index(_) => {}
    }
}

/// Runs [`Op`]s against a cache, or without one to count instances.
pub struct Walker {
    vars: [i64; VARS],
    caches: Vec<Cache>,
    pending: Vec<u64>,
    cursors: Vec<i64>,
    /// The instances of each statement so far.
    pub counts: Vec<u64>,
    /// About one for each access or term of a formula so far.
    pub work: u64,
    limit: u64,
}

impl Walker {
    pub fn new(cache: Option<&CacheSpec>, statements: usize) -> Self {
        let caches =
            cache.iter().flat_map(|cache| cache.levels()).map(|&level| Cache::lru(level)).collect();
        let (pending, cursors, counts) = (Vec::new(), Vec::new(), vec![0; statements]);
        Walker { vars: [0; VARS], caches, pending, cursors, counts, work: 0, limit: 0 }
    }

    /// Runs `op` for about this much work, and says whether it came to its end.
    pub fn run(&mut self, op: &Op, work: u64) -> bool {
        self.limit = self.work + work;
        let ended = self.all(std::slice::from_ref(op)).is_some();
        self.drain();
        ended
    }

    /// For each level.
    pub fn misses(&self) -> Vec<u64> {
        self.caches.iter().map(|cache| cache.counts().misses).collect()
    }

    fn all(&mut self, ops: &[Op]) -> Option<()> {
        for op in ops {
            match op {
                Op::For { var, bounds, step, body, strides } => {
                    let [first, last] = bounds.each_ref().map(|bound| self.value(bound));
                    let trips = Ord::max(last.saturating_sub(first).div_euclid(*step), -1) as u64;
                    self.vars[*var] = first;
                    match strides {
                        Some(strides) => self.strided(body, strides, trips.wrapping_add(1))?,
                        None => (0..trips.wrapping_add(1)).try_for_each(|_| {
                            self.all(body)?;
                            self.vars[*var] = self.vars[*var].wrapping_add(*step);
                            self.work += 1;
                            (self.work < self.limit).then_some(())
                        })?,
                    }
                }
                Op::If(test, arms) => {
                    self.work += test.size();
                    self.all(&arms[usize::from(!test.holds(&self.vars))])?;
                }
                Op::Count(statement) => self.counts[*statement] += 1,
                _ if self.caches.is_empty() => {}
                Op::Touch(address) => {
                    let address = self.value(address);
                    self.touch(address as u64);
                }
                Op::Sweep(ends) => {
                    let [first, last] = ends.each_ref().map(|end| self.value(end) as u64);
                    let line = self.caches[0].level().line_bytes();
                    for at in (first / line..=last / line).filter(|_| first <= last) {
                        self.touch(first.max(at * line));
                        (self.work < self.limit + (1 << 24)).then_some(())?;
                    }
                }
            }
        }
        Some(())
    }

    /// An innermost loop whose addresses move by constants.
    fn strided(&mut self, body: &[Op], strides: &[i64], trips: u64) -> Option<()> {
        let is_dry = self.caches.is_empty() || strides.is_empty();
        let room = self.limit.saturating_sub(self.work) / strides.len().max(1) as u64;
        let done = if is_dry { trips } else { trips.min(room.max(BATCH as u64)) };
        let mut cursors = std::mem::take(&mut self.cursors);
        cursors.clear();
        for op in body {
            match op {
                Op::Touch(address) if !is_dry => cursors.push(self.value(address)),
                Op::Count(id) => self.counts[*id] = self.counts[*id].saturating_add(done),
                _ => {}
            }
        }
        for _ in 0..if is_dry { 0 } else { done } {
            for (address, stride) in cursors.iter_mut().zip(strides) {
                self.touch(*address as u64);
                *address = address.wrapping_add(*stride);
            }
        }
        self.cursors = cursors;
        (done == trips).then_some(())
    }

    fn value(&mut self, formula: &Formula) -> i64 {
        self.work += formula.size();
        formula.at(&self.vars)
    }

    #[inline(always)]
    fn touch(&mut self, address: u64) {
        self.work += 1;
        self.pending.push(address);
        if self.pending.len() == BATCH {
            self.drain();
        }
    }

    fn drain(&mut self) {
        let mut length = self.pending.len();
        for cache in &mut self.caches {
            length = cache.sift(&mut self.pending[..length]);
        }
        self.pending.clear();
    }
}
