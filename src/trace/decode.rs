//! Turning a run's events into accesses.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::mem::take;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::error::TraceError;
use super::memory::{Array, Extent, Memory, Span, Storage};
use super::placement::Layout;
use super::probe::{Probe, Probes, Site};
use crate::cache::{Access, ArrayId, Kind, Origin, SiteId};
use crate::llvm::run::{self, Event};

/// `memcpy` and `memset` are taken to move aligned pieces of this many bytes.
const PIECE: u64 = 16;

/// Whatever receives a trace. An error stops the run.
pub trait Sink: FnMut(Access, &Origin) -> io::Result<()> {}

impl<F: FnMut(Access, &Origin) -> io::Result<()>> Sink for F {}

/// What the decoder keeps for each tag, in one cache line.
#[derive(Clone)]
#[repr(align(64))]
struct Slot {
    /// The span that the probe touched last, which is nearly always the one it touches next. It is
    /// empty unless the probe is a plain access that counts.
    span: Span,
    /// Whether the decoder has the slot on its list of those to empty when an object dies.
    warm: bool,
    kind: Kind,
    site: SiteId,
    lane_bytes: u32,
    /// Accesses to the span's array that are yet to be added to the decoder's totals.
    uses: u64,
}

impl Slot {
    #[inline(always)]
    fn access(&mut self, address: u64, size: u32, sink: &mut impl Sink) -> io::Result<()> {
        self.uses += 1;
        let (offset, address) =
            (address.wrapping_sub(self.span.origin), address.wrapping_add(self.span.shift));
        let origin =
            Origin { array: self.span.array, site: self.site, offset, lane_bytes: self.lane_bytes };
        sink(Access { kind: self.kind, address, size }, &origin)
    }
}

pub struct Decoder<'a> {
    probes: &'a Probes,
    buffers: &'a [Extent],
    /// Cache Lab does not count the stack.
    skip_stack: bool,
    memory: Memory,
    slots: Vec<Slot>,
    warm: Vec<u32>,
    uses: FxHashMap<(ArrayId, SiteId), u64>,
    /// The array of each local, by tag.
    locals: FxHashMap<u32, ArrayId>,
    /// What earlier events said about the next.
    alignment: u64,
    source: Option<Event>,
    last_site: Option<SiteId>,
    pub skipped: u64,
}

impl<'a> Decoder<'a> {
    pub fn new(
        probes: &'a Probes,
        layout: Layout,
        buffers: &'a [Extent],
        skip_stack: bool,
    ) -> Self {
        let slot = |probe: &Probe| {
            let (kind, site, lane_bytes) = probe.access().unwrap_or((Kind::Load, SiteId(0), 0));
            Slot { span: Span::default(), warm: false, kind, site, lane_bytes, uses: 0 }
        };
        Self {
            probes,
            buffers,
            skip_stack,
            memory: Memory::new(layout),
            slots: probes.table.iter().map(slot).collect(),
            warm: Vec::new(),
            uses: FxHashMap::default(),
            locals: FxHashMap::default(),
            alignment: 0,
            source: None,
            last_site: None,
            skipped: 0,
        }
    }

    pub fn decode(&mut self, events: &[Event], sink: &mut impl Sink) -> Result<(), TraceError> {
        let mut rest = events.iter();
        while let Some(event) = familiar(&mut self.slots, &mut rest, sink)? {
            self.unfamiliar(event, sink)?;
        }
        let site = |event: &Event| Some(self.probes.table.get(event.tag() as usize)?.access()?.1);
        self.last_site = events.iter().rev().find_map(site).or(self.last_site);
        Ok(())
    }

    pub fn last_site(&self) -> Option<&Site> {
        self.probes.sites.get(self.last_site?.0 as usize)
    }

    /// The arrays by id, with the names and element sizes that their accesses suggest, and the
    /// functions that made those.
    pub fn finish(mut self) -> (Vec<Array>, BTreeSet<String>) {
        (0..self.slots.len()).for_each(|tag| self.retire(tag));
        // A site that serves many arrays, as a helper's does, says less about the name of each.
        let arrays_served = self.uses.keys().counts_by(|&(_, site)| site);
        let mut users = BTreeMap::<ArrayId, Vec<(&Site, u64)>>::new();
        for (&(array, id), uses) in &self.uses {
            let site = &self.probes.sites[id.0 as usize];
            let weight = uses * u64::from(site.element_bytes.max(1)) / arrays_served[&id] as u64;
            users.entry(array).or_default().push((site, weight));
        }
        let mut taken = HashMap::new();
        for (id, users) in users {
            let array = &mut self.memory.arrays[id.0 as usize];
            let sizes = users.iter().map(|&(site, weight)| (site.element_bytes, weight));
            array.element_bytes = commonest(sizes.filter(|size| size.0 > 0)).unwrap_or(0);
            let names = users.iter().filter_map(|&(site, weight)| {
                Some(((site.element_bytes, &site.function, site.pointer.as_ref()?), weight))
            });
            if let (Storage::Heap, Some((_, _, name))) = (array.storage, commonest(names)) {
                array.name.clone_from(name);
            }
            let count =
                taken.entry(array.name.clone()).and_modify(|count| *count += 1).or_insert(1);
            if *count > 1 {
                array.name = format!("{}#{count}", array.name);
            }
        }
        let sites = arrays_served.keys().map(|id| &self.probes.sites[id.0 as usize]);
        (self.memory.arrays, sites.map(|site| site.function.clone()).collect())
    }

