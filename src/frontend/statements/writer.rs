//! Writes the results as the model's statements.

use std::collections::HashMap;

use cranelift_entity::PrimaryMap;
use itertools::Itertools;

use super::demand::Demand;
use super::results::{Results, Step};
use crate::contracts;
use crate::frontend::control::domains::Domains;
use crate::frontend::ir::names::literal;
use crate::frontend::ir::operations;
use crate::frontend::ir::span::Role;
use crate::frontend::limits;
use crate::frontend::memory::arrays::{Arrays, Site};
use crate::frontend::refusal::Attempt;
use crate::frontend::symbolic::Evaluator;
use crate::isl::Set;
use crate::llvm::{Opcode, Value};
use crate::model::unique;
use crate::model::*;

/// Builds the statements of one span, and the scalars between them.
pub struct Writer<'a, 'e> {
    pub evaluator: &'a mut Evaluator<'e>,
    pub domains: &'a Domains,
    pub demand: &'a Demand,
    pub arrays: &'a Arrays,
    pub results: &'a Results<'a>,
    pub region: &'a mut Region,
    /// The scalar of each variable; `None` stands for `errno`.
    pub scalars: HashMap<Option<Value>, ArrayId>,
}

/// A statement in the making.
struct Draft {
    result: Value,
    block: usize,
    nodes: PrimaryMap<NodeId, Node>,
    accesses: Vec<Access>,
    known: HashMap<Value, NodeId>,
    certain: bool,
}

impl Writer<'_, '_> {
    pub fn write(mut self) -> Attempt<()> {
        let is_one_loop = self.region.loops.len() == 1;
        let limit = if is_one_loop { limits::STATEMENTS_OF_ONE_LOOP } else { limits::STATEMENTS };
        limit.check(self.results.positions.len())?;
        for &at in &self.results.positions {
            let step = &self.results.steps[at];
            if !step.reach.domain.is_empty()? {
                let statement = self.statement(step)?;
                self.push(statement)?;
            }
        }
        for &value in &self.demand.live_out {
            let scalar = self.scalar(value);
            self.evaluator.binding.outputs.push((value, scalar));
            if let ArrayKind::Scalar { live_out, .. } = &mut self.region.arrays[scalar].kind {
                *live_out = true;
            }
        }
        for (id, open) in &self.domains.open {
            let flag = self.scalars.get(&Some(open.flag)).copied();
            self.region.loops[self.domains.ids[id]].running = flag;
        }
        privatise(self.region);
        self.widen_flags();
        self.apply_contracts();
        let sites = self.arrays.places.iter().map(|(site, place)| (place.array, site.0));
        self.evaluator.binding.accessors = sites.into_group_map();
        Ok(())
    }

    /// A truth that an open loop carries gets a cell as wide as a lane. LLVM would otherwise pack its
    /// masks into bytes in each iteration, and unpack them in the next.
    fn widen_flags(&mut self) {
        let (region, binding) = (&mut *self.region, &self.evaluator.binding);
        for statement in region.statements.values() {
            let Action::Assign { value, .. } = statement.action else { continue };
            let is_truth = binding.values[statement.nodes[value].value].ty().int_bits() == Some(1);
            let lane = region.open_loop(statement).and_then(|_| region.lane_bytes(statement));
            if let Some(lane) = lane.filter(|_| is_truth)
                && let ArrayKind::Scalar { bytes, live_out: false } =
                    &mut region.arrays[statement.target().array].kind
            {
                *bytes = lane.max(1);
            }
        }
    }

    fn apply_contracts(&mut self) {
        let binding = &self.evaluator.binding;
        let function = binding.entry.function();
        self.region.obey_pragmas();
        self.region.restrict(contracts::limits(self.evaluator.module, function));
        for statement in self.region.statements.values_mut() {
            let values = statement.nodes.values().map(|node| binding.values[node.value]);
            statement.limits = statement.limits.and(contracts::rounding_limits(function, values));
        }
    }

