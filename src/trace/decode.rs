//! Turning a run's events into accesses.

use std::collections::{BTreeMap, HashMap};
use std::io;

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

/// The span that a site touched last, which is nearly always the one it touches next.
#[derive(Clone, Default)]
struct Recent {
    span: Span,
    generation: u64,
    uses: u64,
}

pub struct Decoder<'a> {
    probes: &'a Probes,
    buffers: &'a [Extent],
    /// Cache Lab does not count the stack.
    skip_stack: bool,
    memory: Memory,
    recent: Vec<Recent>,
    uses: FxHashMap<(ArrayId, SiteId), u64>,
    /// The array of each local, by tag.
    locals: FxHashMap<u32, ArrayId>,
    /// What earlier events said about the next.
    alignment: u64,
    source: Option<(SiteId, Event)>,
    last_site: Option<SiteId>,
    pub accesses: u64,
    pub skipped: u64,
}

impl<'a> Decoder<'a> {
    pub fn new(
        probes: &'a Probes,
        layout: Layout,
        buffers: &'a [Extent],
        skip_stack: bool,
    ) -> Self {
        Self {
            probes,
            buffers,
            skip_stack,
            memory: Memory::new(layout),
            recent: vec![Recent::default(); probes.sites.len()],
            uses: FxHashMap::default(),
            locals: FxHashMap::default(),
            alignment: 0,
            source: None,
            last_site: None,
            accesses: 0,
            skipped: 0,
        }
    }

    pub fn decode(&mut self, events: &[Event], sink: &mut impl Sink) -> Result<(), TraceError> {
        let table = &self.probes.table[..];
        for &event in events {
            match table.get(event.tag() as usize) {
                Some(&Probe::Access { kind, site, lane_bytes }) => {
                    let access = Access { kind, address: event.address, size: event.size() as u32 };
                    self.access(access, site, lane_bytes, sink)?;
                }
                Some(Probe::Nothing) | None => {}
                Some(probe) => self.other(probe, event, sink)?,
            }
        }
        let site = |event: &Event| match table.get(event.tag() as usize)? {
            Probe::Access { site, .. } | Probe::Fill(site) | Probe::Read(site) => Some(*site),
            _ => None,
        };
        self.last_site = events.iter().rev().find_map(site).or(self.last_site);
        Ok(())
    }

    pub fn last_site(&self) -> Option<&Site> {
        self.probes.sites.get(self.last_site?.0 as usize)
    }

    /// The arrays by id, with the names and element sizes that their accesses suggest.
    pub fn finish(mut self) -> Vec<Array> {
        (0..self.recent.len()).for_each(|site| self.retire(SiteId(site as u32)));
        let mut users = BTreeMap::<ArrayId, Vec<(&Site, u64)>>::new();
        for ((array, site), uses) in self.uses {
            users.entry(array).or_default().push((&self.probes.sites[site.0 as usize], uses));
        }
        let mut taken = HashMap::new();
        for (id, users) in users {
            let array = &mut self.memory.arrays[id.0 as usize];
            let sizes = users.iter().map(|(site, uses)| (site.element_bytes, *uses));
            array.element_bytes = commonest(sizes.filter(|it| it.0 > 0)).unwrap_or(0);
            let names =
                users.iter().filter_map(|(site, uses)| Some((site.pointer.as_ref()?, *uses)));
            if let (Storage::Heap, Some(name)) = (array.storage, commonest(names)) {
                array.name.clone_from(name);
            }
            let count = taken.entry(array.name.clone()).and_modify(|it| *it += 1).or_insert(1);
            if *count > 1 {
                array.name = format!("{}#{count}", array.name);
            }
        }
        self.memory.arrays
    }

    #[inline(always)]
    fn access(
        &mut self,
        real: Access,
        site: SiteId,
        lane_bytes: u32,
        sink: &mut impl Sink,
    ) -> io::Result<()> {
        let mut recent = &mut self.recent[site.0 as usize];
        if !recent.span.contains(real.address) || recent.generation != self.memory.generation {
            self.look_up(site, real.address);
            recent = &mut self.recent[site.0 as usize];
        }
        recent.uses += 1;
        let Span { shift, origin, array, on_stack, .. } = recent.span;
        if on_stack && self.skip_stack {
            self.skipped += 1;
            return Ok(());
        }
        self.accesses += 1;
        let origin = Origin { array, site, offset: real.address.wrapping_sub(origin), lane_bytes };
        sink(Access { address: real.address.wrapping_add(shift), ..real }, &origin)
    }

    #[inline(never)]
    fn look_up(&mut self, site: SiteId, address: u64) {
        let span = self.memory.find(address);
        if span.array != self.recent[site.0 as usize].span.array {
            self.retire(site);
        }
        let recent = &mut self.recent[site.0 as usize];
        (recent.span, recent.generation) = (span, self.memory.generation);
    }

    fn retire(&mut self, site: SiteId) {
        let recent = &mut self.recent[site.0 as usize];
        if recent.uses > 0 {
            *self.uses.entry((recent.span.array, site)).or_default() +=
                std::mem::take(&mut recent.uses);
        }
    }

    #[inline(never)]
    fn other(
        &mut self,
        probe: &Probe,
        event: Event,
        sink: &mut impl Sink,
    ) -> Result<(), TraceError> {
        let (start, size) = (event.address, event.size());
        match probe {
            Probe::Nothing | Probe::Access { .. } => {}
            Probe::Stack => self.memory.set_stack(start, size),
            Probe::Alignment => self.alignment = size,
            Probe::Allocate => {
                self.memory.allocate(start, size, std::mem::take(&mut self.alignment))
            }
            Probe::Free => self.memory.free(start),
            &Probe::CopyFrom(site) => self.source = Some((site, event)),
            &Probe::Read(site) => self.block(Kind::Load, site, event, None, sink)?,
            &Probe::Fill(site) => {
                let source = self.source.take();
                self.block(Kind::Store, site, event, source, sink)?;
            }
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
        Ok(())
    }

    /// Touches a block piece by piece, first loading each piece of its `source`.
    fn block(
        &mut self,
        kind: Kind,
        site: SiteId,
        block: Event,
        source: Option<(SiteId, Event)>,
        sink: &mut impl Sink,
    ) -> io::Result<()> {
        let shift = self.memory.find(block.address).shift;
        let mut done = 0;
        while done < block.size() {
            let address = block.address.wrapping_add(done);
            let size =
                (PIECE - address.wrapping_add(shift) % PIECE).min(block.size() - done) as u32;
            if let Some((site, from)) = source {
                let address = from.address.wrapping_add(done);
                self.access(Access { kind: Kind::Load, address, size }, site, 0, sink)?;
            }
            self.access(Access { kind, address, size }, site, 0, sink)?;
            done += u64::from(size);
        }
        Ok(())
    }
}

/// The value with the most weight in all; of equals, the greatest.
fn commonest<T: Ord>(weighted: impl Iterator<Item = (T, u64)>) -> Option<T> {
    let mut totals = BTreeMap::new();
    weighted.for_each(|(value, weight)| *totals.entry(value).or_insert(0) += weight);
    totals.into_iter().max_by_key(|it| it.1).map(|it| it.0)
}
