//! Stage 6: undoes SSA form, and cuts the needed instructions into statements.

pub mod calls;
pub mod cells;
pub mod demand;
pub mod results;
pub mod strides;
pub mod variables;
pub mod writer;
