//! Recovers some nests of a region again as a region by themselves, with only the run-time checks
//! that they need. Statements and scalars keep their names, so that a step means the same in both.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::ir::cfg::Cfg;
use super::{Recovered, Search, Survey};
use crate::llvm::{Function, Module, Value};
use crate::model::{ArrayId, LoopId, Statement, StmtLabel};

/// Takes parts from the regions of one function, in the order of execution.
pub struct Divider<'a> {
    module: &'a Module,
    cfg: Cfg,
    /// The blocks that new loops may replace, so that nothing can be assumed of their values.
    sealed: HashSet<usize>,
}

impl<'a> Divider<'a> {
    pub fn new(module: &'a Module, function: Function) -> Option<Self> {
        Some(Divider { module, cfg: Cfg::new(function).ok()?, sealed: HashSet::new() })
    }

    /// Tells the divider that this region may be rewritten.
    pub fn seal(&mut self, recovered: &Recovered) {
        let blocks = recovered.binding.blocks.iter();
        self.sealed.extend(blocks.filter_map(|&block| self.cfg.index(block)));
    }

    /// The region of these consecutive sibling loops of `whole`, unless they cannot stand alone.
    pub fn part(&self, whole: &Recovered, nests: &[LoopId]) -> Option<Recovered> {
        let in_cfg = |&id: &LoopId| {
            let latch = whole.binding.values[whole.region.loops[id].latch].block()?;
            self.cfg.loop_of[self.cfg.index(latch)?]
        };
        let loops: Vec<usize> = nests.iter().map(in_cfg).collect::<Option<_>>()?;
        let start = self.cfg.loops[*loops.first()?].blocks.start;
        let earlier = self.cfg.loops.iter().filter(|other| other.blocks.end <= start);
        let sealed = earlier.flat_map(|other| other.blocks.clone()).chain(self.sealed.clone());
        let (module, cfg, survey) = (self.module, &self.cfg, Survey::default());
        let (sealed, flags) = (sealed.collect(), Default::default());
        let search = Search { module, cfg, sealed, flags, nests: 0, survey };
        let mut part = search.recover(&loops).ok()?;
        inherit_names(&mut part, whole, nests);
        Some(part)
    }
}

/// What has no counterpart in `whole` gets the name of the part's first loop as a suffix.
fn inherit_names(part: &mut Recovered, whole: &Recovered, nests: &[LoopId]) {
    let suffix = whole.region.loops[nests[0]].name;
    let is_ours = |statement: &Statement| nests.iter().any(|id| statement.loops.contains(id));
    let is_private = |array: ArrayId| {
        let mut others = whole.region.statements.values().filter(|statement| !is_ours(statement));
        !others.any(|other| !other.loops.is_empty() && other.touches(array))
    };
    let mut unclaimed: HashMap<Value, Vec<&Statement>> = (whole.region.statements.values().rev())
        .map(|statement| (whole.binding.values[statement.origin], statement))
        .into_group_map();
    let mut scalars = HashMap::<ArrayId, ArrayId>::new();
    for (index, statement) in (0..).zip(part.region.statements.values_mut()) {
        let twin = unclaimed.get_mut(&part.binding.values[statement.origin]).and_then(Vec::pop);
        statement.name =
            twin.map_or_else(|| StmtLabel::of_version(index, suffix), |twin| twin.name);
        let target = twin.filter(|twin| is_ours(twin)).map(|twin| twin.target().array);
        let is_free = |&array: &ArrayId| {
            whole.region.arrays[array].is_scalar()
                && is_private(array)
                && !scalars.values().contains(&array)
        };
        if let Some(array) = target.filter(is_free) {
            scalars.entry(statement.target().array).or_insert(array);
        }
    }
    for (id, scalar) in part.region.arrays.iter_mut().filter(|(_, array)| array.is_scalar()) {
        scalar.name = match scalars.get(&id) {
            Some(&twin) => whole.region.arrays[twin].name.clone(),
            None => format!("{}_{suffix}", scalar.name),
        };
    }
}
