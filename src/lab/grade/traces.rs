//! The traces on which a class's simulators run.

use std::fs;
use std::io;
use std::path::Path;

/// A trace as the handout has it, however it was saved. Students' parsers rely on that form.
pub fn tidied(path: &Path) -> io::Result<String> {
    let text = fs::read_to_string(path)?;
    let lines = text.trim_start_matches('\u{feff}').lines().filter(|line| !line.trim().is_empty());
    Ok(lines.flat_map(|line| [line, "\n"]).collect())
}

/// A trace to stand in for the handout's of this name. Each has loads, stores and modifies, which
/// hit, miss and evict. The longer ones also have instructions, and addresses of more than 32 bits.
pub fn made_up(name: &str) -> String {
    let (records, is_program) = match name {
        "long.trace" => (60_000, true),
        "trans.trace" => (400, true),
        _ => (16 + name.len() as u64, false),
    };
    let mut state = records;
    let mut below = |limit: u64| {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) % limit
    };
    let mut text = String::new();
    for at in 0..records {
        let kind = ["L", "L", "S", "M"][below(4) as usize];
        let (address, size) = match below(4) {
            _ if !is_program => (0x100 * below(4) + 0x10 * below(2) + 2 * below(2), 1),
            0 => (0x7_ff00_0380 + 4 * below(12), 4),
            1 => (0x1_0060_0a00 + 4 * (at % 512), 4),
            2 => (0x60_0a00 + 4 * (at % 512), 4),
            _ => (0x60_0a00 + 32 * below(48), 4),
        };
        if is_program && below(2) == 0 {
            text += &format!("I  {:08x},{}\n", 0x40_0500 + 3 * (at % 97), 1 + below(5));
        }
        text +=
            &format!(" {kind} {address:0width$x},{size}\n", width = if is_program { 8 } else { 1 });
    }
    text
}
