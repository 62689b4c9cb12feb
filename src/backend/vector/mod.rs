//! One vector of instances of a statement. Lanes that are switched off touch no memory.

mod access;
pub mod dot;
mod gather;
pub mod lone;
mod masks;
mod serial;
pub mod sqrt;
mod transpose;

use std::collections::HashMap;

use itertools::Itertools;

use super::statement::Instance;
use super::{Emitter, Unwritten, Written};
use crate::frontend::ComplexPart;
use crate::llvm::IntPredicate::{LLVMIntEQ, LLVMIntSGE};
use crate::llvm::Opcode::*;
use crate::llvm::{Function, Type, Value};
use crate::lower::{Code, LANE, Place, Run};
use crate::model::{Action, Cond, Int, NodeId, OpKind, Operation, Poly, one_var, vars_from};

#[derive(Clone)]
pub(super) struct Lanes<'a> {
    /// Holds the nodes that are the same in all lanes.
    pub instance: Instance<'a>,
    pub count: u32,
    /// The lanes that are on, unless all are.
    pub mask: Option<Value>,
    /// The lanes that exist, unless all do. No test of data has narrowed these.
    existing: Option<Value>,
    /// In a vector that runs without its mask: the lanes for which a packed tile holds data.
    filled: Option<Value>,
    /// Whether the first lane is sure to be on.
    pub has_first: bool,
    /// For each node, whether it differs from lane to lane.
    varies: Vec<bool>,
    vectors: HashMap<NodeId, Value>,
}

impl<'a> Lanes<'a> {
    pub fn all_on(instance: Instance<'a>, count: u32) -> Self {
        let (varies, vectors) = (varies(&instance), HashMap::new());
        Lanes {
            instance,
            count,
            mask: None,
            existing: None,
            filled: None,
            has_first: true,
            varies,
            vectors,
        }
    }

    pub fn varies(&self, node: NodeId) -> bool {
        self.varies[node.index()]
    }
}

