//! Modules and all that is in them: reading, building and editing IR.

pub mod attributes;
pub mod builder;
pub mod declarations;
pub mod function;
pub mod instruction;
pub mod linkage;
pub mod metadata;
pub mod module;
pub mod threads;
pub mod types;
pub mod value;
pub mod way_back;
