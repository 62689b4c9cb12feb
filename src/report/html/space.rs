//! An iteration space. The two innermost loops are rows and columns, and each iteration of the loops
//! around them has a panel.

use itertools::Itertools;

use super::{Text, aside, figure, svg};
use crate::report::explain::Instance;

const MOST_ARROWS: usize = 400;
/// Panels wrap at this width.
const WIDTH: f64 = 520.0;
/// The distance between iterations.
const PITCH: f64 = 32.0;
/// The room left of a panel and above it, for labels.
const MARGIN: [f64; 2] = [26.0, 32.0];

pub struct Picture {
    /// Which part of the nest it is.
    pub scope: String,
    /// In the source's order.
    pub points: Vec<Point>,
    pub arrows: Vec<Arrow>,
    pub witness: Option<[usize; 2]>,
}

pub struct Point {
    pub instance: Instance,
    /// The name and counter of each loop around it.
    pub loops: Vec<(String, String)>,
    /// Its place in the new order, from 0.
    pub position: usize,
    pub tile: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Arrow {
    pub ends: [usize; 2],
    pub is_broken: bool,
}

/// Where a point is drawn, and how wide its share of the iteration is.
#[derive(Clone, Copy, Default)]
struct Spot {
    centre: [f64; 2],
    width: f64,
    radius: f64,
}

struct Layout {
    spots: Vec<Spot>,
    labels: String,
    size: [f64; 2],
}

impl Point {
    /// What it has in common with the rest of its panel.
    fn panel(&self) -> (&[(String, String)], &[i128]) {
        (&self.loops, &self.instance.iteration[..self.loops.len().saturating_sub(2)])
    }

    /// The counter that is this many loops out from the innermost.
    fn coordinate(&self, out: usize) -> Option<i128> {
        self.instance.iteration.iter().rev().nth(out).copied()
    }

    fn panel_title(&self) -> String {
        let (loops, outer) = self.panel();
        let fixed =
            loops.iter().zip(outer).map(|((_, counter), value)| format!("{counter}={value}"));
        let free = loops[outer.len()..].iter().rev().zip(["→", "↓"]).rev();
        fixed.chain(free.map(|((_, counter), way)| format!("{counter}{way}"))).join(" ")
    }
}

impl Picture {
    pub(super) fn render(&self, is_reordered: bool) -> String {
        let (layout, count) = (self.layout(), self.points.len());
        let mut figures = figure("Source order", &self.drawing(&layout, false));
        if is_reordered {
            figures += &figure("New order", &self.drawing(&layout, true));
        }
        let key = [
            (
                self.arrows.iter().any(|arrow| !arrow.is_broken),
                " Arrows lead from a write to its reads.",
            ),
            (self.arrows.len() > MOST_ARROWS, " Only the first are drawn."),
            (self.points.iter().any(|point| point.tile.is_some()), " Each colour is a tile."),
            (
                self.witness.is_some(),
                " Red arrows are broken dependences, and the witness is ringed.",
            ),
        ];
        let key = key.into_iter().filter(|entry| entry.0).map(|entry| entry.1).join("");
        format!(
            "<h3>Iteration space</h3>\n{}<div class=\"player\"><label>Instances run \
             <input type=\"range\" min=\"0\" max=\"{count}\" value=\"{}\"></label>\
             <div class=\"row\">{figures}</div></div>\n",
            aside(&format!("For {}.{key}", self.scope)),
            self.witness.map_or(count / 2, |[_, sink]| self.points[sink].position + 1),
        )
    }

