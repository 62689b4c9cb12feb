//! The sizes that a region is tuned for, and where its arrays are taken to be.

use std::collections::HashMap;

use itertools::Itertools;

use super::Untunable;
use crate::cache::CacheSpec;
use crate::frontend::Recovered;
use crate::isl::{self, Set};
use crate::llvm::{Function, Module, Value};
use crate::model::*;
use crate::trace::Layout;

/// The most bytes that an array may span.
const MOST_BYTES: Int = 1 << 40;

/// All that turns a region into a list of addresses.
pub struct Setting {
    pub cache: CacheSpec,
    pub params: Vec<Int>,
    bases: HashMap<ValueId, u64>,
    /// Where each load and store stands in the function.
    positions: HashMap<ValueId, usize>,
    /// The addresses that are still free.
    pub layout: Layout,
}

impl Setting {
    /// Places arrays as a trace of `function` does: the buffers of its arguments, then the globals.
    pub fn new(
        module: &Module,
        function: Function,
        Recovered { region, binding, .. }: &Recovered,
        cache: CacheSpec,
        args: &[(String, i64)],
    ) -> Result<Setting, Untunable> {
        let params = sizes(region, |id| binding.values[id], args)?;
        let layout = Layout::new(&cache);
        let instructions = binding.blocks.iter().flat_map(|block| block.instructions());
        let order: HashMap<_, _> = instructions.zip(0..).collect();
        let positions = binding
            .values
            .iter()
            .filter_map(|(id, value)| Some((id, *order.get(value)?)))
            .collect();
        let mut this = Setting { cache, params, bases: HashMap::new(), positions, layout };
        let mut spans = Vec::new();
        for (id, array) in &region.arrays {
            if let Some(memory) = array.memory() {
                if memory.table.is_some() {
                    return Err(Untunable::Rows(array.name.clone()));
                }
                spans.push((memory.base, this.span(region, id)?));
            }
        }
        let place = |this: &mut Setting, ours: &dyn Fn(Value) -> bool| {
            let ours = spans.iter().filter(|span| ours(binding.values[span.0])).collect_vec();
            let before = ours.iter().map(|span| span.1[0]).max().unwrap_or(0);
            let before = before.next_multiple_of(this.layout.slot());
            let after = ours.iter().map(|span| span.1[1]).max().unwrap_or(0);
            let address = this.layout.array(before + after) + before;
            this.bases.extend(ours.iter().map(|span| (span.0, address)));
        };
        for at in function.arguments().into_iter().positions(|argument| argument.ty().is_pointer())
        {
            place(&mut this, &|base| base.as_argument().is_some_and(|argument| argument.1 == at));
        }
        for global in
            module.globals().into_iter().filter(|global| !global.name().starts_with("llvm."))
        {
            let Some(ty) = global.initial_value().map(Value::ty) else { continue };
            let address = this.layout.global(
                module.alloc_size(ty).unwrap_or(0).min(MOST_BYTES as u64),
                global.global_alignment(module),
                ty.array_parts().is_some() && !global.is_read_only_global(),
            );
            let ours = spans.iter().filter(|span| binding.values[span.0] == global);
            this.bases.extend(ours.map(|span| (span.0, address)));
        }
        for &(base, _) in &spans {
            if !this.bases.contains_key(&base) {
                place(&mut this, &|value| value == binding.values[base]);
            }
        }
        Ok(this)
    }

    /// The bytes that an array's accesses reach before its base, and from it on.
    fn span(&self, region: &Region, id: ArrayId) -> Result<[u64; 2], Untunable> {
        let (array, mut span) = (&region.arrays[id], [0, 0]);
        for statement in region.statements.values() {
            for access in statement.accesses.iter().filter(|access| access.array == id) {
                if access.address.is_some() || array.memory().is_some_and(Memory::is_triangle) {
                    return Err(Untunable::Indirect(array.name.clone()));
                }
                let first = self.offset(array, &access.subscripts);
                let end = first.clone() + self.known(&access.width) * array.unit();
                let domain = self.domain(statement);
                span[0] = domain.greatest(&-first)?.unwrap_or(0).max(span[0]);
                span[1] = domain.greatest(&end)?.unwrap_or(0).max(span[1]);
            }
        }
        let fits = span.iter().all(|&bytes| bytes <= MOST_BYTES);
        fits.then_some(span.map(|end| end as u64)).ok_or(Untunable::TooLarge)
    }

