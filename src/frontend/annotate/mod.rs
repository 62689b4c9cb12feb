//! What is added to a finished region, for the cost model and for schedules.

pub mod profile;
pub mod sizes;
pub mod spared;
