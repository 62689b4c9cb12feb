//! Operations on sets and maps.

use std::ffi::{CStr, c_char, c_int, c_uint};
use std::fmt;

use super::cache::answer;
use super::context::Raw;
use super::error::Result;
use super::object::{IN, OUT, PARAM, Val, size, truth};
use crate::model::{Aff, Cond, Int, ParamId, Statement};

object!(
    /// A set of integer points, which may depend on parameters.
    pub Set, isl_set_free, isl_set_copy
);
object!(
    /// A relation between integer points.
    pub Map, isl_map_free, isl_map_copy
);

/// Defines methods that give copies of their operands to an isl function.
macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident($($other:ident: $ty:ty)?) -> $result:ident = $function:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name(&self $(, $other: &$ty)?) -> $result {
            let operands = [self.0 $(, $other.0)?];
            answer((stringify!($function), [self.0, operands[operands.len() - 1]], 0), || {
                $result(isl!($function(self.give() => Raw $(, $other.give() => Raw)?) -> Raw))
            })
        }
    )*};
}

impl Set {
    operations! {
        intersect(other: Set) -> Set = isl_set_intersect;
        union(other: Set) -> Set = isl_set_union;
        subtract(other: Set) -> Set = isl_set_subtract;
        complement() -> Set = isl_set_complement;
        /// The same set in fewer pieces.
        coalesce() -> Set = isl_set_coalesce;
        /// A simpler set that agrees with this one within `context`.
        gist(context: Set) -> Set = isl_set_gist;
        apply(map: Map) -> Set = isl_set_apply;
        /// The pairs of a point of this set and a point of the other, as one tuple.
        product(other: Set) -> Set = isl_set_flat_product;
        lexmin() -> Set = isl_set_lexmin;
    }

    pub fn universe(dims: usize) -> Set {
        Set::new(dims, &Cond::TRUE)
    }

    pub fn empty(dims: usize) -> Set {
        Set::new(dims, &false.into())
    }

    /// A statement's instances.
    pub fn of(statement: &Statement) -> Set {
        Set::new(statement.depth(), &statement.domain)
    }

    pub fn union_of(dims: usize, parts: impl IntoIterator<Item = Set>) -> Set {
        parts.into_iter().fold(Set::empty(dims), |all, part| all.union(&part))
    }

    /// Whether both are one object, as sets from equal conditions are.
    pub fn is_same(&self, other: &Set) -> bool {
        self.0 == other.0
    }

    pub fn dims(&self) -> Result<usize> {
        size(isl!(isl_set_dim(self.0 => Raw, OUT => c_int) -> c_int))
    }

    /// The points that also satisfy `cond`.
    pub fn such_that(&self, cond: &Cond) -> Set {
        match self.dims() {
            Ok(dims) if *cond != Cond::TRUE => self.intersect(&Set::new(dims, cond)),
            _ => self.clone(),
        }
    }

    /// The values that `outputs` take on the set.
    pub fn image(&self, outputs: &[Aff]) -> Set {
        self.apply(&Map::function(self.dims().unwrap_or(0), outputs))
    }

    /// The first `dims` dimensions: later ones are projected out, and missing ones are free.
    pub fn resized(&self, dims: usize) -> Set {
        let (dims, now) = (dims as c_uint, self.dims().unwrap_or(0) as c_uint);
        answer(("resized", [self.0; 2], dims as usize), || match now.checked_sub(dims) {
            Some(extra) => self.project_out(OUT, dims, extra),
            None => Set(
                isl!(isl_set_add_dims(self.give() => Raw, OUT => c_int, dims - now => c_uint) -> Raw),
            ),
        })
    }

    fn project_out(&self, kind: c_int, first: c_uint, count: c_uint) -> Set {
        Set(
            isl!(isl_set_project_out(self.give() => Raw, kind => c_int, first => c_uint, count => c_uint) -> Raw),
        )
    }

    /// The parameter values for which the set has a point, as a set of no dimensions.
    pub fn params(&self) -> Set {
        answer(("params", [self.0; 2], 0), || {
            let params = isl!(isl_set_params(self.give() => Raw) -> Raw);
            Set(isl!(isl_set_from_params(params => Raw) -> Raw))
        })
    }

    /// The points that are in the set for some value of the parameters that `keep` rejects.
    pub fn forget_params(&self, keep: impl Fn(ParamId) -> bool) -> Result<Set> {
        let dropped =
            self.parameters()?.into_iter().enumerate().rev().filter(|param| !keep(param.1));
        Ok(dropped.fold(self.clone(), |set, (at, _)| set.project_out(PARAM, at as _, 1)))
    }

    /// A convex superset without divisions.
    pub fn hull(&self) -> Set {
        let plain = isl!(isl_set_remove_divs(self.give() => Raw) -> Raw);
        let hull = isl!(isl_set_simple_hull(plain => Raw) -> Raw);
        Set(isl!(isl_set_from_basic_set(hull => Raw) -> Raw))
    }

