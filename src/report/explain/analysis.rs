//! The analysis of a region's source, in words and tables.

use std::fmt::{self, Display};

use itertools::Itertools;

use super::outline::{Block, Section, amount, filled, line_of, place, table, tuple};
use super::*;

impl Region {
    pub fn title(&self) -> String {
        let outermost = self.loops.iter().filter(|source| source.parent.is_none());
        let names = outermost.map(|source| &source.name).join(", ");
        names + &self.loops.first().map(|source| place(&source.location)).unwrap_or_default()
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
        let omitted = self.omitted.iter().map(|part| Block::Line(format!("{part}: too large.")));
        sections.push(("Left out".into(), omitted.collect()));
        filled(sections)
    }

    pub(super) fn dimension<'a>(&'a self, name: &'a str) -> &'a str {
        self.loops
            .iter()
            .find(|source| source.name == name)
            .map_or(name, |source| &source.dimension)
    }

    fn loop_table(&self) -> Vec<Block> {
        let row = |source: &Loop| {
            let counter = source.counter.as_ref().map(|counter| format!(", with {counter}"));
            let down = if source.descends { ", downwards" } else { "" };
            let counter = format!("{}{}{down}", source.dimension, counter.unwrap_or_default());
            [
                "  ".repeat(source.depth) + &source.name,
                counter,
                line_of(&source.location),
                source.verdict(),
            ]
        };
        vec![table(["loop", "counter", "line", "runs"], self.loops.iter().map(row))]
    }

    fn statement_list(&self) -> Vec<Block> {
        let describe = |statement: &Statement| {
            let accesses = |write| {
                let chosen = statement.accesses.iter().filter(|access| access.write == write);
                chosen
                    .map(|access| {
                        format!("{}{}", access.text, if access.certain { "" } else { " (maybe)" })
                    })
                    .join(", ")
            };
            let counters = tuple(statement.loops.iter().map(|name| self.dimension(name)));
            let details = [
                ("line", line_of(&statement.location)),
                ("domain", statement.domain.clone()),
                ("writes", accesses(true)),
                ("reads", accesses(false)),
            ];
            let details = details.into_iter().filter(|(_, text)| !text.is_empty());
            let details = details.map(|(label, text)| format!("  {label:8}{text}\n")).join("");
            format!("{}{counters}: {}\n{details}", statement.name, statement.text)
        };
        let text = self.statements.iter().map(describe).join("");
        (!text.is_empty()).then_some(Block::Code(text)).into_iter().collect()
    }

    fn assumption_table(&self) -> Vec<Block> {
        let rows = self
            .assumptions
            .iter()
            .map(|assumption| [assumption.claim.clone(), assumption.test.clone()]);
        vec![table(["assumption", "test"], rows)]
    }

    fn dependence_table(&self) -> Vec<Block> {
        if self.dependences.is_empty() && !self.omitted.contains(&"dependences") {
            return vec![Block::Line("None.".into())];
        }
        let row = |dependence: &Dependence| {
            [
                dependence.name.clone(),
                match (dependence.reduction, dependence.shared) {
                    (true, _) => format!("{}, reduction", dependence.kind),
                    (_, true) => format!("{}, unless expanded", dependence.kind),
                    _ => dependence.kind.to_owned(),
                },
                dependence.source.to_string(),
                dependence.sink.to_string(),
                dependence.distance_text(),
                tuple(&dependence.direction),
                dependence.carrier.clone().unwrap_or("no loop".into()),
            ]
        };
        let header = ["", "kind", "source", "sink", "distance", "direction", "carried by"];
        vec![table(header, self.dependences.iter().map(row))]
    }

    fn dataflow_table(&self) -> Vec<Block> {
        let rows = self.dataflow.iter().flat_map(|read| {
            read.origins.iter().enumerate().map(move |(at, origin)| {
                let writer = match (&origin.writer, &origin.instance) {
                    (None, _) => "before the loops".into(),
                    (Some(name), Some(instance)) => format!("{name}{}", tuple(instance)),
                    (Some(name), None) => format!("some earlier {name}"),
                };
                [
                    if at == 0 { read.read.to_string() } else { String::new() },
                    if read.exact { writer } else { format!("maybe {writer}") },
                    origin.when.clone().unwrap_or("always".into()),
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
                let edge = |edge: &Edge| {
                    [format!("{} -> {}", edge.source, edge.sink), edge.dependences.join(", ")]
                };
                let lines = graphs.iter().map(|graph| Block::Line(graph.sentence()));
                lines.chain([table(["edge", "from"], graphs[0].edges.iter().map(edge))])
            })
            .collect()
    }

    fn matrix(&self, nest: &Nest) -> Vec<Block> {
        let header = nest.loops.iter().map(|name| self.dimension(name)).chain(["from"]);
        let row = |row: &Row| {
            let entries = row.direction.iter().map(|entry| entry.unwrap_or(".").to_owned());
            entries.chain([row.dependences.join(", ")]).collect()
        };
        vec![Block::Table(
            header.map(String::from).collect(),
            nest.matrix.iter().map(row).collect(),
        )]
    }

    fn orders(&self, nest: &Nest) -> Vec<Block> {
        let row = |order: &Order| {
            let vector = |row: &Vec<Option<&str>>| {
                format!("({})", row.iter().map(|entry| entry.unwrap_or(".")).join(","))
            };
            let verdict = match &order.witness {
                Some(Witness { source, sink, element, .. }) => {
                    format!("illegal: {sink} would precede {source}, on {element}")
                }
                None if order.expand.is_empty() => "legal".into(),
                None => format!("legal after expanding {}", order.expand.join(", ")),
            };
            [
                order.loops.iter().map(|name| self.dimension(name)).join(" "),
                order.vectors.iter().map(vector).join(" "),
                order.cycles.map_or_else(String::new, amount),
                verdict,
            ]
        };
        vec![table(["order", "vectors", "cycles", "verdict"], nest.orders.iter().map(row))]
    }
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
        let component = |component: &Component| {
            let runs = if component.parallel { "parallel" } else { "sequential" };
            format!("{{{}}} {runs}", component.statements.join(", "))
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
        let parts =
            self.permutable.iter().map(|part| format!("{{{}}}", part.join(", "))).join(", ");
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
