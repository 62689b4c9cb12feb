//! What steps refer to.

use std::fmt::{self, Debug, Display};
use std::ops::Deref;

use super::steps::Times;
use crate::isl::Set;
use crate::model::{ArrayId, LoopLabel, ParamId, Region, StmtLabel};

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
}
