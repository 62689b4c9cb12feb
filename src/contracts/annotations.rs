//! `__attribute__((annotate("lxform: …")))` on functions.

use std::collections::HashMap;

use crate::llvm::{Function, Module};
use crate::model::Location;

/// What a function's source asks of lxform.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Annotation {
    Off,
    Auto,
    /// The text of a schedule, and where it stands.
    Steps(String, Location),
}

/// The annotation of each function that has any. Of several, `off` prevails, and steps add up.
pub fn annotations(module: &Module) -> HashMap<Function, Annotation> {
    use Annotation::*;
    let mut found = HashMap::new();
    for (function, text, location) in module.annotations() {
        let Some(next) = parse(&text, location) else { continue };
        let merged = match (found.remove(&function), next) {
            (Some(Off), _) | (_, Off) => Off,
            // A declaration and a definition may say the same.
            (Some(Steps(first, at)), Steps(second, _)) if first != second => {
                Steps(format!("{first}; {second}"), at)
            }
            (Some(steps @ Steps(..)), _) => steps,
            (_, next) => next,
        };
        found.insert(function, merged);
    }
    found
}

fn parse(text: &str, location: Location) -> Option<Annotation> {
    let (tool, request) = text.split_once(':')?;
    tool.trim().eq_ignore_ascii_case("lxform").then(|| match request.trim() {
        word if word.eq_ignore_ascii_case("off") => Annotation::Off,
        word if word.eq_ignore_ascii_case("auto") => Annotation::Auto,
        steps => Annotation::Steps(steps.into(), location),
    })
}
