//! Names for what lxform adds to a region.

/// `name`, or the first of `name_2`, `name_3`, … that is free.
pub fn unique(name: String, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|count| format!("{name}_{count}"));
    [name.clone()].into_iter().chain(numbered).find(|name| !is_taken(name)).unwrap_or(name)
}