    /// Finds the span of an access, and leaves it in the probe's slot.
    fn access(
        &mut self,
        tag: u32,
        address: u64,
        size: u32,
        sink: &mut impl Sink,
    ) -> io::Result<()> {
        let span = self.memory.find(address);
        if span.on_stack && self.skip_stack {
            self.skipped += 1;
            return Ok(());
        }
        if span.array != self.slots[tag as usize].span.array {
            self.retire(tag as usize);
        }
        let slot = &mut self.slots[tag as usize];
        let plain = matches!(self.probes.table[tag as usize], Probe::Access { .. });
        let keep = plain && span.length > 0;
        if keep && !slot.warm {
            slot.warm = true;
            self.warm.push(tag);
        }
        slot.span = Span { length: if keep { span.length } else { 0 }, ..span };
        slot.access(address, size, sink)
    }

    fn retire(&mut self, tag: usize) {
        let slot = &mut self.slots[tag];
        if slot.uses > 0 {
            *self.uses.entry((slot.span.array, slot.site)).or_default() += take(&mut slot.uses);
        }
    }

    #[inline(never)]
    fn unfamiliar(&mut self, event: Event, sink: &mut impl Sink) -> Result<(), TraceError> {
        let (start, size) = (event.address, event.size());
        let Some(probe) = self.probes.table.get(event.tag() as usize) else { return Ok(()) };
        match probe {
            Probe::Nothing => {}
            Probe::Access { .. } => self.access(event.tag(), start, size as u32, sink)?,
            Probe::Stack => self.memory.set_stack(start, size),
            Probe::Alignment => self.alignment = size,
            Probe::Allocate => self.memory.allocate(start, size, take(&mut self.alignment)),
            Probe::Free => self.memory.free(start),
            Probe::CopyFrom(_) => self.source = Some(event),
            Probe::Read(_) | Probe::Fill(_) => self.block(event, sink)?,
            Probe::Global { variable, alignment, writable_array } => {
                self.memory.add_global(variable, start, size, *alignment, *writable_array);
            }
            Probe::Local(variable) => {
                let known = self.locals.get(&event.tag()).copied();
                self.locals
                    .insert(event.tag(), self.memory.add_local(variable, start, size, known));
            }
            Probe::Buffer(variable, index) => {
                // Until its extent is known, a buffer gets the room of its whole mapping.
                let lead = run::buffer_lead(size);
                let all = Extent { before: lead, after: size - lead };
                let used = self.buffers.get(*index).copied().unwrap_or(all);
                self.memory.add_buffer(variable, start, size, lead, used);
            }
            Probe::Missing(name) => return Err(TraceError::MissingSymbol(name.clone())),
        }
        if take(&mut self.memory.object_died) {
            for tag in self.warm.drain(..) {
                let slot = &mut self.slots[tag as usize];
                (slot.span.length, slot.warm) = (0, false);
            }
        }
        Ok(())
    }

    /// Touches a block piece by piece, first loading each piece of what it is copied from.
    fn block(&mut self, block: Event, sink: &mut impl Sink) -> io::Result<()> {
        let (source, shift) = (self.source.take(), self.memory.find(block.address).shift);
        let mut done = 0;
        while done < block.size() {
            let in_trace = block.address.wrapping_add(done).wrapping_add(shift);
            let size = (PIECE - in_trace % PIECE).min(block.size() - done);
            for event in source.into_iter().chain([block]) {
                self.access(event.tag(), event.address.wrapping_add(done), size as u32, sink)?;
            }
            done += size;
        }
        Ok(())
    }
}

/// Passes on the accesses that stay in their probe's span, and returns the first other event.
#[inline(never)]
fn familiar(
    slots: &mut [Slot],
    events: &mut std::slice::Iter<Event>,
    sink: &mut impl Sink,
) -> io::Result<Option<Event>> {
    let mut rest = events.clone();
    while let Some(&event) = rest.next() {
        match slots.get_mut(event.tag() as usize) {
            Some(slot) if slot.span.contains(event.address) => {
                slot.access(event.address, event.size() as u32, sink)?
            }
            _ => {
                *events = rest;
                return Ok(Some(event));
            }
        }
    }
    Ok(None)
}

/// The value with the most weight in all; of equals, the greatest.
fn commonest<T: Ord>(weighted: impl Iterator<Item = (T, u64)>) -> Option<T> {
    let mut totals = BTreeMap::new();
    weighted.for_each(|(value, weight)| *totals.entry(value).or_insert(0) += weight);
    totals.into_iter().max_by_key(|total| total.1).map(|total| total.0)
}
