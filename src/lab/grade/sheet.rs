//! A class's marks as CSV.

use itertools::Itertools;

use super::Marks;
use super::handin::{Handin, file_name};
use crate::lab::GRADED;

/// The most characters in one reason, and the most reasons in one cell.
const LONGEST: usize = 400;
const MOST_REASONS: usize = 20;

pub fn sheet(rows: &[(Handin, Marks)]) -> csv::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    // Quoted, a semicolon parts no cells where spreadsheets take it for the separator.
    let mut out =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(&mut bytes);
    let sized = |what| GRADED.map(|graded| format!("{what}_{}", graded.shape));
    let [before, after] = [["student", "total", "csim"], ["reasons", "warnings", "files"]]
        .map(|names| names.map(String::from));
    out.write_record([before, sized("points"), sized("misses"), after].concat())?;
    for (handin, marks) in rows {
        let points = |tenths: u32| format!("{}.{}", tenths / 10, tenths % 10);
        let misses =
            |size: (u32, Option<u64>)| size.1.map(|count| count.to_string()).unwrap_or_default();
        let files = handin.paths.iter().map(|path| file_name(path)).collect_vec();
        let cells = [
            [text(&handin.student), points(marks.tenths()), marks.simulator.to_string()],
            marks.transposes.map(|size| points(size.0)),
            marks.transposes.map(misses),
            [&marks.losses, &marks.warnings, &files].map(|parts| text(&list(parts))),
        ];
        out.write_record(cells.concat())?;
    }
    out.flush()?;
    drop(out);
    Ok(bytes)
}

fn list(parts: &[String]) -> String {
    let shown =
        parts.iter().take(MOST_REASONS).map(|part| part.chars().take(LONGEST).collect::<String>());
    let more = parts.len().checked_sub(MOST_REASONS).filter(|&count| count > 0);
    shown.chain(more.map(|count| format!("and {count} more"))).join("; ")
}

/// One line that a spreadsheet leaves as it is. An apostrophe goes before what it would take for a
/// formula, or for a number or date that it would write differently.
fn text(raw: &str) -> String {
    let line = raw.replace(char::is_control, " ");
    let is_formula = line.trim_start().starts_with(['=', '+', '-', '@']);
    let is_numeric = line.contains(|letter: char| letter.is_ascii_digit())
        && line.chars().all(|letter| letter.is_ascii_digit() || ".,eE:/-+% ".contains(letter))
        && !line.starts_with(['e', 'E']);
    let survives =
        line.len() < 12 && line.parse::<u64>().is_ok_and(|number| number.to_string() == line);
    if is_formula || is_numeric && !survives { format!("'{line}") } else { line }
}

#[cfg(test)]
mod tests {
    use super::text;

    #[test]
    fn what_a_spreadsheet_would_change_gets_an_apostrophe() {
        for changed in ["=1+1", "+a", "-a", "@SUM(A1)", " =x", "007", "1e5", "3-4", "123456789012"]
        {
            assert_eq!(text(changed), format!("'{changed}"));
        }
        for kept in ["ada", "s007", "20241234", "e5", "32x32: 1184 misses", ""] {
            assert_eq!(text(kept), kept);
        }
        assert_eq!(text("\t=a\r\nb"), "' =a  b");
    }
}
