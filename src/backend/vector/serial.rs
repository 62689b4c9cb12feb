//! Skips the statements that take the lanes of a vector one by one, if no lane passes their test.
//!
//! Few pairs of atoms are within a cutoff, so most vectors of pairs add to no sum.

use itertools::Itertools;

use crate::backend::{Emitter, Written};
use crate::llvm::Value;
use crate::lower::{Code, Place, Store};
use crate::model::{Guard, Operation};

/// With fewer lanes, their own tests are as quick.
const FEWEST: usize = 4;

impl Emitter<'_> {
    /// Writes neighbouring runs.
    pub(in crate::backend) fn straight(&mut self, runs: &[Code], siblings: &[Code]) -> Written<()> {
        let has_vectors = runs.iter().filter_map(Code::as_run).any(|run| run.lanes.is_some());
        let tests = runs.iter().map(|run| (run, self.first_test(run).filter(|_| has_vectors)));
        let key = |test: &Option<(Place, bool)>| {
            test.as_ref().map(|(place, expected)| (place.store, *expected))
        };
        for stretch in tests.collect_vec().chunk_by(|a, b| key(&a.1) == key(&b.1)) {
            let write =
                |this: &mut Self| stretch.iter().try_for_each(|(run, _)| this.part(run, siblings));
            match self.any_passes(stretch)? {
                Some(any) => self.when(any, write)?,
                None => write(self)?,
            }
        }
        Ok(())
    }

    /// The cell of a buffer that a scalar run tests before all else, and the truth that lets it go on.
    fn first_test(&self, code: &Code) -> Option<(Place, bool)> {
        let run = code.as_run().filter(|run| run.lanes.is_none() && run.stand_ins.is_none())?;
        let statement = self.program.statement(run);
        let first = match &statement.guard {
            Guard::All(parts) => parts.first()?,
            only => only,
        };
        let &Guard::Test(test, expected) = first else { return None };
        let Operation::Read(at) = statement.nodes[test].operation else { return None };
        let place = &run.places[at];
        let is_steady = self.is_on_stack(place) && self.program.target(run).store != place.store;
        is_steady.then(|| (place.clone(), expected))
    }

    /// Whether any of these runs passes its test, if the tested cells lie side by side.
    fn any_passes(&mut self, stretch: &[(&Code, Option<(Place, bool)>)]) -> Written<Option<Value>> {
        let Some((place, expected)) = &stretch[0].1 else { return Ok(None) };
        let Store::Buffer(buffer) = place.store else { return Ok(None) };
        let number = |place: &Place| {
            let lengths = &self.program.buffers[buffer].lengths;
            place.subscripts.iter().zip(lengths).try_fold(0, |cells, (subscript, length)| {
                let (at, length) = (subscript.as_constant()?, length.as_constant()?);
                (0..length).contains(&at).then_some(cells * length + at)
            })
        };
        let places = stretch.iter().flat_map(|(_, test)| test).map(|(place, _)| place).unique();
        let numbered = places.map(|place| Some((number(place)?, place)));
        let Some(mut cells) = numbered.collect::<Option<Vec<_>>>() else { return Ok(None) };
        cells.sort_by_key(|cell| cell.0);
        if cells.len() < FEWEST || cells.iter().tuple_windows().any(|(a, b)| a.0 + 1 != b.0) {
            return Ok(None);
        }
        let (address, ty) = (self.address(cells[0].1, true)?, self.truth_cell(place));
        let load = self.builder.load(ty.vector(cells.len() as u32), address);
        load.aligned(1);
        // A lane that does not exist has set no cell.
        let truths = self.to_truth(self.builder.freeze(load), place);
        Ok(Some(self.any(if *expected { truths } else { self.builder.not(truths) })))
    }
}