impl Emitter<'_> {
    /// x86 splits vectors that are wider than a function asks for.
    pub(super) fn allow_vectors(&self, function: Function) {
        const KEY: &str = "min-legal-vector-width";
        let bits = |run: &Run| Some(8 * run.lanes? * self.program.statement(run).lane_bytes()?);
        let allowed = function.setting(KEY).and_then(|width| width.parse().ok());
        let dots = self.program.walk().filter_map(|code| match code {
            Code::For(new) => new.dot_bytes.map(|bytes| 8 * bytes),
            _ => None,
        });
        if let Some(widest) = self.program.runs().filter_map(bits).chain(dots).chain(allowed).max()
        {
            function.set(KEY, &widest.to_string());
        }
    }

    /// LLVM would load jammed rows and packed columns with gathers. Under the microcode of many x86
    /// processors those are several times slower than single loads.
    pub(super) fn discourage_gathers(&self, function: Function) {
        const KEY: &str = "target-features";
        if let Some(features) = function.setting(KEY).filter(|features| features.contains("+avx2"))
        {
            function.set(KEY, &format!("{features},+prefer-no-gather,+prefer-no-scatter"));
        }
    }

    pub(super) fn vector_run(
        &mut self,
        instance: Instance,
        count: u32,
        stored: Option<(Place, Value)>,
    ) -> Written<()> {
        let conds = instance.run.mask.conjuncts();
        let (varying, uniform): (Vec<_>, Vec<_>) =
            conds.iter().cloned().partition(|cond| cond.uses(LANE));
        let cuts_end = |cond: &Cond| matches!(cond, Cond::NonNegative(room) if room.slope(LANE).is_some_and(Int::is_negative));
        let has_first = varying.iter().all(cuts_end);
        let mut lanes = Lanes { has_first, ..Lanes::all_on(instance, count) };
        if conds.is_empty() {
            self.prefetch_next_tile(lanes.instance.run, count)?;
            stored.inspect(|stored| self.forward(&mut lanes, stored));
            let (Instance { run, statement, .. }, target) =
                (&lanes.instance, lanes.instance.statement.target_index());
            let is_plain = statement.guard.is_always()
                && statement.target().address.is_none()
                && statement.repeats().is_none();
            let place = is_plain.then(|| run.places[target].clone());
            self.guarded(&mut lanes)?;
            if let Action::Assign { value, .. } = lanes.instance.statement.action {
                self.stored = place.zip(lanes.vectors.get(&value).copied());
            }
            return Ok(());
        }
        if lanes.instance.run.stand_ins.is_some() {
            if !varying.is_empty() {
                lanes.filled = Some(self.lane_cond(&Cond::all(varying), count)?);
            }
            return self.guarded(&mut lanes);
        }
        let mut exists = self.cond(&Cond::all(uniform))?;
        if varying.is_empty() {
            return self.when(exists, |this| this.guarded(&mut lanes));
        }
        let mask = self.lane_cond(&Cond::all(varying), count)?;
        lanes.mask = Some(mask);
        let is_move = lanes.instance.statement.nodes.len() == 1;
        if is_move && self.is_masked_move(&lanes) {
            lanes.has_first = false;
            return self.when(exists, |this| this.guarded(&mut lanes));
        }
        exists = self.builder.binary(LLVMAnd, self.any(mask), exists);
        // Most vectors of a partial tile are whole.
        if is_move && !self.has_quick_masks(lanes.instance.statement) {
            let is_whole = self.all(mask);
            let mut whole = Lanes { mask: None, has_first: true, ..lanes.clone() };
            let runs_whole = self.builder.binary(LLVMAnd, is_whole, exists);
            exists = self.builder.binary(LLVMXor, runs_whole, exists);
            self.when(runs_whole, |this| this.guarded(&mut whole))?;
        }
        self.when(exists, |this| this.guarded(&mut lanes))
    }

    pub(super) fn any(&self, mask: Value) -> Value {
        self.builder.intrinsic("llvm.vector.reduce.or", &[mask.ty()], &[mask])
    }

    fn all(&self, mask: Value) -> Value {
        self.builder.intrinsic("llvm.vector.reduce.and", &[mask.ty()], &[mask])
    }

    fn guarded(&mut self, lanes: &mut Lanes) -> Written<()> {
        let statement = lanes.instance.statement;
        lanes.existing = lanes.mask;
        let Action::Assign { target, value } = statement.action else {
            return Err(Unwritten("a vector that is no assignment"));
        };
        let after = (!statement.guard.is_always()).then(|| self.block("after"));
        after.map_or(Ok(()), |after| self.narrow(lanes, &statement.guard, after))?;
        let value = self.vector(lanes, value)?;
        if self.is_assigned_once(lanes) {
            lanes.mask = lanes.existing;
        }
        if statement.repeats().is_none() {
            self.store_lanes(lanes, target, value)?;
        }
        if let Some(after) = after {
            self.builder.jump(after);
            self.builder.move_to(after);
        }
        Ok(())
    }

    pub(super) fn lane_cond(&mut self, cond: &Cond, count: u32) -> Written<Value> {
        match cond {
            Cond::NonNegative(aff) | Cond::Zero(aff) if aff.slope(LANE).is_some() => {
                let first = self.aff(&aff.substitute(&one_var(LANE, 0.into())))?;
                let bounds = self
                    .index
                    .constants((0..count).map(|lane| -Int::from(lane) * aff.coefficient(LANE)));
                let predicate = if matches!(cond, Cond::Zero(_)) { LLVMIntEQ } else { LLVMIntSGE };
                Ok(self.builder.compare(predicate, self.builder.splat(first, count), bounds))
            }
            _ if !cond.uses(LANE) => {
                let holds = self.cond(cond)?;
                Ok(self.builder.splat(holds, count))
            }
            Cond::All(parts) | Cond::Any(parts) => {
                let masks: Vec<_> =
                    parts.iter().map(|part| self.lane_cond(part, count)).try_collect()?;
                Ok(if matches!(cond, Cond::All(_)) { self.both(masks) } else { self.either(masks) })
            }
            _ => self.lane_by_lane(count, |this, lane| {
                this.cond(&cond.substitute(&one_var(LANE, lane.into())))
            }),
        }
    }

    pub(super) fn lane_by_lane(
        &mut self,
        count: u32,
        mut each: impl FnMut(&mut Self, Int) -> Written<Value>,
    ) -> Written<Value> {
        let values: Vec<_> = (0..count).map(|lane| each(self, lane.into())).try_collect()?;
        let empty = values[0].ty().vector(count).poison();
        Ok(values
            .into_iter()
            .zip(0..)
            .fold(empty, |vector, (value, lane)| self.builder.with_lane(vector, lane, value)))
    }

    pub(super) fn vector(&mut self, lanes: &mut Lanes, id: NodeId) -> Written<Value> {
        if let Some(&known) = lanes.vectors.get(&id) {
            return Ok(known);
        }
        let (run, node) = (lanes.instance.run, &lanes.instance.statement.nodes[id]);
        let original = self.binding.values[node.value];
        let value = match &node.operation {
            _ if !lanes.varies(id) => {
                let value = self.node(&mut lanes.instance, id)?;
                self.builder.splat(value, lanes.count)
            }
            Operation::Read(at) => match lanes.instance.statement.accesses[*at].address {
                Some(address) => self.load_computed(lanes, *at, address, original.ty())?,
                None => self.load_filled(lanes, *at, original.ty())?,
            },
            Operation::Index(poly) => self.indices(run, lanes.count, poly, original.ty())?,
            Operation::Apply(OpKind::Repeat, operands) => {
                let flags = self.vector(lanes, operands[0])?;
                self.repeat(lanes.instance.statement, self.any(self.within(lanes.mask, flags)));
                flags
            }
            &Operation::Apply(OpKind::ComplexProduct(part), ref operands) => {
                let factors: Vec<_> =
                    operands.iter().map(|&id| self.vector(lanes, id)).try_collect()?;
                let factors =
                    *factors.first_chunk().ok_or(Unwritten("a product without factors"))?;
                ComplexPart { part, factors }.call(self.module, &self.builder)
            }
            Operation::Apply(OpKind::Sqrt, operands) => {
                let operand = self.vector(lanes, operands[0])?;
                self.vector_sqrt(operand, lanes.mask)
            }
            Operation::Apply(_, operands) => {
                let mut operands: Vec<_> =
                    operands.iter().map(|&operand| self.vector(lanes, operand)).try_collect()?;
                // A lane that is switched off must not trap.
                if let Some(mask) =
                    lanes.mask.filter(|_| original.divides() && !original.is_speculatable())
                {
                    let one = self.builder.splat(original.ty().constant(1), lanes.count);
                    operands[1] = self.builder.select(mask, operands[1], one);
                }
                let result =
                    self.widened(original, &operands, original.ty().vector(lanes.count))?;
                let is_new = !operands.contains(&result);
                if is_new {
                    lanes.instance.finish(id, result.with_flags_of(original))
                } else {
                    result
                }
            }
            Operation::Invariant(_) | Operation::Pointer(..) => {
                return Err(Unwritten("a vector of pointers"));
            }
        };
        lanes.vectors.insert(id, value);
        Ok(value)
    }

    /// What the stack held before may be subnormal, and very slow to compute with.
    fn load_filled(&mut self, lanes: &mut Lanes, at: usize, ty: Type) -> Written<Value> {
        let (statement, loaded) = (lanes.instance.statement, self.load_lanes(lanes, at, ty)?);
        let filled =
            lanes.filled.filter(|_| !statement.accesses[at].same_cells(statement.target()));
        Ok(filled.map_or(loaded, |filled| self.builder.select(filled, loaded, loaded.ty().zero())))
    }

    fn indices(&mut self, run: &Run, count: u32, index: &Poly, ty: Type) -> Written<Value> {
        let in_lane = |this: &mut Self, lane: Int| {
            let wide = this.counted(&run.substitute(&one_var(LANE, lane.into())), index)?;
            Ok(this.builder.resize(wide, ty, true))
        };
        let affine = index.substitute(&vars_from(&run.counters)).as_affine();
        let Some(step) = affine.and_then(|index| index.slope(LANE)) else {
            return self.lane_by_lane(count, in_lane);
        };
        let first = in_lane(self, 0)?;
        let steps = ty.constants((0..count).map(|lane| Int::from(lane) * step));
        Ok(self.builder.binary(LLVMAdd, self.builder.splat(first, count), steps))
    }

    fn widened(&self, original: Value, operands: &[Value], ty: Type) -> Written<Value> {
        let opcode = original.opcode().ok_or(Unwritten("an operation without an opcode"))?;
        Ok(match (opcode, operands) {
            (LLVMCall, _) => match original.intrinsic().as_deref() {
                // Its second operand is a flag for all lanes.
                Some(name @ "llvm.abs") => {
                    self.builder.intrinsic(name, &[ty], &[operands[0], original.operand(1)])
                }
                Some(name) => self.builder.intrinsic(name, &[ty], operands),
                None => return Err(Unwritten("a call on vectors")),
            },
            (LLVMICmp | LLVMFCmp, &[a, b]) => self.builder.compare_like(original, a, b),
            (LLVMSelect, &[condition, a, b]) => self.builder.select(condition, a, b),
            (LLVMFNeg, &[a]) => self.builder.negate(a),
            (LLVMFreeze, &[a]) => self.builder.freeze(a),
            (_, &[a]) => self.builder.cast(opcode, a, ty),
            (_, &[a, b]) => self.builder.binary(opcode, a, b),
            _ => return Err(Unwritten("an operation with no vector form")),
        })
    }
}

/// For each node, whether it differs from lane to lane.
fn varies(Instance { run, statement, .. }: &Instance) -> Vec<bool> {
    let counters = run.counters.iter().positions(|counter| counter.uses(LANE)).collect_vec();
    statement.varying(&counters, |access| run.places[access].uses(LANE))
}
