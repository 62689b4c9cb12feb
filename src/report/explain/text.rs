//! An explanation as plain text.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;

use super::Explanation;
use super::outline::{Block, Section};
use crate::cache::table;

impl Display for Explanation {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let mut paragraphs = Vec::new();
        for function in &self.functions {
            for region in &function.regions {
                paragraphs.push(format!("== {}: {} ==\n", function.name, region.title()));
                let sections = region.analysis().into_iter().chain(region.outcome());
                paragraphs.extend(sections.map(|section| section.to_string()));
            }
            let declined = function.declined.iter().map(|nest| nest.sentence() + "\n").join("");
            if !declined.is_empty() {
                paragraphs.push(format!("== {}: declined ==\n\n{declined}", function.name));
            }
        }
        if paragraphs.is_empty() {
            paragraphs.push("No selected function has a loop.\n".into());
        }
        if !self.schedule.is_empty() {
            paragraphs.push(format!("== To replay ==\n\n{}\n", self.replay()));
        }
        f.write_str(&paragraphs.join("\n"))
    }
}

impl Explanation {
    /// The schedule as an option, quoted for a shell.
    pub fn replay(&self) -> String {
        format!("--schedule '{}'", self.schedule.replace('\'', r"'\''"))
    }
}

impl Display for Section {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "{}", self.title)?;
        for block in &self.blocks {
            let text = match block {
                Block::Line(text) | Block::Code(text) => text.clone(),
                Block::Table(header, rows) => {
                    let header = header.iter().map(String::as_str).collect_vec();
                    table(&header, header.len(), rows.clone())
                }
            };
            text.lines().try_for_each(|line| writeln!(f, "  {line}"))?;
        }
        Ok(())
    }
}
