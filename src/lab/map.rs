//! Pictures of where a transpose misses.

use super::harness::{A, B};
use crate::cache::{ArrayId, Profile, Tally};
use crate::trace::{Array, Score};

const KEY: &str = ". hit   o compulsory   + capacity   X conflict";

/// `A` and `B`, with a character for the worst that happened to each element.
pub fn miss_maps(score: &Score) -> String {
    let Some(profile) = &score.levels[0].profile else { return String::new() };
    let [a, b] = [A, B].map(|id| picture(profile, id, &score.run.arrays[id.0 as usize]));
    format!("\n{a}\n{b}\n{KEY}\n")
}

fn picture(profile: &Profile, id: ArrayId, array: &Array) -> String {
    let (elements, step) = (profile.elements(id), u64::from(array.element_bytes));
    let columns = array.shape.last().copied().unwrap_or(1);
    let mut text = format!("{}\n", array.name);
    for index in 0..array.bytes / step {
        text.push(elements.get(&(index * step)).map_or(' ', mark));
        text.extend((index % columns == columns - 1).then_some('\n'));
    }
    text
}

fn mark(tally: &Tally) -> char {
    match tally {
        Tally { conflict: 1.., .. } => 'X',
        Tally { capacity: 1.., .. } => '+',
        Tally { compulsory: 1.., .. } => 'o',
        _ => '.',
    }
}
