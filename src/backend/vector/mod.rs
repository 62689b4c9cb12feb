//! One vector of instances of a statement. Lanes that are switched off touch no memory.

pub mod dot;
pub mod gather;
pub mod masks;
pub mod sqrt;

use std::collections::HashMap;

use itertools::Itertools;

use super::statement::Instance;
use super::{Emitter, Unwritten, Written};
use crate::contracts;
use crate::llvm::IntPredicate::{LLVMIntEQ, LLVMIntSGE};
use crate::llvm::Opcode::*;
use crate::llvm::{Function, Type, Value};
use crate::lower::{Code, LANE, Place, Run, Store};
use crate::model::{
    Access, Action, Cond, Int, NodeId, OpKind, Operation, Poly, one_var, vars_from,
};

#[derive(Clone)]
pub(super) struct Lanes<'a> {
    /// Holds the nodes that are the same in all lanes.
    pub instance: Instance<'a>,
    pub count: u32,
    /// The lanes that are on, unless all are.
    pub mask: Option<Value>,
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
        Lanes { instance, count, mask: None, filled: None, has_first: true, varies, vectors }
    }

    pub fn varies(&self, node: NodeId) -> bool {
        self.varies[node.as_u32() as usize]
    }
}

/// How the lanes' elements lie in memory.
enum Layout {
    Forwards,
    Backwards,
    Scattered,
}

