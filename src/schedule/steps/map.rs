//! Any affine schedule, as a time for each statement instance.

use itertools::Itertools;

use super::Done;
use crate::isl::{self, Map, Set};
use crate::model::{
    Aff, Atom, Cond, Derivation, Int, LoopLabel, Notation, Region, Statement, StmtId, StmtLabel,
};
use crate::schedule::{Leaf, LoopNode, Node, Schedule, Spelt, Step, StepError};

/// One statement's part of a map.
#[derive(Clone)]
pub struct Times {
    pub statement: StmtLabel,
    pub counters: usize,
    pub map: Map,
}

impl Step {
    /// The `map` that gives each of these statements a time, where a condition holds. There is none
    /// if they depend on a parameter, whose name a schedule may have no way to spell.
    pub fn map(pieces: &[(&Statement, Vec<Aff>, Cond)]) -> Option<Step> {
        let mut used =
            pieces.iter().flat_map(|(_, time, when)| time.iter().chain(when.expressions()));
        used.all(|aff| aff.params().is_empty()).then_some(())?;
        let name = |atom: &Atom| match atom {
            Atom::Var(depth) => format!("i{}", depth + 1),
            _ => String::new(),
        };
        let notation = Notation { name: &name, isl: true };
        let list = |affs: &[Aff]| affs.iter().map(|aff| notation.aff(aff)).join(",");
        let (mut parts, mut texts) = (Vec::<Times>::new(), Vec::new());
        for (statement, time, when) in pieces {
            let (counters, label) = (statement.depth(), statement.name);
            let map = Map::function(counters, time).on(&Set::new(counters, when));
            match parts.iter_mut().find(|part| part.statement == label) {
                Some(part) => part.map = part.map.pairs().union(&map.pairs()).split(counters),
                None => parts.push(Times { statement: label, counters, map }),
            }
            let (from, to) = (list(&(0..counters).map(Aff::var).collect_vec()), list(time));
            let when = (*when != Cond::TRUE).then(|| format!(" : {}", notation.cond(when)));
            texts.push(format!("{label}[{from}] -> [{to}]{}", when.unwrap_or_default()));
        }
        Some(Step::Map(Spelt::new(parts, &format!("{{ {} }}", texts.join("; ")))))
    }
}

/// Some instances of a statement, and when they run.
#[derive(Clone)]
pub struct Timed {
    pub statement: StmtId,
    pub filter: Cond,
    pub time: Vec<Aff>,
}

impl Timed {
    /// One for each part of `domain` on which `map` has one form. There is at least one.
    pub(super) fn pieces(statement: StmtId, map: &Map, domain: &Set) -> isl::Result<Vec<Timed>> {
        let mut timed = Vec::new();
        for (piece, time) in map.as_function()? {
            if !piece.intersect(domain).is_empty()? {
                timed.push(Timed { statement, filter: piece.gist(domain).to_cond()?, time });
            }
        }
        if timed.is_empty() {
            timed.push(Timed { statement, filter: Cond::TRUE, time: Vec::new() });
        }
        Ok(timed)
    }
}

impl Schedule {
    pub(in crate::schedule) fn map(&mut self, parts: &[Times]) -> Done {
        let (fail, mut timed) = (StepError::Map, Vec::new());
        for part in parts {
            let statement = self.find_statement(part.statement)?;
            let described = &self.region.statements[statement];
            if part.counters != described.depth() {
                return Err(fail(format!(
                    "must give {} its {} counters",
                    part.statement,
                    described.depth()
                )));
            }
            let domain = Set::new(part.counters, &described.domain);
            let is_total = domain.is_subset(&part.map.domain())?;
            if !is_total
                || !part.map.is_single_valued()?
                || timed.iter().any(|piece: &Timed| piece.statement == statement)
            {
                return Err(fail(format!(
                    "must give each instance of {} one time",
                    part.statement
                )));
            }
            timed.extend(Timed::pieces(statement, &part.map, &domain)?);
        }
        self.retime(timed)
    }

    /// Replaces the nests that hold these statements. Instances with equal times keep their order.
    pub fn retime(&mut self, mut timed: Vec<Timed>) -> Done {
        let is_named = |leaf: &&Leaf| timed.iter().any(|piece| piece.statement == leaf.statement);
        let touched =
            self.roots.iter().positions(|root| root.leaves().iter().any(is_named)).collect_vec();
        if let Some(left) =
            touched.iter().flat_map(|&at| self.roots[at].leaves()).find(|leaf| !is_named(leaf))
        {
            return Err(StepError::Map(format!(
                "leaves out {}",
                self.region.statements[left.statement].name
            )));
        }
        timed.retain(|piece| {
            self.placed().iter().any(|placed| placed.leaf.statement == piece.statement)
        });
        timed.sort_by_key(|piece| piece.statement);
        let given = timed.iter().map(|piece| piece.time.len()).max().unwrap_or(0);
        for piece in &mut timed {
            piece.time.resize(given, Aff::default());
            piece.time.extend(source_time(&self.region, piece.statement));
        }
        let pieces = timed
            .into_iter()
            .map(|piece| (Leaf::new(piece.statement, piece.filter, vec![]), piece.time));
        let nodes = build(&self.region, pieces.collect(), 0, given);
        let Some(&first) = touched.first() else { return Ok(()) };
        touched.iter().rev().for_each(|&at| _ = self.roots.remove(at));
        self.roots.splice(first..first, nodes);
        Ok(())
    }
}

