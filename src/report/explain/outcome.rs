//! What is done about a region or a declined loop, in words and tables.

use super::outline::{Block, Section, amount, filled, place, table};
use super::*;

impl Declined {
    pub fn sentence(&self) -> String {
        let line = self.obstacle.as_ref().map(|location| format!(" (line {})", location.line));
        let (name, reason) = (&self.name, &self.reason);
        format!(
            "{name}{} is declined{}: {reason}.",
            place(&self.location),
            line.unwrap_or_default()
        )
    }
}

impl Region {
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
}

impl Decision {
    pub fn sentence(&self) -> String {
        format!("{}: {}.", self.verdict.word(), self.reason)
    }

    fn blocks(&self) -> Vec<Block> {
        let cycles =
            |cycles: Change<u64>| format!("{} -> {}", amount(cycles.before), amount(cycles.after));
        let note = |note: &Note| {
            let detail = note
                .witness
                .as_ref()
                .map_or_else(|| note.steps.join("; "), |witness| witness.text.clone());
            let cycles = note.cycles.map(cycles).unwrap_or_default();
            [note.mechanism.clone(), note.name.clone(), note.outcome.into(), cycles, detail]
        };
        let lines = [
            self.cycles.map(|change| format!("Estimated cycles: {}.", cycles(change))),
            self.operations.map(|change| {
                format!("Operations in the code: {} -> {}.", change.before, change.after)
            }),
            (!self.steps.is_empty()).then(|| format!("Steps: {}", self.steps.join("; "))),
        ];
        let mut blocks = vec![Block::Line(self.sentence())];
        blocks.extend(lines.into_iter().flatten().map(Block::Line));
        blocks.extend(
            self.remedies
                .iter()
                .map(|remedy| Block::Line(format!("It would be legal with {remedy}."))),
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