impl Emitter<'_> {
    /// x86 splits vectors that are wider than a function asks for.
    pub(super) fn allow_vectors(&self, function: Function) {
        const KEY: &str = "min-legal-vector-width";
        let bits = |run: &Run| {
            Some(8 * run.lanes? * self.program.region.statements[run.statement].lane_bytes()?)
        };
        let allowed = function.setting(KEY).and_then(|width| width.parse().ok());
        let dots = self.program.code.iter().flat_map(Code::walk).filter_map(|code| match code {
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

    pub(super) fn vector_run(&mut self, instance: Instance, count: u32) -> Written<()> {
        let conds = instance.run.mask.conjuncts();
        let (varying, uniform): (Vec<_>, Vec<_>) =
            conds.iter().cloned().partition(|cond| cond.uses(LANE));
        let cuts_end = |cond: &Cond| matches!(cond, Cond::NonNegative(room) if room.slope(LANE).is_some_and(Int::is_negative));
        let has_first = varying.iter().all(cuts_end);
        let mut lanes = Lanes { has_first, ..Lanes::all_on(instance, count) };
        if conds.is_empty() {
            self.prefetch_next_tile(lanes.instance.run, count)?;
            return self.guarded(&mut lanes);
        }
        if lanes.instance.run.stand_ins.is_some() {
            if !varying.is_empty() {
                lanes.filled = Some(self.lane_cond(&Cond::all(varying), count)?);
            }
            return self.guarded(&mut lanes);
        }
        let mut exists = self.cond(&Cond::all(uniform))?;
        if !varying.is_empty() {
            let mask = self.lane_cond(&Cond::all(varying), count)?;
            exists = self.builder.binary(LLVMAnd, self.any(mask), exists);
            lanes.mask = Some(mask);
        }
        // Most vectors of a partial tile are whole, and masked moves are slow on many processors.
        if let Some(mask) = lanes.mask.filter(|_| lanes.instance.statement.nodes.len() == 1) {
            let is_whole = self.builder.intrinsic("llvm.vector.reduce.and", &[mask.ty()], &[mask]);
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

    fn guarded(&mut self, lanes: &mut Lanes) -> Written<()> {
        let (statement, existing) = (lanes.instance.statement, lanes.mask);
        let Action::Assign { target, value } = statement.action else {
            return Err(Unwritten("a vector that is no assignment"));
        };
        let after = (!statement.guard.is_always()).then(|| self.block("after"));
        after.map_or(Ok(()), |after| self.narrow(lanes, &statement.guard, after))?;
        let value = self.vector(lanes, value)?;
        if self.is_assigned_once(lanes) {
            lanes.mask = existing;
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
            Cond::All(parts) if !parts.is_empty() => {
                let masks: Vec<_> =
                    parts.iter().map(|part| self.lane_cond(part, count)).try_collect()?;
                Ok(masks[1..]
                    .iter()
                    .fold(masks[0], |all, &mask| self.builder.binary(LLVMAnd, all, mask)))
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

    fn layout(&self, place: &Place, element: Type) -> Layout {
        let bytes = self.module.store_size(element).map(Int::from);
        match self.program.lane_stride(place).map(|cells| cells * self.program.unit(place.store)) {
            stride if stride == bytes => Layout::Forwards,
            stride if stride.map(|step| -step) == bytes => Layout::Backwards,
            _ => Layout::Scattered,
        }
    }

    fn lane_address(&mut self, place: &Place, lane: Int, accessed: bool) -> Written<Value> {
        self.address(&place.substitute(&one_var(LANE, lane.into())), accessed)
    }

    /// The alignment of any lane, even one that is switched off.
    pub(super) fn lane_alignment(&self, access: &Access, place: &Place, element: Type) -> u32 {
        let bytes = self.module.store_size(element).unwrap_or(1);
        self.alignment(access, place).min(1 << bytes.trailing_zeros())
    }

    /// Whether the place has margins and belongs to this thread, so that it needs no masks.
    pub(super) fn is_on_stack(&self, place: &Place) -> bool {
        matches!(place.store, Store::Buffer(id) if !self.program.buffers[id].on_heap)
    }

    fn reversed(&self, vector: Value, count: u32) -> Value {
        self.builder.shuffle(vector, (0..count).rev())
    }

    /// The elements from one lane to the next, if they are so few that they are best loaded too.
    fn field_stride(&self, place: &Place, element: Type) -> Option<u32> {
        let bytes = Int::from(self.module.store_size(element)?);
        let step = self.program.lane_stride(place)? * self.program.unit(place.store);
        let stride = u32::try_from(step / bytes).ok().filter(|_| step % bytes == 0)?;
        let is_near = (2..=Access::MOST_FIELDS).contains(&stride);
        (is_near && contracts::may_load_extra(self.function)).then_some(stride)
    }

    /// One field of neighbouring records. What lies between the lanes is of the same object, but may
    /// have any type and any writer, so these loads say nothing of either.
    fn load_fields(
        &mut self,
        place: &Place,
        access: &Access,
        element: Type,
        count: u32,
    ) -> Written<Value> {
        let stride = self.field_stride(place, element).ok_or(Unwritten("fields with no stride"))?;
        let (first, alignment) =
            (self.lane_address(place, 0, true)?, self.lane_alignment(access, place, element));
        let (span, mut fields) = ((count - 1) * stride + 1, element.vector(count).poison());
        // The last load ends with the last lane.
        for start in (0..span).step_by(count as usize).map(|start| start.min(span - count)) {
            let address =
                self.builder.offset(element, first, self.index.constant(start.into()), true);
            let part = self.builder.load(element.vector(count), address).aligned(alignment);
            let place = |lane: u32| (lane * stride).checked_sub(start).filter(|&at| at < count);
            let spread =
                self.builder.shuffle(part, (0..count).map(|lane| place(lane).unwrap_or(0)));
            let has =
                self.module.int(1).constants((0..count).map(|lane| place(lane).is_some().into()));
            fields = self.builder.select(has, spread, fields);
        }
        Ok(fields)
    }

    fn load_lanes(&mut self, lanes: &Lanes, access: usize, element: Type) -> Written<Value> {
        // A vector of `i1` is packed into bits, but each cell is at least a byte.
        if element.int_bits() == Some(1) {
            let place = &lanes.instance.run.places[access];
            let cells = self.load_lanes(lanes, access, self.truth_cell(place))?;
            return Ok(self.to_truth(cells, place));
        }
        let (place, access) =
            (&lanes.instance.run.places[access], &lanes.instance.statement.accesses[access]);
        let (count, ty, layout) =
            (lanes.count, element.vector(lanes.count), self.layout(place, element));
        let backwards = matches!(layout, Layout::Backwards);
        let (name, address) = match (layout, lanes.mask) {
            (Layout::Scattered, None) if self.field_stride(place, element).is_some() => {
                return self.load_fields(place, access, element, count);
            }
            (Layout::Scattered, None) => {
                return self.lane_by_lane(count, |this, lane| {
                    let address = this.lane_address(place, lane, true)?;
                    Ok(this.annotate(this.builder.load(element, address), access, place))
                });
            }
            (Layout::Scattered, _) => (
                "llvm.masked.gather",
                self.lane_by_lane(count, |this, lane| this.lane_address(place, lane, false))?,
            ),
            _ => (
                "llvm.masked.load",
                self.lane_address(
                    place,
                    if backwards { count - 1 } else { 0 }.into(),
                    lanes.mask.is_none(),
                )?,
            ),
        };
        let load = match lanes.mask.filter(|_| address.ty().is_vector() || !self.is_on_stack(place))
        {
            None => self.builder.load(ty, address),
            Some(mask) => {
                let mask = if backwards { self.reversed(mask, count) } else { mask };
                let call =
                    self.builder.intrinsic(name, &[ty, address.ty()], &[address, mask, ty.zero()]);
                self.builder.align_argument(call, 0, self.lane_alignment(access, place, element));
                call
            }
        };
        self.annotate(load, access, place);
        Ok(if backwards { self.reversed(load, count) } else { load })
    }

    fn store_lanes(&mut self, lanes: &Lanes, access: usize, value: Value) -> Written<()> {
        if value.ty() == self.module.int(1).vector(lanes.count) {
            let place = &lanes.instance.run.places[access];
            let cells = self.to_cells(value, place, self.truth_cell(place).vector(lanes.count));
            return self.store_lanes(lanes, access, cells);
        }
        let (place, access) =
            (&lanes.instance.run.places[access], &lanes.instance.statement.accesses[access]);
        let element = self.builder.lane(value.ty().zero(), 0).ty();
        let (count, layout) = (lanes.count, self.layout(place, element));
        let (name, address, value, mask) = match (layout, lanes.mask) {
            (Layout::Scattered, None) => {
                return (0..count).try_for_each(|lane| {
                    let address = self.lane_address(place, lane.into(), true)?;
                    self.annotate(
                        self.builder.store(self.builder.lane(value, lane), address),
                        access,
                        place,
                    );
                    Ok(())
                });
            }
            (Layout::Scattered, mask) => (
                "llvm.masked.scatter",
                self.lane_by_lane(count, |this, lane| this.lane_address(place, lane, false))?,
                value,
                mask,
            ),
            (Layout::Forwards, mask) => {
                ("llvm.masked.store", self.lane_address(place, 0, mask.is_none())?, value, mask)
            }
            (Layout::Backwards, mask) => {
                let address = self.lane_address(place, (count - 1).into(), mask.is_none())?;
                (
                    "llvm.masked.store",
                    address,
                    self.reversed(value, count),
                    mask.map(|bits| self.reversed(bits, count)),
                )
            }
        };
        let plain = |this: &mut Self, value| {
            this.annotate(this.builder.store(value, address), access, place);
            Ok(())
        };
        let Some(mask) = mask else { return plain(self, value) };
        let masked = |this: &mut Self| {
            let call =
                this.builder.intrinsic(name, &[value.ty(), address.ty()], &[value, address, mask]);
            this.builder.align_argument(call, 1, this.lane_alignment(access, place, element));
            this.annotate(call, access, place);
            Ok(())
        };
        if address.ty().is_vector() {
            masked(self)
        } else if self.is_on_stack(place) {
            let old = self.annotate(self.builder.load(value.ty(), address), access, place);
            plain(self, self.builder.select(mask, value, old))
        } else if lanes.instance.statement.guard.is_always() || self.has_mask_registers() {
            masked(self)
        } else {
            let is_whole = self.builder.intrinsic("llvm.vector.reduce.and", &[mask.ty()], &[mask]);
            self.when(is_whole, |this| plain(this, value))?;
            self.when(self.builder.not(is_whole), masked)
        }
    }

    /// Without them a masked store is slow, and worth a test that all its lanes are on.
    fn has_mask_registers(&self) -> bool {
        let features = self.builder.block().function().setting("target-features");
        features.is_some_and(|features| features.contains("+avx512f"))
    }
}

/// For each node, whether it differs from lane to lane.
fn varies(Instance { run, statement, .. }: &Instance) -> Vec<bool> {
    let counters = run.counters.iter().positions(|counter| counter.uses(LANE)).collect_vec();
    statement.varying(&counters, |access| run.places[access].uses(LANE))
}
