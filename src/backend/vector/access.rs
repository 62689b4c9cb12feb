//! Loads and stores of vectors whose addresses are affine.

use super::Lanes;
use crate::backend::statement::Instance;
use crate::backend::{Emitter, Unwritten, Written};
use crate::contracts;
use crate::llvm::{Type, Value};
use crate::lower::{LANE, Place, Store};
use crate::model::{Access, Aff, Int, Operation, Statement, one_var};

/// How the lanes' elements lie in memory.
enum Layout {
    Forwards,
    Backwards,
    Scattered,
}

impl Emitter<'_> {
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

    pub(super) fn load_lanes(
        &mut self,
        lanes: &Lanes,
        access: usize,
        element: Type,
    ) -> Written<Value> {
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
        // A load that needs no test's outcome need not wait for it.
        let mask = if access.certain { lanes.existing } else { lanes.mask };
        let backwards = matches!(layout, Layout::Backwards);
        let (name, address) = match (layout, mask) {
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
                    mask.is_none(),
                )?,
            ),
        };
        let load = match mask.filter(|_| address.ty().is_vector() || !self.is_on_stack(place)) {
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

    pub(super) fn store_lanes(
        &mut self,
        lanes: &Lanes,
        access: usize,
        value: Value,
    ) -> Written<()> {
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
        } else if lanes.instance.statement.guard.is_always()
            || self.has_quick_masks(lanes.instance.statement)
        {
            masked(self)
        } else {
            let is_whole = self.all(mask);
            self.when(is_whole, |this| plain(this, value))?;
            self.when(self.builder.not(is_whole), masked)
        }
    }

    /// Without them a masked store is slow, and worth a test that all its lanes are on.
    pub(super) fn has_quick_masks(&self, statement: &Statement) -> bool {
        let bytes = statement.lane_bytes().unwrap_or(8);
        self.vector_unit.lanes_of(bytes).masked_store == 1.0
    }

    /// Gives a vector that was just stored to the reads of the same cells.
    pub(super) fn forward(&self, lanes: &mut Lanes, (place, value): &(Place, Value)) {
        let Instance { run, statement, .. } = lanes.instance;
        for (id, node) in &statement.nodes {
            if let Operation::Read(at) = node.operation
                && run.places[at] == *place
                && place
                    .subscripts
                    .iter()
                    .any(|subscript| subscript.slope(LANE).is_some_and(|cells| cells != 0))
                && statement.accesses[at].address.is_none()
                && value.ty().vector_parts()
                    == Some((self.binding.values[node.value].ty(), lanes.count))
            {
                lanes.vectors.insert(id, *value);
            }
        }
    }

    /// Whether it moves an accumulator to or from memory by one instruction, which needs no test of
    /// its mask.
    pub(super) fn is_masked_move(&self, Lanes { instance, count, .. }: &Lanes) -> bool {
        let Instance { run, statement, .. } = instance;
        let is_direct = |(access, place): (&Access, &Place)| match place.store {
            Store::Array(id) => {
                let is_contiguous = self
                    .program
                    .lane_stride(place)
                    .is_some_and(|stride| access.width == stride.into());
                is_contiguous && access.address.is_none() && !self.tables.contains_key(&id)
            }
            Store::Buffer(id) => {
                self.program.buffers[id].lengths == [Int::from(*count).into()]
                    && place.subscripts == [Aff::var(LANE)]
            }
        };
        self.has_quick_masks(statement)
            && statement.guard.is_always()
            && statement.accesses.iter().zip(&run.places).all(is_direct)
    }
}
