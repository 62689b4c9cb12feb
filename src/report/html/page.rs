//! The page of `explain --format html`.

use itertools::Itertools;

use super::playground::Playground;
use super::{Chart, Files, Maps, Picture, Text, aside, document, graph, maps, source};
use crate::report::explain::outline::{Block, Section};
use crate::report::explain::{Explanation, Function, Region, Verdict};

/// The most rows of a table, and lines of code, that are shown.
const MOST_ROWS: usize = 200;

pub struct Page<'a> {
    pub title: String,
    pub explanation: &'a Explanation,
    pub files: Files,
    /// For the first regions, in order.
    pub pictures: Vec<Option<Picture>>,
    pub playgrounds: Vec<Vec<Playground>>,
    pub misses: Option<Misses>,
}

/// What running the input showed.
#[derive(Default)]
pub struct Misses {
    pub runs: Vec<Maps>,
    pub chart: Option<Chart>,
    /// Where each array was.
    pub addresses: Vec<(String, u64)>,
    /// Why the counts may not be the ones that were wanted.
    pub doubts: Vec<String>,
    /// Why some of it is missing.
    pub problem: Option<String>,
}

impl Page<'_> {
    pub fn render(&self) -> String {
        let (mut body, mut pictures) = (String::new(), self.pictures.iter());
        let (mut playgrounds, mut is_first) = (self.playgrounds.iter(), true);
        for function in &self.explanation.functions {
            for region in &function.regions {
                let nests = playgrounds.next().into_iter().flatten();
                let nests = nests.map(|nest| nest.render(std::mem::take(&mut is_first))).join("");
                body += &self.region(
                    function,
                    region,
                    pictures.next().and_then(Option::as_ref),
                    &nests,
                );
            }
            if !function.declined.is_empty() {
                body += &format!("<h2>{}: declined</h2>\n", Text(&function.name));
            }
            for declined in &function.declined {
                body += &source::declined(&self.files, declined);
                body += &format!("<p class=\"verdict\">{}</p>\n", Text(&declined.sentence()));
            }
        }
        if body.is_empty() {
            body += &aside("No selected function has a loop.");
        }
        if let Some(Misses { runs, chart, doubts, problem, .. }) = &self.misses {
            body += "<h2>Cache misses</h2>\n";
            body.extend(doubts.iter().map(|doubt| aside(&format!("Warning: {doubt}."))));
            body += &maps::all(runs);
            body.extend(chart.iter().map(Chart::render));
            body.extend(problem.as_deref().map(aside));
        }
        if !self.explanation.schedule.is_empty() {
            let option = self.explanation.replay();
            body += &format!("<h2>To replay</h2>\n<pre class=\"replay\">{}</pre>\n", Text(&option));
        }
        document(&self.title, &body)
    }

    fn region(
        &self,
        function: &Function,
        region: &Region,
        picture: Option<&Picture>,
        playgrounds: &str,
    ) -> String {
        let tone = match region.decision.verdict {
            Verdict::Transformed => " good",
            Verdict::Illegal => " bad",
            Verdict::Kept | Verdict::Failed => "",
        };
        let mut html = format!("<h2>{}: {}</h2>\n", Text(&function.name), Text(&region.title()));
        html += &source::region(&self.files, region);
        html += &format!("<p class=\"verdict{tone}\">{}</p>\n", Text(&region.decision.sentence()));
        html.extend(picture.map(|picture| picture.render(!region.decision.steps.is_empty())));
        html += playgrounds;
        html.extend(region.analysis().iter().map(section));
        html += &graph::render(region);
        html.extend(region.outcome().iter().map(section));
        html
    }
}

fn section(section: &Section) -> String {
    let rest = |count: usize| match count.saturating_sub(MOST_ROWS) {
        0 => String::new(),
        more => aside(&format!("And {more} more lines, which the text and JSON formats have.")),
    };
    let block = |block: &Block| match block {
        Block::Line(text) => format!("<p>{}</p>\n", Text(text)),
        Block::Code(code) => {
            format!(
                "<pre>{}</pre>\n{}",
                Text(&code.lines().take(MOST_ROWS).join("\n")),
                rest(code.lines().count())
            )
        }
        Block::Table(header, rows) => {
            let row = |tag: &str, cells: &[String]| {
                format!(
                    "<tr>{}</tr>\n",
                    cells.iter().map(|cell| format!("<{tag}>{}</{tag}>", Text(cell))).join("")
                )
            };
            let shown = rows.iter().take(MOST_ROWS).map(|cells| row("td", cells)).join("");
            format!(
                "<div class=\"scroll\"><table>{}{shown}</table></div>\n{}",
                row("th", header),
                rest(rows.len())
            )
        }
    };
    format!("<h3>{}</h3>\n{}", Text(&section.title), section.blocks.iter().map(block).join(""))
}
