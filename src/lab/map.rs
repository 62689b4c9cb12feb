//! Pictures of where a transpose misses.

use super::harness::{A, B};
use crate::cache::Tally;
use crate::trace::Score;

const KEY: &str = ". hit   o compulsory   + capacity   X conflict\n";

/// `A` and `B`, with a character for the worst that happened to each element.
pub fn miss_maps(score: &Score) -> String {
    let mut text = String::new();
    for id in [A, B] {
        let array = &score.run.arrays[id.0 as usize];
        let (Some(profile), &[rows, columns]) = (&score.levels[0].profile, &array.shape[..]) else {
            continue;
        };
        let elements = profile.elements(id);
        text += &format!("\n{}\n", array.name);
        for row in 0..rows {
            let offsets =
                (0..columns).map(|at| (row * columns + at) * u64::from(array.element_bytes));
            text.extend(offsets.map(|offset| elements.get(&offset).map_or(' ', mark)));
            text.push('\n');
        }
    }
    text + "\n" + KEY
}

fn mark(tally: &Tally) -> char {
    match tally {
        Tally { conflict: 1.., .. } => 'X',
        Tally { capacity: 1.., .. } => '+',
        Tally { compulsory: 1.., .. } => 'o',
        _ => '.',
    }
}
