//! Arguments and globals that a schedule names as tile sizes.

use crate::frontend::Recovered;
use crate::frontend::Survey;
use crate::frontend::ir::names::identifier;
use crate::llvm::{Builder, Function, Module, Value};
use crate::model::{Int, Param, ParamSource};

impl Survey {
    /// Makes the integer argument or global called `name`, if there is one, a parameter of each
    /// region. A global is read where the region starts.
    pub fn add_size(&mut self, module: &Module, function: Function, name: &str) {
        let is_named = |value: &Value| {
            let position = value.as_argument().map(|(_, at)| format!("arg{}", at + 1));
            [identifier(*value, module), position].contains(&Some(name.into()))
        };
        let mut candidates = function.arguments().into_iter().chain(module.globals());
        let Some(found) = candidates.find(is_named).filter(|value| !value.is_weak_global()) else {
            return;
        };
        let ty = found.global_type().unwrap_or(found.ty());
        let Some(bits) = ty.int_bits().filter(|bits| (2..=64).contains(bits)) else { return };
        let half: Int = 1 << (bits - 1);
        for Recovered { region, binding } in &mut self.regions {
            if region.params.values().any(|param| param.name == name) {
                continue;
            }
            let load = || Builder::before(module, binding.entry.terminator()).load(ty, found);
            let value =
                if found.is_global() { load().aligned(found.alignment().max(1)) } else { found };
            region.params.push(Param {
                name: name.into(),
                source: ParamSource::Value(binding.id(value)),
                range: (bits <= 32).then_some((-half, half - 1)),
            });
        }
    }
}
