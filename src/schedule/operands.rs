//! What steps refer to.

use std::fmt::{self, Debug, Display};
use std::ops::Deref;

use itertools::Itertools;

use super::steps::Times;
use crate::isl::{self, Set};
use crate::model::{Aff, ArrayId, LoopId, LoopLabel, ParamId, Region, StmtLabel};

/// What the operands of a step are: [`Text`] from the parser, and [`Ids`] everywhere else.
/// [`Schedule::resolve`](super::Schedule::resolve) leads from the one to the other.
pub trait Operands {
    type Loop: Clone + Debug + Display + Eq;
    type Statement: Clone + Debug + Display + Eq;
    type Array: Clone + Debug + Display + Eq;
    type Param: Clone + Debug + Display + Eq;
    type Map: Clone + Debug + Display + Eq;
    type Set: Clone + Debug + Display + Eq;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Text {}

impl Operands for Text {
    type Loop = String;
    type Statement = String;
    type Array = String;
    type Param = String;
    type Map = String;
    type Set = String;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ids {}

impl Operands for Ids {
    type Loop = LoopLabel;
    type Statement = StmtLabel;
    type Array = Spelt<ArrayId>;
    type Param = Spelt<ParamId>;
    type Map = Spelt<Vec<Times>>;
    type Set = Spelt<Set>;
}

/// An operand, with the text that stands for it when its step is printed or compared.
#[derive(Clone)]
pub struct Spelt<T> {
    value: T,
    text: String,
}

impl<T> Spelt<T> {
    pub(super) fn new(value: T, text: &str) -> Self {
        Spelt { value, text: text.into() }
    }
}

impl<T> Deref for Spelt<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> PartialEq for Spelt<T> {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl<T> Eq for Spelt<T> {}

impl<T> Display for Spelt<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl<T> Debug for Spelt<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Region {
    pub fn array_operand(&self, id: ArrayId) -> Spelt<ArrayId> {
        Spelt::new(id, &self.arrays[id].name)
    }

    pub fn size_operand(&self, id: ParamId) -> Spelt<ParamId> {
        Spelt::new(id, &self.params[id].name)
    }

    /// The size that is the number of a loop's iterations, under the loop's name.
    pub fn count_operand(&self, id: LoopId) -> Option<Spelt<ParamId>> {
        let count = trip_count(self, id).ok()?;
        let size = count.params().into_iter().find(|&size| count == Aff::param(size))?;
        Some(Spelt::new(size, &self.loops[id].name.to_string()))
    }
}

/// How many values a loop's counter takes, as `cutoff` counts them.
pub fn trip_count(region: &Region, source: LoopId) -> isl::Result<Aff> {
    let counter = [Aff::var(region.loops[source].depth)];
    let inside = region.statements.values().filter(|statement| statement.loops.contains(&source));
    let domains = inside.map(|statement| (statement.depth(), &statement.domain)).unique();
    let each = domains.map(|(depth, domain)| Set::new(depth, domain).image(&counter));
    let values = each.fold(Set::empty(1), |all, one| all.union(&one)).coalesce();
    values.bounds(&Aff::var(0)).map(|[first, last]| last - first + 1)
}
