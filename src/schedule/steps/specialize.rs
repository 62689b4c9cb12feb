//! Makes sizes constants in the new loops, behind a run-time check of their values.

use std::rc::Rc;

use super::Done;
use crate::deps::Dependences;
use crate::model::{Aff, Assumption, Atom, Int, PARAM_LIMIT, Premise};
use crate::schedule::{Schedule, StepError};

impl Schedule {
    /// The loop with this `name` only tells which region is meant.
    pub(in crate::schedule) fn specialize(&mut self, name: &str, sizes: &[(String, Int)]) -> Done {
        self.find(name)?;
        let region = Rc::make_mut(&mut self.region);
        for (size, value) in sizes {
            let found = region.params.iter().find(|(_, param)| param.name == *size);
            let found = found.filter(|(id, _)| region.unbounded() != Some(*id));
            let (id, _) = found.ok_or_else(|| StepError::UnknownSize(size.clone()))?;
            if value.abs() > PARAM_LIMIT {
                return Err(StepError::Overflow);
            }
            let known = |atom: &Atom| (*atom == Atom::Param(id)).then(|| Aff::from(*value));
            for statement in region.statements.values_mut() {
                statement.domain = statement.domain.substitute(&known);
                let subscripts = statement.accesses.iter_mut().flat_map(|own| &mut own.subscripts);
                subscripts.for_each(|subscript| *subscript = subscript.substitute(&known));
            }
            let is_so = Aff::param(id).equals(*value);
            region.assumptions.push(Assumption::Holds(Premise::Specialized, is_so));
        }
        self.deps = Rc::new(Dependences::of(&self.region)?);
        Ok(())
    }
}
