//! Maps of the hits and misses in each array.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Text, aside, document, figure};
use crate::cache::{Tally, Verdict};

/// The most blocks along either side of a map.
const SIDE: u64 = 72;
/// The pixels along the longer side.
const PIXELS: u64 = 288;
/// A block's colour has this many strengths.
const SHADES: u64 = 4;

/// The arrays of one run.
pub struct Maps {
    pub title: String,
    pub remark: String,
    pub arrays: Vec<Map>,
}

/// An array in blocks of elements.
pub struct Map {
    name: String,
    /// Rows and columns of elements.
    shape: [u64; 2],
    /// The elements along a block's side.
    block: [u64; 2],
    blocks: BTreeMap<[u64; 2], Tally>,
}

impl Map {
    /// From the tallies by index, in rows of `columns` elements. It spans the elements up to the last
    /// row and column that were touched.
    pub fn new(name: String, columns: u64, elements: &[(u64, Tally)]) -> Map {
        let place = |index: u64| [index / columns.max(1), index % columns.max(1)];
        let shape = [0, 1].map(|axis| {
            elements.iter().map(|element| place(element.0)[axis] + 1).max().unwrap_or(1)
        });
        let (block, mut blocks) =
            (shape.map(|side| side.div_ceil(SIDE)), BTreeMap::<_, Tally>::new());
        for &(index, tally) in elements {
            *blocks.entry([0, 1].map(|axis| place(index)[axis] / block[axis])).or_default() +=
                tally;
        }
        Map { name, shape, block, blocks }
    }

    /// The commonest class of miss. In a block of several elements, its strength is the share of
    /// accesses that miss.
    fn colour(&self, tally: &Tally) -> (Verdict, u64) {
        let classes = [
            (tally.compulsory, Verdict::Compulsory),
            (tally.capacity, Verdict::Capacity),
            (tally.conflict, Verdict::Conflict),
        ];
        match classes.into_iter().max_by_key(|class| class.0) {
            Some((1.., class)) if self.block == [1, 1] => (class, SHADES),
            Some((1.., class)) => (class, (SHADES * tally.misses()).div_ceil(tally.accesses())),
            _ => (Verdict::Hit, SHADES),
        }
    }

    fn render(&self) -> String {
        let (mut paths, mut total) = (BTreeMap::<_, String>::new(), Tally::default());
        self.blocks.values().for_each(|&tally| total += tally);
        let coloured =
            self.blocks.iter().map(|(&place, tally)| (place, self.colour(tally))).collect_vec();
        for run in
            coloured.chunk_by(|(a, ours), (b, theirs)| [a[0], a[1] + 1] == *b && ours == theirs)
        {
            let (([row, column], (class, shade)), length) = (run[0], run.len());
            *paths.entry((class.to_string(), shade)).or_default() +=
                &format!("M{column} {row}h{length}v1h-{length}z");
        }
        let path = |((class, shade), outline): ((String, u64), String)| {
            format!(
                "<path class=\"{class}\" opacity=\"{}\" d=\"{outline}\"/>",
                shade as f64 / SHADES as f64
            )
        };
        let [rows, columns] = [0, 1].map(|axis| self.shape[axis].div_ceil(self.block[axis]));
        let scale = (PIXELS / rows.max(columns)).min(16);
        let drawing = format!(
            "<svg class=\"map\" role=\"img\" aria-label=\"Misses in {}\" width=\"{}\" viewBox=\"0 0 {columns} {rows}\">{}</svg>",
            Text(&self.name),
            columns * scale,
            paths.into_iter().map(path).join("")
        );
        let blocks = if self.block == [1, 1] {
            String::new()
        } else {
            format!(" in blocks of {}", self.block.iter().join("×"))
        };
        let classes = [
            (total.compulsory, "compulsory"),
            (total.capacity, "capacity"),
            (total.conflict, "conflict"),
        ];
        let classes = classes
            .into_iter()
            .filter(|class| class.0 > 0)
            .map(|(count, class)| format!("{count} {class}"))
            .join(", ");
        let caption = format!(
            "{}, {}{blocks}: {} misses",
            self.name,
            self.shape.iter().join("×"),
            total.misses()
        );
        figure(&caption, &(drawing + &aside(&classes)))
    }
}

pub(super) fn all(runs: &[Maps]) -> String {
    let classes = [Verdict::Hit, Verdict::Compulsory, Verdict::Capacity, Verdict::Conflict];
    let key = classes.map(|class| format!("<i class=\"{class}\"></i>{class}")).concat();
    let run = |pictures: &Maps| {
        let maps = pictures.arrays.iter().map(Map::render).join("");
        format!(
            "<h3>{}</h3>\n{}<div class=\"row\">{maps}</div>\n",
            Text(&pictures.title),
            aside(&pictures.remark)
        )
    };
    let key = (!runs.is_empty()).then(|| format!("<p class=\"aside key\">{key}</p>\n"));
    key.into_iter().chain(runs.iter().map(run)).collect()
}

/// A page of maps alone.
pub fn page(title: &str, runs: &[Maps]) -> String {
    document(title, &all(runs))
}