    /// Adds a statement. A rotated loop sets its variables on both sides of its guard, which is one.
    fn push(&mut self, next: Statement) -> Attempt<()> {
        let sets_scalar = |statement: &Statement| {
            statement.accesses.len() == 1
                && self.region.arrays[statement.target().array].is_scalar()
        };
        let mut recent =
            self.region.statements.iter().rev().take_while(|(_, statement)| sets_scalar(statement));
        if let Some((id, twin)) =
            recent.find(|(_, statement)| statement.target().array == next.target().array)
            && (&twin.accesses, twin.action) == (&next.accesses, next.action)
            && (&twin.loops, &twin.guard, &twin.nodes) == (&next.loops, &next.guard, &next.nodes)
        {
            let both = Cond::any([twin.domain.clone(), next.domain.clone()]);
            self.region.statements[id].domain =
                Set::new(next.depth(), &both).coalesce().to_cond()?;
            return Ok(());
        }
        self.region.statements.push(next);
        Ok(())
    }

    fn statement(&mut self, step: &Step) -> Attempt<Statement> {
        let result = step.value;
        let (nodes, accesses, known) = Default::default();
        let mut draft = Draft {
            result,
            block: step.block,
            nodes,
            accesses,
            known,
            certain: step.reach.guard.is_conjunction(),
        };
        let guard = step.reach.guard.map(&mut |&test| {
            let node = self.node(&mut draft, test);
            draft.certain = false;
            node
        });
        let action = match (step.copied, self.demand.needed[&result].role) {
            (None, Role::Store) => {
                let value = self.node(&mut draft, result.operand(0));
                Action::Assign { target: self.access(&mut draft, (result, 1), true), value }
            }
            (None, Role::Fill) => {
                let [byte, length] = [1, 2].map(|at| self.node(&mut draft, result.operand(at)));
                Action::Fill { target: self.access(&mut draft, (result, 0), true), byte, length }
            }
            (None, Role::Copy) => {
                let (length, source) = (
                    self.node(&mut draft, result.operand(2)),
                    self.access(&mut draft, (result, 1), false),
                );
                Action::Copy { target: self.access(&mut draft, (result, 0), true), source, length }
            }
            (copied, role) => {
                let value = match copied {
                    Some(flag) if flag == result => {
                        let operands = vec![self.node(&mut draft, flag)];
                        self.add(&mut draft, flag, Operation::Apply(OpKind::Repeat, operands))
                    }
                    Some(source) => self.node(&mut draft, source),
                    None => self.compute(&mut draft, result),
                };
                if role == Role::Errno {
                    let errno = Array { name: "errno".into(), rank: 0, kind: ArrayKind::Errno };
                    let errno =
                        *self.scalars.entry(None).or_insert_with(|| self.region.arrays.push(errno));
                    if !self.only_sqrt_sets_errno() {
                        draft.add(Access { certain: false, ..Access::scalar(errno, true) });
                    }
                }
                let target =
                    Access { certain: draft.certain, ..Access::scalar(self.scalar(result), true) };
                Action::Assign { target: draft.add(target), value }
            }
        };
        let (cfg, span) = (self.evaluator.cfg, self.evaluator.span);
        let origin =
            if step.copied.is_some() { cfg.blocks[step.block].terminator() } else { result };
        let stored =
            step.copied.or_else(|| result.is_a(Opcode::LLVMStore).then(|| result.operand(0)));
        let mut statement = Statement {
            name: StmtLabel::NONE,
            location: origin.location(),
            origin: self.evaluator.binding.id(origin),
            loops: span
                .loops_around(cfg, step.block)
                .iter()
                .map(|id| self.domains.ids[id])
                .collect(),
            domain: step.reach.domain.to_cond()?,
            nodes: draft.nodes,
            accesses: draft.accesses,
            reduction: None,
            reassociates: false,
            limits: Limits::default(),
            fill: stored
                .filter(|value| value.is_constant())
                .and_then(|constant| constant.repeated_byte(self.evaluator.module)),
            guard,
            action,
        };
        statement.reduction =
            operations::reduction(&statement, &self.evaluator.binding, self.evaluator.module);
        statement.reassociates = operations::reassociates(&statement, &self.evaluator.binding);
        Ok(statement)
    }