    /// The set as a map from its first `inputs` dimensions to the rest.
    pub fn split(&self, inputs: usize) -> Map {
        answer(("split", [self.0; 2], inputs), || {
            let map = isl!(isl_map_from_range(self.give() => Raw) -> Raw);
            Map(isl!(isl_map_move_dims(
                map => Raw, IN => c_int, 0 => c_uint, OUT => c_int, 0 => c_uint, inputs as _ => c_uint
            ) -> Raw))
        })
    }

    pub fn is_empty(&self) -> Result<bool> {
        answer(("is_empty", [self.0; 2], 0), || {
            truth(isl!(isl_set_is_empty(self.0 => Raw) -> c_int))
        })
    }

    /// Whether the set is finite for each value of the parameters.
    pub fn is_bounded(&self) -> Result<bool> {
        truth(isl!(isl_set_is_bounded(self.0 => Raw) -> c_int))
    }

    pub fn is_subset(&self, other: &Set) -> Result<bool> {
        answer(("is_subset", [self.0, other.0], 0), || {
            truth(isl!(isl_set_is_subset(self.0 => Raw, other.0 => Raw) -> c_int))
        })
    }

    /// Whether some point satisfies `cond`.
    pub fn meets(&self, cond: &Cond) -> Result<bool> {
        Ok(cond.as_constant() != Some(false) && !self.such_that(cond).is_empty()?)
    }

    /// The number of convex pieces.
    pub fn pieces(&self) -> Result<usize> {
        size(isl!(isl_set_n_basic_set(self.0 => Raw) -> c_int))
    }

    /// The least value of `aff` for any parameters; `None` if there is none.
    pub fn least(&self, aff: &Aff) -> Result<Option<Int>> {
        let values = self.image(std::slice::from_ref(aff));
        answer(("least", [values.0; 2], 0), || {
            Val(isl!(isl_set_dim_min_val(values.give() => Raw, 0 => c_int) -> Raw)).finite()
        })
    }

    /// The greatest value of `aff` for any parameters; `None` if there is none.
    pub fn greatest(&self, aff: &Aff) -> Result<Option<Int>> {
        Ok(self.least(&-aff.clone())?.map(|least| -least))
    }
}

impl Map {
    operations! {
        reverse() -> Map = isl_map_reverse;
        /// This map, and then the other.
        then(other: Map) -> Map = isl_map_apply_range;
        on(domain: Set) -> Map = isl_map_intersect_domain;
        domain() -> Set = isl_map_domain;
        /// For each input, its first output.
        lexmin() -> Map = isl_map_lexmin;
        lexmax() -> Map = isl_map_lexmax;
    }

    /// The pairs as points whose output dimensions follow the input's.
    pub fn pairs(&self) -> Set {
        let wrapped = isl!(isl_map_wrap(self.give() => Raw) -> Raw);
        Set(isl!(isl_set_flatten(wrapped => Raw) -> Raw))
    }

    pub fn is_single_valued(&self) -> Result<bool> {
        answer(("is_single_valued", [self.0; 2], 0), || {
            truth(isl!(isl_map_is_single_valued(self.0 => Raw) -> c_int))
        })
    }
}

/// Prints in isl's notation.
impl fmt::Debug for Set {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let text = isl!(isl_set_to_str(self.0 => Raw) -> *mut c_char);
        if text.is_null() {
            return f.write_str("(over budget)");
        }
        let result = f.write_str(&unsafe { CStr::from_ptr(text) }.to_string_lossy());
        unsafe { libc::free(text.cast()) };
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::isl::{Error, budget};

    fn triangle() -> Set {
        let (i, j, n) = (Aff::var(0), Aff::var(1), Aff::param(ParamId::from_u32(0)));
        let inner =
            j.clone().at_least((i.clone() - 3).maximum(0.into())).and(j.at_most(i.floor_div(2)));
        Set::new(2, &Cond::all([i.clone().at_least(0), i.at_most(n), inner]))
    }

    #[test]
    fn conditions_survive_the_round_trip() {
        budget(1_000_000);
        let cond = triangle().to_cond().unwrap();
        for (i, j) in itertools::iproduct!(-2..9, -2..9) {
            let inside = (0..=5).contains(&i) && j >= (i - 3).max(0) && 2 * j <= i;
            assert_eq!(cond.holds(&[i, j], &[5]), inside, "({i}, {j})");
        }
        let [least, greatest] = triangle().bounds(&Aff::var(1)).unwrap();
        assert_eq!([least.evaluate(&[], &[5]), greatest.evaluate(&[], &[5])], [0, 2]);
        assert_eq!(triangle().greatest(&Aff::var(0)), Ok(Some(6)));
    }

    #[test]
    fn a_question_is_paid_for_once() {
        budget(20_000);
        let lowest = || triangle().image(&[Aff::var(1)]).lexmin().is_subset(&Set::universe(1));
        assert!((0..1000).all(|_| lowest() == Ok(true)));
    }

    #[test]
    fn a_spent_budget_is_an_error() {
        budget(10);
        assert_eq!(triangle().complement().is_empty(), Err(Error::OverBudget));
    }
}
