//! Weakens flang's type tags in inlined code.
//!
//! flang gives each dummy argument a type of its own, which says that it overlaps nothing else. That
//! holds during one call. In the next the arguments may have moved on, or have traded places.

use std::collections::HashSet;

use crate::llvm::{Function, Metadata, Module};

/// The type tags of a function's accesses.
pub fn all(function: Function) -> HashSet<Metadata> {
    function.instructions().into_iter().filter_map(|access| access.metadata("tbaa")).collect()
}

/// Makes plain data of the dummy arguments whose tags are not the function's `own`.
pub fn forget_arguments(module: &Module, function: Function, own: &HashSet<Metadata>) {
    for access in function.instructions() {
        let Some(tag) = access.metadata("tbaa").filter(|tag| !own.contains(tag)) else { continue };
        if let [ty, _, offset, ..] = tag.operands()[..]
            && let Some(data) = above_arguments(ty)
        {
            access.set_metadata("tbaa", Some(module.md_node(&[data, data, offset])));
        }
    }
}

/// The type of all data, if `ty` is a dummy argument's.
fn above_arguments(ty: Metadata) -> Option<Metadata> {
    let is_argument = |ty: &Metadata| {
        let name = ty.operands().first().and_then(|name| name.as_text());
        name.is_some_and(|name| name.starts_with("dummy arg data"))
    };
    let parent = |ty: &Metadata| ty.operands().get(1).copied();
    std::iter::successors(Some(ty), parent).take_while(is_argument).last().as_ref().and_then(parent)
}