    fn layout(&self) -> Layout {
        let mut layout = Layout {
            spots: vec![Spot::default(); self.points.len()],
            labels: String::new(),
            size: [0.0; 2],
        };
        let [mut left, mut top] = [0.0; 2];
        for panel in self.points.iter().map(Point::panel).unique() {
            let members = self
                .points
                .iter()
                .enumerate()
                .filter(|(_, point)| point.panel() == panel)
                .collect_vec();
            let [columns, rows] = [0, 1].map(|out| {
                members
                    .iter()
                    .map(|(_, point)| point.coordinate(out))
                    .sorted()
                    .dedup()
                    .collect_vec()
            });
            let statements =
                members.iter().map(|(_, value)| &value.instance.statement).unique().collect_vec();
            let (share, radius) =
                if statements.len() == 1 { (PITCH, 9.0) } else { (PITCH * 0.7, 8.0) };
            let (pitch, title) = (share * statements.len() as f64, members[0].1.panel_title());
            let width =
                MARGIN[0] + (pitch * columns.len() as f64).max(7.0 * title.chars().count() as f64);
            if left > 0.0 && left + width > WIDTH {
                [left, top] = [0.0, layout.size[1] + 8.0];
            }
            let [x, y] = [left + MARGIN[0], top + MARGIN[1]];
            let mut label = |x: f64, y: f64, anchor: &str, text: &str| {
                layout.labels += &format!(
                    "<text x=\"{x:.0}\" y=\"{y:.0}\" text-anchor=\"{anchor}\">{}</text>",
                    Text(text)
                );
            };
            label(x, top + 12.0, "start", &title);
            for (at, value) in columns.iter().flatten().enumerate() {
                label(x + pitch * (at as f64 + 0.5), y - 4.0, "middle", &value.to_string());
            }
            for (at, value) in rows.iter().flatten().enumerate() {
                label(x - 4.0, y + PITCH * (at as f64 + 0.5) + 4.0, "end", &value.to_string());
            }
            for (at, point) in members {
                let rank = |values: &[Option<i128>], out| {
                    values.partition_point(|value| *value < point.coordinate(out)) as f64
                };
                let slot = statements
                    .iter()
                    .position(|name| **name == point.instance.statement)
                    .unwrap_or(0) as f64;
                let centre = [
                    x + pitch * rank(&columns, 0) + share * (slot + 0.5),
                    y + PITCH * (rank(&rows, 1) + 0.5),
                ];
                layout.spots[at] = Spot { centre, width: share, radius };
            }
            left += width;
            layout.size =
                [layout.size[0].max(left), layout.size[1].max(y + PITCH * rows.len() as f64)];
        }
        layout
    }

    fn drawing(&self, layout: &Layout, is_new: bool) -> String {
        let (mut tiles, mut points) = (String::new(), String::new());
        for (at, (point, spot)) in self.points.iter().zip(&layout.spots).enumerate() {
            let Spot { centre: [x, y], width, radius } = *spot;
            if let Some(tile) = point.tile.filter(|_| is_new) {
                let (x, y, colour) = (x - width / 2.0, y - PITCH / 2.0, tile % 7);
                tiles += &format!(
                    "<rect class=\"t{colour}\" x=\"{x:.1}\" y=\"{y:.0}\" width=\"{width:.1}\" height=\"{PITCH}\"/>"
                );
            }
            let position = 1 + if is_new { point.position } else { at };
            let class = if self.witness.is_some_and(|ends| ends.contains(&at)) {
                " class=\"witness\""
            } else {
                ""
            };
            points += &format!(
                "<g data-at=\"{position}\"{class} transform=\"translate({x:.0} {y:.0})\"><title>{}</title>\
                 <circle r=\"{radius}\"/><text>{position}</text></g>",
                Text(&point.instance.to_string())
            );
        }
        let chosen =
            self.arrows.iter().sorted_by_key(|edge| !edge.is_broken).take(MOST_ARROWS).rev();
        let arrows = chosen
            .map(|edge| arrow(edge.ends.map(|at| layout.spots[at]), is_new && edge.is_broken))
            .join("");
        let content = [tiles, layout.labels.clone(), arrows, points].concat();
        svg("space", "Iteration space", layout.size, &content) + "<output></output>"
    }
}

/// From rim to rim. A long one bends, so that it does not hide behind the points on its way.
fn arrow([from, to]: [Spot; 2], is_broken: bool) -> String {
    let ([x, y], [dx, dy]) = (from.centre, [0, 1].map(|axis| to.centre[axis] - from.centre[axis]));
    let length = dx.hypot(dy).max(1.0);
    let along = |distance: f64, beside: f64| {
        format!(
            "{:.0} {:.0}",
            x + (dx * distance + dy * beside) / length,
            y + (dy * distance - dx * beside) / length
        )
    };
    let bend = if length > 1.5 * PITCH { PITCH * 0.7 } else { 0.0 };
    format!(
        "<path class=\"arrow{}\" d=\"M{}Q{} {}\"/>",
        if is_broken { " broken" } else { "" },
        along(from.radius, 0.0),
        along(length / 2.0, bend),
        along(length - to.radius - 1.0, 0.0)
    )
}
