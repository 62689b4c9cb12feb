//! The scripts that measure speed, on inputs so small that only the form of their reports matters.

use std::process::Command;

use crate::support::{Run, Scratch, lxform, repo};

/// It claims its seconds, so the speed-ups are known.
const PROGRAM: &str = r#"#include <stdio.h>
double a[200][200];
__attribute__((noinline)) void kernel(void) {
  for (int j = 0; j < 200; j++) for (int i = 0; i < 200; i++) a[i][j] += i;
}
int main(void) { kernel(); printf("%g\n", a[7][9]); fputs("0.5\n", stderr); }
"#;

fn script(name: &str, scratch: &Scratch) -> Command {
    let mut script = Command::new(repo("scripts").join(name));
    script.current_dir(scratch.dir()).env("LXFORM", lxform().get_program());
    script
}

/// The cells of the table's row for `columns.c`.
fn bench(scratch: &Scratch, options: &[&str]) -> Vec<String> {
    scratch.write("columns.c", PROGRAM);
    let table = script("bench", scratch).args(options).arg("columns.c").run().text();
    let row = table.lines().find(|line| line.contains("columns")).expect(&table);
    row.split('|').map(|cell| cell.trim().trim_matches('*').to_owned()).collect()
}

#[test]
fn bench_tabulates_and_draws_each_build() {
    let scratch = Scratch::new();
    let row = bench(&scratch, &["--rounds", "1", "--parallel", "--svg", "chart.svg"]);
    assert_eq!(row[3..7], ["1.00"; 4], "{row:?}");
    assert!(scratch.read("chart.svg").contains(">columns<"));
}

#[test]
fn bench_times_every_candidate_for_its_regret() {
    let row = bench(&Scratch::new(), &["--regret"]);
    assert!(row[2].parse::<u32>().is_ok_and(|candidates| candidates > 0), "{row:?}");
}

#[cfg(target_arch = "x86_64")]
#[test]
fn hunt_runs_the_nests_that_change() {
    let report = script("hunt.py", &Scratch::new()).args(["--nests=4", "--sizes=1"]).run().text();
    assert!(
        regex::Regex::new("lxform changed [1-4] of 4 nests").unwrap().is_match(&report),
        "{report}"
    );
}
