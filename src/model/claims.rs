//! What a run-time test is meant to show, in a few words.

use super::{Assumption, Extent, Premise, Region};

impl Region {
    pub fn claim(&self, assumption: &Assumption) -> String {
        let name = |extent: &Extent| match extent {
            Extent::Cells { array, .. } => self.arrays[*array].name.clone(),
            Extent::Bytes { name, .. } | Extent::Indexed { name, .. } => name.clone(),
            Extent::Errno => "errno".into(),
        };
        match assumption {
            Assumption::Holds(premise, _) | Assumption::Bounded { premise, .. } => {
                self.premise(premise)
            }
            Assumption::Disjoint(a, b) => format!("{} and {} do not overlap", name(a), name(b)),
            Assumption::SameLength(table) => format!("the rows of {table} have one length"),
            Assumption::Passes(passes) => {
                format!("the test of {} seldom fails", passes.statement.name)
            }
            Assumption::RowsApart { .. } => "no row that is written overlaps another".into(),
        }
    }

    pub fn premise(&self, premise: &Premise) -> String {
        match premise {
            Premise::NoWrap => "integers do not wrap".into(),
            Premise::Counted => "the loops count to their bounds".into(),
            Premise::NoFailure => "no check fails".into(),
            Premise::ShortIfSkipped => "loops that data may skip are short".into(),
            Premise::NearPeriod => "indices wrap round at most once".into(),
            Premise::UnitStride => "the stride of a padded window is 1".into(),
            Premise::UsualLength => {
                "each part of an array has the length that was asked for".into()
            }
            Premise::Specialized => "a size is the one that the loops are specialised for".into(),
            Premise::Limit => "a loop is within its limit".into(),
            Premise::WrittenFirst(id) => {
                format!("each iteration writes what it reads of {}", self.arrays[*id].name)
            }
            Premise::NotNegative(id) => {
                format!("nothing is stored before the start of {}", self.arrays[*id].name)
            }
            Premise::HasInterior => "the rows are wider than their borders".into(),
            Premise::Runs => "no loop is empty".into(),
            Premise::TileSize => "the tile size is positive".into(),
            Premise::WithinRows(id) => {
                format!("subscripts stay within the rows of {}", self.arrays[*id].name)
            }
        }
    }
}
