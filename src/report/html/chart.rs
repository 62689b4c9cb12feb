//! Misses against the size of tiles.

use itertools::Itertools;

use super::{aside, svg};
use crate::report::explain::outline::amount;

const SIZE: [f64; 2] = [560.0, 230.0];
const LEFT: f64 = 10.0;
const RIGHT: f64 = 440.0;
const TOP: f64 = 22.0;
const BOTTOM: f64 = 190.0;

pub struct Chart {
    /// The side of a tile, and the misses with it.
    pub tiled: Vec<(i64, u64)>,
    /// Other versions, to compare with.
    pub levels: Vec<(&'static str, u64)>,
}

impl Chart {
    pub(super) fn render(&self) -> String {
        let most = self
            .tiled
            .iter()
            .map(|point| point.1)
            .chain(self.levels.iter().map(|level| level.1))
            .fold(1, u64::max);
        let y = |misses: u64| BOTTOM - (BOTTOM - TOP) * misses as f64 / most as f64;
        let x = |at: usize| LEFT + (RIGHT - LEFT) * (at as f64 + 0.5) / self.tiled.len() as f64;
        let rule = |class: &str, y: f64| {
            format!(
                "<line class=\"{class}\" x1=\"{LEFT}\" x2=\"{RIGHT}\" y1=\"{y:.0}\" y2=\"{y:.0}\"/>"
            )
        };
        let text = |class: &str, x: f64, y: f64, text: &str| {
            format!("<text class=\"{class}\" x=\"{x:.0}\" y=\"{y:.0}\">{text}</text>")
        };

        let mut content = rule("axis", BOTTOM)
            + &text("middle", (LEFT + RIGHT) / 2.0, BOTTOM + 34.0, "tile size");
        let mut free = 0.0;
        for &(name, misses) in self.levels.iter().sorted_by_key(|level| std::cmp::Reverse(level.1))
        {
            let line = (y(misses) + 4.0).max(free);
            content += &(rule("level", y(misses))
                + &text("", RIGHT + 6.0, line, &format!("{name} {}", amount(misses))));
            free = line + 13.0;
        }
        let points = self
            .tiled
            .iter()
            .enumerate()
            .map(|(at, point)| format!("{:.0},{:.0}", x(at), y(point.1)))
            .join(" ");
        content += &format!("<polyline points=\"{points}\"/>");
        for (at, &(size, misses)) in self.tiled.iter().enumerate() {
            let (x, y) = (x(at), y(misses));
            content += &format!(
                "<circle cx=\"{x:.0}\" cy=\"{y:.0}\" r=\"4\"><title>{size}: {misses} misses</title></circle>"
            );
            content += &(text("middle value", x, y - 9.0, &amount(misses))
                + &text("middle", x, BOTTOM + 16.0, &size.to_string()));
        }
        let method = aside("First-level misses after --tile=N --force, on a scale from zero.");
        format!(
            "<h3>Misses against tile size</h3>\n{method}{}\n",
            svg("chart", "Misses against tile size", SIZE, &content)
        )
    }
}
