//! The report on a whole build, as one page.

use super::{Text, aside, document};
use crate::report::build::{Outcome, Report, percent};

pub fn page(report: &Report) -> String {
    let mut body = aside(&report.summary());
    for nest in &report.nests {
        let class = match nest.outcome {
            Outcome::Transformed => "good",
            Outcome::Declined => "bad",
            Outcome::Kept => "",
        };
        let bar = nest.share.map(|share| format!(" <meter value=\"{share:.4}\"></meter>"));
        body += &format!(
            "<h3>{}{} {} in {}</h3>\n",
            Text(&nest.cost()),
            bar.unwrap_or_default(),
            Text(&nest.place()),
            Text(&nest.function),
        );
        for (at, finding) in nest.findings().iter().enumerate() {
            let class = if at == 0 { format!(" class=\"verdict {class}\"") } else { String::new() };
            body += &format!("<p{class}>{}</p>\n", Text(finding));
        }
    }
    let elsewhere =
        report.elsewhere.iter().map(|other| [percent(other.share), other.function.clone()]);
    body += &table("Outside these nests", elsewhere);
    body += &table(
        "Skipped",
        report.skipped.iter().map(|source| [source.file.clone(), source.reason.clone()]),
    );
    document("lxform report", &body)
}

fn table(title: &str, rows: impl Iterator<Item = [String; 2]>) -> String {
    let row = |[left, right]: [String; 2]| {
        format!("<tr><td>{}</td><td>{}</td></tr>\n", Text(&left), Text(&right))
    };
    let rows: String = rows.map(row).collect();
    if rows.is_empty() { rows } else { format!("<h2>{title}</h2>\n<table>\n{rows}</table>\n") }
}
