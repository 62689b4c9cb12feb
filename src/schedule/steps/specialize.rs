//! Makes sizes constants in the new loops, behind a run-time check of their values.

use std::rc::Rc;

use super::Done;
use crate::deps::Dependences;
use crate::model::{
    Aff, ArrayKind, Assumption, Atom, Int, LoopLabel, PARAM_LIMIT, ParamId, Premise,
};
use crate::schedule::{Schedule, Spelt, StepError};

impl Schedule {
    /// The loop with this `name` only tells which region is meant.
    pub(in crate::schedule) fn specialize(
        &mut self,
        name: LoopLabel,
        sizes: &[(Spelt<ParamId>, Int)],
    ) -> Done {
        self.find(name)?;
        let region = Rc::make_mut(&mut self.region);
        for (size, value) in sizes {
            let id = **size;
            if region.unbounded() == Some(id) {
                return Err(StepError::UnknownSize(size.to_string()));
            } else if value.abs() > PARAM_LIMIT {
                return Err(StepError::Overflow);
            }
            let known = |atom: &Atom| (*atom == Atom::Param(id)).then(|| Aff::from(*value));
            for statement in region.statements.values_mut() {
                statement.domain = statement.domain.substitute(&known);
                let subscripts = statement.accesses.iter_mut().flat_map(|own| &mut own.subscripts);
                subscripts.for_each(|subscript| *subscript = subscript.substitute(&known));
            }
            for array in region.arrays.values_mut() {
                if let ArrayKind::Memory(memory) = &mut array.kind {
                    memory.sizes.iter_mut().for_each(|size| *size = size.substitute(&known));
                }
            }
            // This comes first, since it sends most calls away.
            let is_so = Aff::param(id).equals(*value);
            region.assumptions.insert(0, Assumption::Holds(Premise::Specialized, is_so));
        }
        self.deps = Rc::new(Dependences::of(&self.region)?);
        Ok(())
    }
}
