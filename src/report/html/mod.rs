//! Self-contained pages. All of a user's text goes through [`Text`], and none goes into the script.

mod build;
mod chart;
mod graph;
mod maps;
mod page;
pub mod playground;
mod source;
mod space;

use std::fmt::{self, Display};

pub use build::page as build_page;
pub use chart::Chart;
pub use maps::{Map, Maps, page as maps_page};
pub use page::{Misses, Page};
pub use source::Files;
pub use space::{Arrow, Picture, Point};

/// Prints as text, whatever markup it holds.
struct Text<'a>(&'a str);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.chars().try_for_each(|letter| match letter {
            '&' => f.write_str("&amp;"),
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            '"' => f.write_str("&quot;"),
            _ => write!(f, "{letter}"),
        })
    }
}

fn document(title: &str, body: &str) -> String {
    format!(
        include_str!("document.html"),
        title = Text(title),
        style = include_str!("page.css"),
        script = concat!(
            include_str!("page.js"),
            include_str!("nest.js"),
            include_str!("playground.js")
        ),
        body = body,
    )
}

/// A drawing of this size in pixels, which shrinks to fit, with a `label` for screen readers.
fn svg(class: &str, label: &str, [width, height]: [f64; 2], content: &str) -> String {
    format!(
        "<svg class=\"{class}\" role=\"img\" aria-label=\"{}\" width=\"{width:.0}\" \
         viewBox=\"0 0 {width:.0} {height:.0}\">{content}</svg>",
        Text(label)
    )
}

fn figure(caption: &str, content: &str) -> String {
    format!("<figure><figcaption>{}</figcaption>{content}</figure>\n", Text(caption))
}

fn aside(text: &str) -> String {
    format!("<p class=\"aside\">{}</p>\n", Text(text))
}
