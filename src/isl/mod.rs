//! Wrappers around isl, the integer set library.
//!
//! Sets and maps have unnamed tuples, and go in and out as the model's [`Aff`] and [`Cond`].
//! Once the [`budget`] is spent isl returns null, which flows through later operations until a
//! question is asked, and is then reported as an [`Error`].
//!
//! [`Aff`]: crate::model::Aff
//! [`Cond`]: crate::model::Cond
#![allow(unsafe_code)]

#[macro_use]
mod context;
#[macro_use]
mod object;
mod ast;
mod budget;
mod cache;
mod error;
mod named;
mod read;
mod scheduler;
mod set;
mod write;

pub use ast::{Ast, AstInput, generate};
pub use budget::{budget, with_budget};
pub use error::{Error, Fault, Result};
pub use named::{NamedError, parse_named};
pub use scheduler::{Algorithm, Edge, schedule};
pub use set::{Map, Set};
