//! A loop region as plain data. It knows neither LLVM nor isl.

mod affine;
mod assumption;
mod claims;
mod condition;
mod labels;
mod limits;
mod names;
mod notation;
mod pieces;
mod points;
mod poly;
mod region;
mod sizes;
mod statement;

use cranelift_entity::entity_impl;

pub use affine::*;
pub use assumption::*;
pub use condition::Cond;
pub use labels::{Derivation, LoopLabel, StmtLabel};
pub use limits::{Cause, Limits};
pub use names::unique;
pub use notation::{Notation, Source};
pub use points::{FAR, Fuel, Instance, Interval, TooLarge, Window, range};
pub use poly::{Monomial, Poly};
pub use region::*;
pub use statement::*;

pub use crate::remark::Location;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);
        entity_impl!($name);

        impl $name {
            /// Its position in a slice that has an entry for each id.
            #[allow(dead_code, reason = "not every kind of id indexes a slice")]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids! {
    /// A parameter of a region.
    ParamId,
    /// A loop of the source.
    LoopId,
    /// An array or scalar.
    ArrayId,
    /// A statement.
    StmtId,
    /// A value within a statement.
    NodeId,
    /// A value in the IR, known to recovery and to the emitter.
    ValueId,
}
