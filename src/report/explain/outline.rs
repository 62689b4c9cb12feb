//! A region's explanation in words and tables, which text and HTML then lay out.

use std::fmt::{self, Display};

use itertools::Itertools;

use super::*;

pub enum Block {
    Line(String),
    Table(Vec<String>, Vec<Vec<String>>),
    Code(String),
}

pub struct Section {
    pub title: String,
    pub blocks: Vec<Block>,
}

pub(super) fn table<const N: usize>(
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> Block {
    Block::Table(header.map(String::from).into(), rows.map(Vec::from).collect())
}

pub(super) fn tuple(items: impl IntoIterator<Item = impl Display>) -> String {
    format!("({})", items.into_iter().join(", "))
}

fn line_of(location: &Option<Location>) -> String {
    location.as_ref().map_or_else(String::new, |it| it.line.to_string())
}

fn place(location: &Option<Location>) -> String {
    location.as_ref().map_or_else(String::new, |it| format!(" at {}:{}", it.file, it.line))
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

impl Declined {
    pub fn sentence(&self) -> String {
        let line = self.obstacle.as_ref().map(|it| format!(" (line {})", it.line));
        let (name, reason) = (&self.name, &self.reason);
        format!(
            "{name}{} is declined{}: {reason}.",
            place(&self.location),
            line.unwrap_or_default()
        )
    }
}

impl Region {
    pub fn title(&self) -> String {
        let names =
            self.loops.iter().filter(|it| it.parent.is_none()).map(|it| &it.name).join(", ");
        names + &self.loops.first().map(|it| place(&it.location)).unwrap_or_default()
    }

    /// The analysis of the source, in the order in which one would work it out.
    pub fn analysis(&self) -> Vec<Section> {
        let mut sections = vec![
            ("Loops".into(), self.loop_table()),
            ("Statements".into(), self.statement_list()),
            ("Tested at run time".into(), self.assumption_table()),
        ];
        let working = self.working.iter();
        sections.extend(working.clone().flat_map(|working| working.tests(self)));
        sections.extend([
            ("Dependences".into(), self.dependence_table()),
            ("Dataflow".into(), self.dataflow_table()),
            ("Statement graph".into(), self.graph_list()),
        ]);
        sections.extend(working.clone().flat_map(|working| working.components()));
        for nest in &self.nests {
            let names = nest.loops.join(" ");
            sections.extend([
                (format!("Direction matrix of {names}"), self.matrix(nest)),
                (format!("Loop orders of {names}"), self.orders(nest)),
                (format!("Bands of {names}"), nest.bands.iter().flat_map(Band::blocks).collect()),
            ]);
        }
        sections.extend(
            working.flat_map(|working| working.matrices(self).into_iter().chain(working.bounds())),
        );
        let omitted = self.omitted.iter().map(|it| Block::Line(format!("{it}: too large.")));
        sections.push(("Left out".into(), omitted.collect()));
        filled(sections)
    }

    /// What is done about it.
    pub fn outcome(&self) -> Vec<Section> {
        filled(vec![
            ("Decision".into(), self.decision.blocks()),
            ("New loops".into(), self.decision.code.iter().cloned().map(Block::Code).collect()),
            (
                "Verification".into(),
                self.verification.iter().flat_map(Verification::blocks).collect(),
            ),
        ])
    }

    pub(super) fn dimension<'a>(&'a self, name: &'a str) -> &'a str {
        self.loops.iter().find(|it| it.name == name).map_or(name, |it| &it.dimension)
    }

    fn loop_table(&self) -> Vec<Block> {
        let row = |it: &Loop| {
            let counter = it.counter.as_ref().map(|counter| format!(", with {counter}"));
            let down = if it.descends { ", downwards" } else { "" };
            let counter = format!("{}{}{down}", it.dimension, counter.unwrap_or_default());
            ["  ".repeat(it.depth) + &it.name, counter, line_of(&it.location), it.verdict()]
        };
        vec![table(["loop", "counter", "line", "runs"], self.loops.iter().map(row))]
    }

    fn statement_list(&self) -> Vec<Block> {
        let describe = |it: &Statement| {
            let accesses = |write| {
                let chosen = it.accesses.iter().filter(|it| it.write == write);
                chosen
                    .map(|it| format!("{}{}", it.text, if it.certain { "" } else { " (maybe)" }))
                    .join(", ")
            };
            let counters = tuple(it.loops.iter().map(|name| self.dimension(name)));
            let details = [
                ("line", line_of(&it.location)),
                ("domain", it.domain.clone()),
                ("writes", accesses(true)),
                ("reads", accesses(false)),
            ];
            let details = details.into_iter().filter(|(_, text)| !text.is_empty());
            let details = details.map(|(label, text)| format!("  {label:8}{text}\n")).join("");
            format!("{}{counters}: {}\n{details}", it.name, it.text)
        };
        let text = self.statements.iter().map(describe).join("");
        (!text.is_empty()).then_some(Block::Code(text)).into_iter().collect()
    }

    fn assumption_table(&self) -> Vec<Block> {
        let rows = self.assumptions.iter().map(|it| [it.claim.clone(), it.test.clone()]);
        vec![table(["assumption", "test"], rows)]
    }

    fn dependence_table(&self) -> Vec<Block> {
        if self.dependences.is_empty() && !self.omitted.contains(&"dependences") {
            return vec![Block::Line("None.".into())];
        }
        let row = |it: &Dependence| {
            [
                it.name.clone(),
                match (it.reduction, it.shared) {
                    (true, _) => format!("{}, reduction", it.kind),
                    (_, true) => format!("{}, unless expanded", it.kind),
                    _ => it.kind.to_owned(),
                },
                it.source.to_string(),
                it.sink.to_string(),
                it.distance_text(),
                tuple(&it.direction),
                it.carrier.clone().unwrap_or("no loop".into()),
            ]
        };
        let header = ["", "kind", "source", "sink", "distance", "direction", "carried by"];
        vec![table(header, self.dependences.iter().map(row))]
    }

    fn dataflow_table(&self) -> Vec<Block> {
        let rows = self.dataflow.iter().flat_map(|read| {
            read.origins.iter().enumerate().map(move |(at, it)| {
                let writer = match (&it.writer, &it.instance) {
                    (None, _) => "before the loops".into(),
                    (Some(name), Some(instance)) => format!("{name}{}", tuple(instance)),
                    (Some(name), None) => format!("some earlier {name}"),
                };
                [
                    if at == 0 { read.read.to_string() } else { String::new() },
                    if read.exact { writer } else { format!("maybe {writer}") },
                    it.when.clone().unwrap_or("always".into()),
                ]
            })
        });
        vec![table(["read", "last write", "when"], rows)]
    }

    /// A loop that has the same edges as the one before it shows only its components.
    fn graph_list(&self) -> Vec<Block> {
        let alike = self.graphs.chunk_by(|a, b| a.edges == b.edges);
        alike
            .flat_map(|graphs| {
                let edge = |it: &Edge| {
                    [format!("{} -> {}", it.source, it.sink), it.dependences.join(", ")]
                };
                let lines = graphs.iter().map(|it| Block::Line(it.sentence()));
                lines.chain([table(["edge", "from"], graphs[0].edges.iter().map(edge))])
            })
            .collect()
    }

    fn matrix(&self, nest: &Nest) -> Vec<Block> {
        let header = nest.loops.iter().map(|name| self.dimension(name)).chain(["from"]);
        let row = |it: &Row| {
            let entries = it.direction.iter().map(|it| it.unwrap_or(".").to_owned());
            entries.chain([it.dependences.join(", ")]).collect()
        };
        vec![Block::Table(
            header.map(String::from).collect(),
            nest.matrix.iter().map(row).collect(),
        )]
    }

    fn orders(&self, nest: &Nest) -> Vec<Block> {
        let row = |it: &Order| {
            let vector = |row: &Vec<Option<&str>>| {
                format!("({})", row.iter().map(|it| it.unwrap_or(".")).join(","))
            };
            let verdict = match &it.witness {
                Some(Witness { source, sink, element, .. }) => {
                    format!("illegal: {sink} would precede {source}, on {element}")
                }
                None if it.expand.is_empty() => "legal".into(),
                None => format!("legal after expanding {}", it.expand.join(", ")),
            };
            [
                it.loops.iter().map(|name| self.dimension(name)).join(" "),
                it.vectors.iter().map(vector).join(" "),
                it.cycles.map_or_else(String::new, amount),
                verdict,
            ]
        };
        vec![table(["order", "vectors", "cycles", "verdict"], nest.orders.iter().map(row))]
    }
}

/// The sections that have anything to say.
fn filled(sections: Vec<(String, Vec<Block>)>) -> Vec<Section> {
    let section = |(title, mut blocks): (String, Vec<Block>)| {
        blocks.retain(|it| !matches!(it, Block::Table(_, rows) if rows.is_empty()));
        (!blocks.is_empty()).then_some(Section { title, blocks })
    };
    sections.into_iter().filter_map(section).collect()
}

/// A number to three digits, as in `4.25M`.
pub fn amount(number: u64) -> String {
    let units = [(1e15, "P"), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    let Some((unit, letter)) = units.into_iter().find(|it| number as f64 >= it.0) else {
        return number.to_string();
    };
    let value = number as f64 / unit;
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$}{letter}")
}

impl Loop {
    pub fn verdict(&self) -> String {
        let carried = self.carries.join(", ");
        match self.parallelism {
            Parallelism::Parallel => "parallel".into(),
            Parallelism::Reduction => format!("in any order: carries only reductions, {carried}"),
            Parallelism::Sequential => format!("sequential: carries {carried}"),
            Parallelism::Unknown => "unknown".into(),
        }
    }
}

impl Dependence {
    /// With a sign for each distance that varies.
    pub fn distance_text(&self) -> String {
        tuple(self.distance.iter().zip(&self.direction).map(|pair| match pair {
            (Some(distance), _) => distance.to_string(),
            (None, &"<") => "+".into(),
            (None, &">") => "-".into(),
            (None, _) => "*".into(),
        }))
    }
}

impl Graph {
    pub fn sentence(&self) -> String {
        let component = |it: &Component| {
            let runs = if it.parallel { "parallel" } else { "sequential" };
            format!("{{{}}} {runs}", it.statements.join(", "))
        };
        format!(
            "Components in {}: {}.",
            self.name,
            self.components.iter().map(component).join(", then ")
        )
    }
}

impl Band {
    fn blocks(&self) -> Vec<Block> {
        let parts = self.permutable.iter().map(|it| format!("{{{}}}", it.join(", "))).join(", ");
        let whole = self.loops.join(", ");
        let skew = match &self.skew {
            None => Some(format!("No skew makes {{{whole}}} one band.")),
            Some(steps) if steps.is_empty() => None,
            Some(steps) => Some(format!("Least skew that makes one band: {}.", steps.join("; "))),
        };
        let wavefront = self.wavefront.as_ref().map(|Wavefront { time, steps }| {
            format!("Wavefront: iterations with equal {time} are independent; {steps} steps.")
        });
        let lines = [Some(format!("Fully permutable: {parts}.")), skew, wavefront];
        lines.into_iter().flatten().map(Block::Line).collect()
    }
}

impl Decision {
    pub fn sentence(&self) -> String {
        format!("{}: {}.", self.verdict.word(), self.reason)
    }

    fn blocks(&self) -> Vec<Block> {
        let cycles = |it: Change<u64>| format!("{} -> {}", amount(it.before), amount(it.after));
        let note = |it: &Note| {
            let detail =
                it.witness.as_ref().map_or_else(|| it.steps.join("; "), |it| it.text.clone());
            let cycles = it.cycles.map(cycles).unwrap_or_default();
            [it.mechanism.clone(), it.name.clone(), it.outcome.into(), cycles, detail]
        };
        let lines = [
            self.cycles.map(|it| format!("Estimated cycles: {}.", cycles(it))),
            self.operations
                .map(|it| format!("Operations in the code: {} -> {}.", it.before, it.after)),
            (!self.steps.is_empty()).then(|| format!("Steps: {}", self.steps.join("; "))),
        ];
        let mut blocks = vec![Block::Line(self.sentence())];
        blocks.extend(lines.into_iter().flatten().map(Block::Line));
        blocks.extend(
            self.remedies.iter().map(|it| Block::Line(format!("It would be legal with {it}."))),
        );
        blocks.push(table(
            ["considered", "loop", "outcome", "cycles", ""],
            self.notes.iter().map(note),
        ));
        blocks
    }
}

impl Verdict {
    pub fn word(self) -> &'static str {
        match self {
            Verdict::Kept => "Kept",
            Verdict::Transformed => "Transformed",
            Verdict::Illegal => "Illegal",
            Verdict::Failed => "Given up",
        }
    }
}

/// Which instance of a region was enumerated.
pub fn scope(sizes: &[Size], corner: Option<i128>) -> String {
    let sizes = sizes.iter().map(|it| format!("{} = {}", it.name, it.value));
    let corner = corner.map(|it| format!("at most {it} values of each counter"));
    let parts = sizes.chain(corner).join(", ");
    if parts.is_empty() { "the whole nest".into() } else { parts }
}

impl Verification {
    fn blocks(&self) -> Vec<Block> {
        let how = match self.order {
            Ordering::Loops => "running the new loops",
            Ordering::Schedule => "sorting by the schedule",
        };
        let (instances, edges) =
            (count(self.instances, "instance"), count(self.edges, "dependence edge"));
        let mut lines = vec![
            format!("For {}, by {how}.", scope(&self.sizes, self.corner)),
            match self.miscounted {
                0 => format!("{instances}: each runs exactly once."),
                wrong => format!("{instances}: {wrong} do not run exactly once."),
            },
            match self.broken_edges {
                0 => format!("{edges}: all are kept."),
                broken => format!("{edges}: {broken} broken."),
            },
        ];
        lines.extend(self.violation.as_ref().map(|Violation { element, source, sink }| {
            format!(
                "{} and {} share {element}. Their positions are {} and {} in the source, and {} and {} in the schedule.",
                source.instance, sink.instance, source.position.before, sink.position.before,
                source.position.after, sink.position.after
            )
        }));
        lines.push(match (count(self.written, "element"), self.differing) {
            (written, 0) => format!("{written} written: all end the same."),
            (written, differing) => format!("{written} written: {differing} can end differently."),
        });
        let mut blocks = lines.into_iter().map(Block::Line).collect_vec();
        let element = |it: &Element| {
            let value = |it: Option<i64>| it.map_or("?".into(), |it| it.to_string());
            let mark = if it.differs { "differs" } else { "" };
            [it.name.clone(), value(it.value.before), value(it.value.after), mark.into()]
        };
        let shown = self.elements.iter().filter(|_| self.differing > 0);
        blocks.push(table(["from zeros", "source", "schedule", ""], shown.map(element)));
        let tile = |it: &Tile| {
            [
                tuple(&it.index),
                it.instances.iter().map(|(name, count)| format!("{count} of {name}")).join(", "),
            ]
        };
        blocks.push(table(["tile", "instances"], self.tiles.iter().map(tile)));
        let more = self.tile_count - self.tiles.len();
        blocks
            .extend((more > 0).then(|| Block::Line(format!("And {}.", count(more, "more tile")))));
        blocks
    }
}

impl Display for End {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.statement, self.access)
    }
}

impl Display for Instance {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.statement, tuple(&self.iteration))
    }
}
