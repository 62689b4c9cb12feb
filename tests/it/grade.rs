//! `lxform grade`.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::process::Command;

use crate::support::{Run, Scratch, repo};

type Sheet = BTreeMap<String, HashMap<String, String>>;

fn example(name: &str) -> String {
    fs::read_to_string(repo("c-tests/cachelab").join(name)).unwrap()
}

fn sheet(scratch: &Scratch, flags: &[&str]) -> Sheet {
    let csv = scratch.lxform().args(["grade", "class"]).args(flags).run().stdout;
    let rows = csv::Reader::from_reader(&csv[..]).into_deserialize().map(Result::unwrap);
    rows.map(|row: HashMap<String, String>| (row["student"].clone(), row)).collect()
}

/// The example simulator, which first does something else.
fn csim_that(action: &str) -> String {
    let headers =
        "#include <fcntl.h>\n#include <signal.h>\n#include <string.h>\n#include <unistd.h>\n";
    headers.to_owned()
        + &example("csim.c").replace("FILE *trace = 0;", &format!("{action} FILE *trace = 0;"))
}

#[test]
fn each_way_of_handing_in_earns_the_same() {
    let (scratch, csim, trans) = (Scratch::new(), example("csim.c"), example("trans.c"));
    scratch.write("class/ada/lab/CSIM.C", format!("\u{feff}{}", csim.replace('\n', "\r\n")));
    scratch.write("class/ada/lab/trans.c", &trans);
    scratch.write("class/ada/lab/old/trans.c", "");
    scratch.write("class/=bo, \"b\"_csim.c", csim.replace("\"r\"", "\"r+\""));
    scratch.write("class/=bo, \"b\"_trans.c", &trans);
    scratch.write("csim.c", &csim);
    scratch.write("trans.c", &trans);
    let pack = ["czf", "class/cy-handin.tar.gz", "csim.c", "trans.c"];
    Command::new("tar").args(pack).current_dir(scratch.dir()).run();

    let sheet = sheet(&scratch, &[]);
    assert_eq!(Vec::from_iter(sheet.keys()), ["'=bo, \"b\"", "ada", "cy"]);
    for row in sheet.values() {
        let cells = ["total", "csim", "points_32x32", "misses_64x64", "reasons", "warnings"];
        let reason = "64x64: 4612 misses, where 1300 earn full points";
        assert_eq!(cells.map(|name| &row[name]), ["45.0", "27", "8.0", "4612", reason, ""]);
    }
}

#[test]
fn a_bad_submission_costs_only_its_own_row() {
    let scratch = Scratch::new();
    let victim = scratch.write("class/zoe-csim.c", example("csim.c"));
    let meddle = format!(
        r#"close(open("{0}", O_WRONLY | O_TRUNC)); unlink("{0}"); fclose(fopen("traces/yi.trace", "w"));
        if (fork() >= 0 || kill(getppid(), 0) == 0) return 1;"#,
        victim.display()
    );
    let simulators = [
        ("crash", csim_that("*(volatile int *)0 = 0;"), "0", "crashes on a bad address"),
        ("eat", csim_that("for (;;) memset(malloc(1 << 24), 1, 1);"), "0", "256 MiB"),
        (
            "fifo",
            example("csim.c").replace("line->used = ++now;", ""),
            "",
            "hits/misses/evictions, not",
        ),
        ("flood", csim_that(r#"for (;;) puts("more");"#), "0", "does not end in 1 s"),
        ("meddle", csim_that(&meddle), "27", "there is no trans.c"),
        ("typo", "int main( {".into(), "0", "does not compile: csim.c:1: expected"),
        ("zoe", example("csim.c"), "27", "there is no trans.c"),
    ];
    for (name, source, ..) in &simulators {
        scratch.write(&format!("class/{name}-csim.c"), source);
    }
    let remove = format!(r#"void registerFunctions() {{ remove("{}"); }}"#, victim.display());
    scratch.write("class/remove.c", remove);
    scratch.write("class/torn.tar", [7; 700]);
    scratch.write("class/word.docx", "");

    let sheet = sheet(&scratch, &["--timeout=1", "-j1"]);
    let others =
        [("remove", "calls remove"), ("torn", "cannot read torn.tar"), ("word.docx", "no folder")];
    let others = others.map(|(name, reason)| (name, String::new(), "0", reason));
    for (name, _, points, reason) in simulators.iter().chain(&others) {
        let row = &sheet[*name];
        assert!(
            row["reasons"].contains(reason) && (points.is_empty() || row["csim"] == *points),
            "{row:?}"
        );
    }
    assert_eq!(fs::read_to_string(victim).unwrap(), example("csim.c"));
}

#[test]
fn a_warning_costs_points_only_when_asked_and_the_classs_traces_are_used() {
    let scratch = Scratch::new();
    scratch.write(
        "class/ada/csim.c",
        "#include \"cachelab.h\"\nint main() { int unused; printSummary(2, 1, 9); }",
    );
    for name in ["yi", "yi2", "dave", "trans", "long"] {
        scratch.write(&format!("class/traces/{name}.trace"), " L 10,1\r\n M 10,1\r\n");
    }
    let (lenient, strict) = (&sheet(&scratch, &[])["ada"], &sheet(&scratch, &["--strict"])["ada"]);
    assert!(
        lenient["csim"] == "18" && lenient["warnings"].contains("unused variable"),
        "{lenient:?}"
    );
    assert!(strict["csim"] == "0" && strict["reasons"].contains("unused variable"), "{strict:?}");
}

#[test]
fn a_class_that_cannot_be_graded_is_an_error() {
    let scratch = Scratch::new();
    scratch.write("empty/.keep", "");
    scratch.write("class/ada.c", "");
    for (flags, message) in [
        (&["absent"][..], "cannot read absent"),
        (&["empty"], "holds no submissions"),
        (&["class", "--traces=empty"], "cannot read empty/yi2.trace"),
    ] {
        let done = scratch.lxform().arg("grade").args(flags).args(["-o", "marks.csv"]).attempt();
        assert!(done.status == Some(1) && done.stderr.contains(message), "{}", done.stderr);
        assert!(!scratch.path("marks.csv").exists());
    }
}