    fn node(&mut self, draft: &mut Draft, value: Value) -> NodeId {
        if let Some(&node) = draft.known.get(&value) {
            return node;
        }
        let stored = self.results.stored.get(&value).filter(|&&store| store != draft.result);
        let node = if self.results.variables.contains_key(&value) {
            let read =
                Access { certain: draft.certain, ..Access::scalar(self.scalar(value), false) };
            let read = draft.add(read);
            self.add(draft, value, Operation::Read(read))
        } else if let Some(&store) = stored {
            let read = self.access(draft, (store, 1), false);
            self.add(draft, value, Operation::Read(read))
        } else {
            self.compute(draft, value)
        };
        draft.known.insert(value, node);
        node
    }

    fn compute(&mut self, draft: &mut Draft, value: Value) -> NodeId {
        let operation = match (self.demand.needed.get(&value), self.demand.counters.get(&value)) {
            (None, _) => Operation::Invariant(literal(value, self.evaluator.module)),
            (_, Some(sym)) => {
                let poly = self.domains.lower(&sym.poly);
                match &sym.base {
                    Some(base) => {
                        let name =
                            Operation::Invariant(literal(base.pointer, self.evaluator.module));
                        Operation::Pointer(self.add(draft, base.pointer, name), poly)
                    }
                    None => Operation::Index(poly),
                }
            }
            (Some(needed), _) if needed.role == Role::Load => {
                Operation::Read(self.access(draft, (value, 0), false))
            }
            (Some(needed), _) => {
                let inputs = needed.inputs.iter().map(|&input| self.node(draft, input)).collect();
                let is_sqrt = needed.role == Role::Errno && self.only_sqrt_sets_errno();
                Operation::Apply(
                    if is_sqrt { OpKind::Sqrt } else { operations::kind(value) },
                    inputs,
                )
            }
        };
        self.add(draft, value, operation)
    }

    /// Square roots all set `errno` to `EDOM`, so among themselves they have no order to keep.
    fn only_sqrt_sets_errno(&self) -> bool {
        self.demand
            .iter()
            .all(|(value, needed)| needed.role != Role::Errno || operations::is_sqrt(value))
    }

    fn add(&mut self, draft: &mut Draft, value: Value, operation: Operation) -> NodeId {
        let computed = matches!(&operation, Operation::Apply(kind, _) if *kind != OpKind::Sqrt);
        let lane_bytes = operations::lane_bytes(value, computed);
        let values = &self.evaluator.binding.values;
        let is_same_read =
            |node: &Node| node.operation == operation && values[node.value].ty() == value.ty();
        let repeated = draft
            .nodes
            .iter()
            .find(|(_, node)| matches!(operation, Operation::Read(_)) && is_same_read(node));
        if let Some((node, _)) = repeated {
            return node;
        }
        let (is_integer, value) =
            (value.ty().int_bits().is_some(), self.evaluator.binding.id(value));
        draft.nodes.push(Node { operation, value, lane_bytes, is_integer })
    }

    fn access(&mut self, draft: &mut Draft, site: Site, is_write: bool) -> usize {
        let place = &self.arrays.places[&site];
        let address = place.cells.is_none().then(|| self.node(draft, site.0.operand(site.1)));
        let (subscripts, width) = place.cells.clone().unwrap_or((Vec::new(), 1.into()));
        let origin = site.0.intrinsic().is_none().then(|| self.evaluator.binding.id(site.0));
        let certain =
            address.is_none() && (draft.certain || !is_write && self.is_sure(site, draft.block));
        let plain = Access::scalar(place.array, is_write);
        let access = Access { subscripts, width, address, certain, origin, ..plain };
        // A merged access speaks for both, though data may skip the first.
        let values = &self.evaluator.binding.values;
        let claims = |access: &Access| {
            let instruction = values[access.origin?];
            let is_store = instruction.is_a(Opcode::LLVMStore);
            let data = if is_store { instruction.operand(0) } else { instruction };
            Some((data.ty(), instruction.alignment()))
        };
        let ours = claims(&access);
        draft.merge(access, |known| claims(known) == ours)
    }

