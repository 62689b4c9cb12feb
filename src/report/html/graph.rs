//! The dependence graph: statements in a row, with forward edges above it and backward ones below.

use itertools::Itertools;

use super::{Text, aside, svg};
use crate::report::explain::Region;

const MOST_STATEMENTS: usize = 16;
const PITCH: f64 = 120.0;
const RADIUS: f64 = 16.0;

pub fn render(region: &Region) -> String {
    // The components of the outermost loops, and then the statements that are in none.
    let is_outermost = |name: &String| {
        region.loops.iter().any(|source| source.name == *name && source.parent.is_none())
    };
    let graphs = region.graphs.iter().filter(|graph| is_outermost(&graph.name));
    let groups = graphs
        .flat_map(|graph| &graph.components)
        .map(|component| &component.statements)
        .collect_vec();
    let group_of = |name: &String| {
        groups
            .iter()
            .find(|group| group.contains(name))
            .map_or(vec![name.clone()], |group| group.to_vec())
    };
    let groups =
        region.statements.iter().map(|statement| group_of(&statement.name)).unique().collect_vec();
    let names = groups.iter().flatten().collect_vec();
    if region.dependences.is_empty() || names.len() > MOST_STATEMENTS {
        return String::new();
    }
    let place = |name: &String| names.iter().position(|known| *known == name).unwrap_or(0);
    let x = |at: usize| PITCH * (at as f64 + 0.5);
    let edges = region.dependences.iter().into_group_map_by(|dependence| {
        (place(&dependence.source.statement), place(&dependence.sink.statement))
    });
    let rise = |from: usize, to: usize| 22.0 * from.abs_diff(to) as f64 + 2.0;
    let room = |above: bool| {
        let each = edges.keys().filter(|(from, to)| (from < to) == above);
        each.map(|&(from, to)| if from == to { 30.0 } else { rise(from, to) }).fold(0.0, f64::max)
            + RADIUS
            + 20.0
    };
    let (y, mut content) = (room(true), String::new());
    for group in &groups {
        let (left, width) = (x(place(&group[0])) - 30.0, PITCH * (group.len() - 1) as f64 + 60.0);
        content += &format!(
            "<rect x=\"{left}\" y=\"{}\" width=\"{width}\" height=\"48\" rx=\"10\"/>",
            y - 24.0
        );
    }
    for (&(from, to), dependences) in edges.iter().sorted_by_key(|edge| edge.0) {
        let (start, end, side) = (x(from), x(to), if from < to { -1.0 } else { 1.0 });
        let (rim, middle) = (y + side * (RADIUS - 3.0), (start + end) / 2.0);
        let (path, peak) = if from == to {
            (format!("M{} {rim}c-18 36 34 36 16 2", start - 8.0), rim + 28.0)
        } else {
            let height = side * rise(from, to);
            (
                format!(
                    "M{} {rim}Q{middle} {} {} {rim}",
                    start - side * 10.0,
                    rim + 2.0 * height,
                    end + side * 10.0
                ),
                rim + height,
            )
        };
        let label = match &dependences[..] {
            [first, _, _, ..] => format!("{} +{}", first.name, dependences.len() - 1),
            few => few.iter().map(|dependence| &dependence.name).join(" "),
        };
        let all = dependences
            .iter()
            .map(|dependence| format!("{} {}", dependence.name, dependence.kind))
            .join(", ");
        content += &format!(
            "<g><title>{all}</title><path class=\"arrow\" d=\"{path}\"/><text x=\"{middle}\" y=\"{}\">{label}</text></g>",
            peak + side * 8.0
        );
    }
    for (at, name) in names.iter().enumerate() {
        content += &format!(
            "<g transform=\"translate({} {y})\"><circle r=\"{RADIUS}\"/><text class=\"name\">{}</text></g>",
            x(at),
            Text(name)
        );
    }
    let drawing =
        svg("graph", "Dependence graph", [PITCH * names.len() as f64, y + room(false)], &content);
    format!(
        "<h3>Dependence graph</h3>\n{}{drawing}\n",
        aside("Each box is a component of an outermost loop.")
    )
}
