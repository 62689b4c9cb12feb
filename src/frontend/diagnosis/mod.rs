//! What remarks and advice need in order to explain a refusal in the source's terms.

pub mod blame;
pub mod pointers;
pub mod wording;