/// The source's order, as positions and counters by turns.
fn source_time(region: &Region, id: StmtId) -> Vec<Aff> {
    let first_within =
        |depth| region.statements.keys().find(|&other| region.common_depth(id, other) > depth);
    let position = |statement: StmtId| Aff::from(Int::from(statement.as_u32()));
    let levels = region.statements[id].loops.iter().enumerate();
    let levels = levels.flat_map(|(depth, &own)| {
        [position(first_within(depth).unwrap_or(id)), region.loops[own].row()]
    });
    levels.chain([position(id)]).collect()
}

/// The nodes for dimension `dim` of time onwards. Constant dimensions are sequences, and others loops.
fn build(
    region: &Region,
    mut pieces: Vec<(Leaf, Vec<Aff>)>,
    dim: usize,
    given: usize,
) -> Vec<Node> {
    let at = |time: &Vec<Aff>| time.get(dim).cloned().unwrap_or_default();
    let is_settled =
        |leaf: &Leaf| has_full_rank(&leaf.rows, region.statements[leaf.statement].depth());
    let settled = pieces.iter().all(|(leaf, _)| is_settled(leaf));
    if pieces.iter().all(|(_, time)| dim >= time.len())
        || (settled && pieces.len() == 1 && dim >= given)
    {
        return pieces.into_iter().map(|(leaf, _)| Node::Leaf(leaf)).collect();
    }
    if pieces.iter().all(|(_, time)| at(time).as_constant().is_some()) {
        pieces.sort_by_key(|(_, time)| at(time).constant());
        let groups = pieces.into_iter().chunk_by(|(_, time)| at(time).constant());
        return groups
            .into_iter()
            .flat_map(|(_, group)| build(region, group.collect(), dim + 1, given))
            .collect();
    }
    // A loop whose value the outer ones fix, and fix alike for all statements, orders nothing.
    let alike = pieces.iter().map(|(leaf, time)| (&leaf.rows, at(time))).all_equal();
    if settled && alike {
        return build(region, pieces, dim + 1, given);
    }
    let counts = |(leaf, time): &(Leaf, Vec<Aff>)| {
        let loops = &region.statements[leaf.statement].loops;
        let used = |row: &Aff| (0..loops.len()).filter(|&depth| row.uses(depth)).collect_vec();
        // A sum continues the one loop in it that has no dimension of its own, as after a skew.
        let mut counters = used(&at(time));
        if counters.len() > 1 {
            counters.retain(|&depth| !time[..given].iter().any(|row| used(row) == [depth]));
        }
        let depth = counters.into_iter().exactly_one().ok()?;
        at(time).is_linear().then_some((loops.len(), loops[depth]))
    };
    let source = pieces
        .iter()
        .rev()
        .filter_map(counts)
        .max_by_key(|counted| counted.0)
        .map(|counted| counted.1);
    let around = region.statements[pieces[0].0.statement].loops.first();
    let name = match source {
        Some(id) => region.loops[id].name,
        None => {
            let outermost = around.map_or(LoopLabel::of_source(0), |&id| region.loops[id].name);
            outermost.derived(Derivation::Dimension(pieces[0].0.rows.len() as u16 + 1))
        }
    };
    pieces.iter_mut().for_each(|(leaf, time)| leaf.rows.push(at(time)));
    let (ancestor, body) = (source.or(around.copied()), build(region, pieces, dim + 1, given));
    vec![Node::Loop(LoopNode { ancestor, ..LoopNode::new(name, source, body) })]
}

/// Whether the linear rows tell all instances apart.
fn has_full_rank(rows: &[Aff], counters: usize) -> bool {
    let mut rows = rows.iter().filter(|row| row.is_linear()).cloned().collect_vec();
    (0..counters).all(|counter| {
        let Some(at) = rows.iter().position(|row| row.coefficient(counter) != 0) else {
            return false;
        };
        let pivot = rows.swap_remove(at);
        for row in &mut rows {
            *row =
                row.clone() * pivot.coefficient(counter) - pivot.clone() * row.coefficient(counter);
        }
        true
    })
}