    fn value(&self, atom: &Atom) -> Option<Aff> {
        let Atom::Param(id) = atom else { return None };
        Some(self.params[id.index()].into())
    }

    /// The expression with the sizes in place of their names.
    pub fn known(&self, aff: &Aff) -> Aff {
        aff.substitute(&|atom| self.value(atom))
    }

    pub fn domain(&self, statement: &Statement) -> Set {
        Set::new(statement.depth(), &statement.domain.substitute(&|atom| self.value(atom)))
    }

    /// The least value of `aff` in a statement, and the number of values from there to the greatest.
    pub fn extent(&self, statement: &Statement, aff: &Aff) -> isl::Result<(Int, Int)> {
        let (domain, aff) = (self.domain(statement), self.known(aff));
        let both = domain.least(&aff)?.zip(domain.greatest(&aff)?);
        Ok(both.map_or((0, 0), |(first, last)| (first, last - first + 1)))
    }

    /// The bytes from the first cell, in row-major order. `sizes` has all extents but the first.
    pub fn flatten(&self, subscripts: &[Aff], sizes: &[Aff], unit: Int) -> Aff {
        let sizes =
            [0].into_iter().chain(sizes.iter().map(|size| size.evaluate(&[], &self.params)));
        let each = subscripts.iter().zip(sizes);
        each.fold(Aff::default(), |sum, (subscript, size)| sum * size + self.known(subscript))
            * unit
    }

    fn offset(&self, array: &Array, subscripts: &[Aff]) -> Aff {
        let sizes = array.sizes();
        self.flatten(subscripts, sizes, array.unit())
    }

    /// The address of a cell, if the array is in memory.
    pub fn address(&self, array: &Array, subscripts: &[Aff]) -> Option<Aff> {
        Some(self.offset(array, subscripts) + Int::from(*self.bases.get(&array.memory()?.base)?))
    }

    /// Orders accesses as the source does.
    pub fn position(&self, access: &Access) -> Option<usize> {
        self.positions.get(&access.origin?).copied()
    }

    /// The bytes in a line of the nearest cache.
    pub fn line(&self) -> Int {
        self.cache.first().line_bytes().into()
    }
}

/// The value of each parameter. Pointers are taken to be far apart.
fn sizes(
    region: &Region,
    value: impl Fn(ValueId) -> Value,
    args: &[(String, i64)],
) -> Result<Vec<Int>, Untunable> {
    let (mut params, mut missing) = (Vec::new(), Vec::new());
    for param in region.params.values() {
        let found = match &param.source {
            ParamSource::Value(id) => {
                let position = value(*id).as_argument().map(|(_, at)| format!("arg{}", at + 1));
                let is_ours =
                    |name: &String| [Some(&param.name), position.as_ref()].contains(&Some(name));
                args.iter().rfind(|arg| is_ours(&arg.0)).map(|arg| Int::from(arg.1))
            }
            ParamSource::Unbounded => None,
            ParamSource::Distance(..) => Some(PARAM_LIMIT / 2),
            ParamSource::Quotient(dividend, divisor) => {
                let [dividend, divisor]: [Int; 2] =
                    [dividend, divisor].map(|id| params[id.index()]);
                Some(dividend / divisor.max(1))
            }
            ParamSource::Derived(poly) => Some(poly.evaluate(&[], &params)),
        };
        missing.extend(found.is_none().then(|| param.name.clone()));
        params.push(found.unwrap_or(0));
    }
    if !missing.is_empty() {
        Err(Untunable::UnknownSizes(missing))
    } else if params.iter().any(|value| value.abs() > PARAM_LIMIT) {
        Err(Untunable::TooLarge)
    } else if !region.context().holds(&[], &params) {
        Err(Untunable::Fallback)
    } else {
        Ok(params)
    }
}