    /// Whether the source has touched a load's cells whenever it comes to `block`, whatever the data.
    /// The load's own block would not do: under `||` it may have fewer iterations than its statement.
    fn is_sure(&self, site: Site, block: usize) -> bool {
        let (cfg, place) = (self.evaluator.cfg, &self.arrays.places[&site]);
        let is_fixed = |counter| {
            let mut cells =
                place.cells.iter().flat_map(|(subscripts, width)| subscripts.iter().chain([width]));
            cells.all(|subscript| !subscript.uses(counter))
        };
        self.arrays.uses_of(place.array).any(|other| {
            self.arrays.places[&other.site].cells == place.cells
                && (self.domains.blocks[&other.block].guard.is_always()
                    || self.domains.first_iteration_reaches(cfg, other.block).is_some_and(is_fixed))
                && cfg.dominates(other.block, block)
                && cfg.loop_of[other.block].is_none_or(|id| cfg.loops[id].blocks.contains(&block))
        })
    }

    fn scalar(&mut self, value: Value) -> ArrayId {
        let variable = self.results.variables[&value];
        if let Some(&known) = self.scalars.get(&Some(variable)) {
            return known;
        }
        let members = self
            .demand
            .order
            .iter()
            .filter(|member| self.results.variables.get(member) == Some(&variable));
        let is_flag = self.domains.open.values().any(|open| open.flag == variable);
        let name = members.into_iter().find_map(|member| member.variable_name());
        let name = name.unwrap_or_else(|| if is_flag { "running" } else { "t" }.into());
        let name = unique(name, |name| self.region.arrays.values().any(|array| array.name == name));
        let bytes = self.evaluator.module.alloc_size(value.ty()).unwrap_or(1) as u32;
        let kind = ArrayKind::Scalar { bytes, live_out: false };
        let scalar = self.region.arrays.push(Array { name, rank: 0, kind });
        self.scalars.insert(Some(variable), scalar);
        scalar
    }
}

impl Draft {
    fn add(&mut self, access: Access) -> usize {
        self.merge(access, |_| true)
    }

    /// Adds an access, unless one of the same cells `is_like` it.
    fn merge(&mut self, access: Access, is_like: impl Fn(&Access) -> bool) -> usize {
        let known = self.accesses.iter().position(|known| {
            known.is_write == access.is_write && known.same_cells(&access) && is_like(known)
        });
        known.unwrap_or_else(|| {
            self.accesses.push(access);
            self.accesses.len() - 1
        })
    }
}

/// Gives each scalar one cell for each iteration of the loops around all its uses. In SSA form a
/// value that crossed iterations would have a definition before the loop.
fn privatise(region: &mut Region) {
    for (id, array) in region.arrays.iter_mut() {
        if let ArrayKind::Scalar { live_out: false, .. } = array.kind {
            let mut users = region
                .statements
                .values_mut()
                .filter(|statement| statement.touches(id))
                .collect_vec();
            let shared = |depth: &usize| {
                users
                    .iter()
                    .map(|user| user.loops.get(*depth))
                    .all_equal_value()
                    .is_ok_and(|id| id.is_some())
            };
            array.rank = (0..).take_while(shared).count();
            for access in users
                .iter_mut()
                .flat_map(|user| &mut user.accesses)
                .filter(|access| access.array == id)
            {
                access.subscripts = (0..array.rank).map(Aff::var).collect();
            }
        }
    }
}
