//! `lxform csim`.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Done, Run, Scratch, lxform};

/// With 16 sets of one 16-byte line, 0x30, 0x130 and 0x230 share a set.
const TRACE: &str = " L 30,4\nI  0400d7d4,8\n M 0000004A,8\n S 3c,8\n L 130,1\n M 30,2\n L 230,4\n";
const SMALL: [&str; 6] = ["-s", "4", "-E", "1", "-b", "4"];
const SUMMARY: &str = "hits:3 misses:5 evictions:3\n";

fn csim(flags: &[&str], trace: &str) -> Done {
    Scratch::new().lxform().args(["csim", "-t", "-"]).args(flags).attempt_on(trace)
}

fn loads(lines: &[u64]) -> String {
    lines.iter().map(|line| format!(" L {:x},1\n", line * 16)).collect()
}

#[test]
fn verbose_output_is_the_reference_simulators() {
    let records = "L 30,4 miss \nM 4a,8 miss hit \nS 3c,8 hit \nL 130,1 miss eviction \n\
                   M 30,2 miss eviction hit \nL 230,4 miss eviction \n";
    assert_eq!(csim(&["-vs4", "-E1", "-b4"], TRACE).text(), records.to_owned() + SUMMARY);
}

#[test]
fn a_link_named_csim_leaves_the_results_for_graders() {
    let scratch = Scratch::new();
    std::os::unix::fs::symlink(lxform().get_program(), scratch.path("csim")).unwrap();
    scratch.write("t", TRACE);
    let mut link = Command::new(scratch.path("csim"));
    assert_eq!(link.current_dir(scratch.dir()).args(SMALL).args(["-t", "t"]).run().text(), SUMMARY);
    assert_eq!(scratch.read(".csim_results"), "3 5 3\n");
}

#[test]
fn a_malformed_record_is_an_error_and_writes_no_results() {
    let scratch = Scratch::new();
    scratch.write("t", " L 10,1\n\n L 1g,1\n");
    let done = scratch.lxform().args(["csim", "-t", "t"]).args(SMALL).attempt();
    assert_eq!((done.status, done.text()), (Some(1), String::new()));
    assert!(done.stderr.starts_with("error: t: line 3: the address"), "{}", done.stderr);
    assert!(!scratch.path(".csim_results").exists());
}

#[test]
fn bad_usage_and_impossible_caches_are_refused() {
    for (flags, status, message) in [
        (&["-s4", "-E1"][..], 2, "-b <B>"),
        (&["-sx", "-E1", "-b4"], 2, "invalid value 'x'"),
        (&["-s50", "-E99999", "-b4"], 1, "more than 67108864 lines"),
        (&["-s4", "-E0", "-b4"], 1, "at least one line"),
        (&["--cache", "1000:8:64"], 2, "not a whole number of sets"),
        (&["-s4", "-E1", "-b4", "-t", "absent"], 1, "absent: No such file or directory"),
    ] {
        let done = csim(flags, TRACE);
        assert_eq!(done.status, Some(status), "{flags:?}");
        assert!(
            done.stderr.starts_with("error:") && done.stderr.contains(message),
            "{}",
            done.stderr
        );
    }
}

#[test]
fn one_set_may_have_a_million_lines() {
    assert_eq!(csim(&["-s0", "-E1000000", "-b4"], TRACE).text(), "hits:4 misses:4 evictions:0\n");
}

#[test]
fn each_policy_gives_the_textbook_count() {
    // Belady's sequence, on which FIFO does worse with four frames than with three.
    let trace = loads(&[1, 2, 3, 4, 1, 2, 5, 1, 2, 3, 4, 5]);
    for (policy, three, four) in [("lru", 10, 8), ("fifo", 9, 10), ("optimal", 7, 6)] {
        for (ways, misses) in [("-E3", three), ("-E4", four)] {
            let text = csim(&["-v", "-s0", ways, "-b4", "--policy", policy], &trace).text();
            assert!(text.contains(&format!("misses:{misses} ")), "{policy} {ways}: {text}");
            assert_eq!(text.matches("miss ").count(), misses);
        }
    }
}

#[test]
fn with_levels_an_access_touches_every_line_that_it_covers() {
    let text = csim(&["--cache", "256:1:16,4K:4:32"], TRACE).text();
    assert_eq!(text, "L1 hits:5 misses:6 evictions:3\nL2 hits:2 misses:4 evictions:0\n");
}

#[test]
fn misses_are_broken_down_by_named_ranges() {
    // In two sets: 0 and 2 fight over one; after 1 and 3, two lines of any kind would have lost 0.
    let trace = loads(&[0, 2, 0, 2, 1, 3, 0]);
    let flags = ["-s1", "-E1", "-b4", "--by=all", "--array", "low=0,32", "--format=json"];
    let report: Value = serde_json::from_slice(&csim(&flags, &trace).stdout).unwrap();
    let level = &report["levels"][0];
    assert_eq!(level["classes"], json!({"hits": 0, "compulsory": 4, "capacity": 1, "conflict": 2}));
    assert_eq!(
        [&level["arrays"][0]["name"], &level["arrays"][0]["misses"]],
        [&json!("low"), &json!(4)]
    );
    assert_eq!([&level["sets"][0]["name"], &level["sets"][0]["misses"]], [&json!("0"), &json!(5)]);
    assert_eq!(level["evicted"][0], json!({"by": "(other)", "of": "low", "count": 3}));
}
