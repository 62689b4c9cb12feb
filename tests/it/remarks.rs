//! Remarks, as opt prints them and as LLVM's tools read them.

use std::process::Command;

use crate::support::{Run, Scratch, llvm_tool};

/// One nest to interchange, at line 3, and one whose interchange is illegal, at line 7.
pub const TWO_NESTS: &str = "double a[256][256];
void good(void) {
  for (int j = 0; j < 256; j++)
    for (int i = 0; i < 256; i++) a[i][j] += 1;
}
void dep(void) {
  for (int j = 1; j < 256; j++)
    for (int i = 0; i < 255; i++) a[i][j] += a[i + 1][j - 1];
}
";
pub const PASSED: &str = "remark: a.c:4:5: Loop interchanged with enclosing loop.";
const MISSED: &str = "remark: a.c:8:5: Cannot interchange loops due to dependences.";

fn remarks(scratch: &Scratch, flags: &[&str]) -> String {
    scratch.write("a.c", TWO_NESTS);
    scratch.lxform().args(["a.c", "--interchange"]).args(flags).run().stderr
}

#[test]
fn each_option_prints_its_own_kind_for_matching_passes() {
    let scratch = Scratch::new();
    assert_eq!(remarks(&scratch, &[]), "");
    assert_eq!(remarks(&scratch, &["-pass-remarks=licm"]), "");
    assert_eq!(remarks(&scratch, &["-pass-remarks=interch"]), format!("{PASSED}\n"));
    assert_eq!(remarks(&scratch, &["--pass-remarks-missed", "^loop-i"]), format!("{MISSED}\n"));
    let analysis = remarks(&scratch, &["-pass-remarks-analysis=."]);
    assert!(analysis.contains("remark: a.c:8:5: ") && !analysis.contains(MISSED), "{analysis}");
    assert!(
        remarks(&scratch, &["-pass-remarks=.", "--", "-g0"]).starts_with("remark: <unknown>:0:0: ")
    );
}

#[test]
fn llvm_reads_both_formats_alike() {
    let scratch = Scratch::new();
    remarks(&scratch, &["-pass-remarks-output=r.yaml"]);
    remarks(&scratch, &["-pass-remarks-output=r.bin", "-pass-remarks-format=bitstream"]);
    let yaml = scratch.read("r.yaml");
    assert!(yaml.contains(
        "--- !Passed
Pass:            loop-interchange
Name:            Interchanged
DebugLoc:        { File: a.c, Line: 4, Column: 5 }
Function:        good
Args:
  - String:          Loop interchanged with enclosing loop.
...
"
    ));
    let convert = |how, file| llvm_tool("llvm-remarkutil").arg(how).arg(scratch.path(file)).run();
    assert_eq!(convert("bitstream2yaml", "r.bin").text(), yaml);
    assert!(convert("yaml2bitstream", "r.yaml").stdout.starts_with(b"RMRK"));
}

#[test]
fn the_filter_applies_to_the_file_only() {
    let scratch = Scratch::new();
    let flags = ["-pass-remarks=.", "-pass-remarks-output=r.yaml", "-pass-remarks-filter=licm"];
    assert!(remarks(&scratch, &flags).contains(PASSED));
    assert_eq!(scratch.read("r.yaml"), "");
}

#[test]
fn opt_viewer_renders_the_file_whatever_the_source_is_called() {
    let scratch = Scratch::new();
    scratch.write("it's: {a}, b.c", TWO_NESTS);
    scratch.lxform().args(["it's: {a}, b.c", "--interchange", "-pass-remarks-output=r.yaml"]).run();
    let prefix = llvm_tool("llvm-config").arg("--prefix").run().text();
    let viewer = format!("{}/share/opt-viewer/opt-viewer.py", prefix.trim());
    let mut python = Command::new("/usr/bin/python3");
    python.current_dir(scratch.dir()).args(["-B", &viewer, "--jobs=1", "r.yaml"]).run();
    let page = scratch.read("html/it's: {a}, b.c.html");
    assert!(page.contains("Loop interchanged with enclosing loop."));
    assert!(page.contains("Cannot interchange loops due to dependences."));
}

#[test]
fn hotness_comes_from_a_real_profile() {
    let scratch = Scratch::new();
    scratch.write("a.c", format!("{TWO_NESTS}int main(void) {{ good(); }}"));
    let run =
        |mut command: Command, args: &[&str]| command.current_dir(scratch.dir()).args(args).run();
    run(llvm_tool("clang"), &["-fprofile-instr-generate=raw", "a.c"]);
    run(Command::new(scratch.path("a.out")), &[]);
    run(llvm_tool("llvm-profdata"), &["merge", "raw", "-o", "profile"]);

    let all = ["a.c", "--interchange", "-pass-remarks=.", "-pass-remarks-missed=loop-interchange"];
    let hot = ["-pass-remarks-with-hotness", "-pass-remarks-hotness-threshold=1000"];
    let profile = ["--", "-fprofile-instr-use=profile"];
    let printed = run(scratch.lxform(), &[&all[..], &hot, &profile].concat()).stderr;
    let count = printed.strip_prefix(&format!("{PASSED} (hotness: ")).expect(&printed);
    // LLVM estimates counts from branch weights, each of which it has raised by one.
    let count: u32 = count.strip_suffix(")\n").expect(&printed).parse().unwrap();
    assert!((256 * 256 / 4..256 * 256 * 2).contains(&count), "{count}");
}

#[test]
fn the_reason_for_a_call_depends_on_whether_its_body_is_here() {
    let advice = |callee: &str| {
        let scratch = Scratch::new();
        let nest = "for (int j = 0; j < 9; j++) for (int i = 0; i < 9; i++) put(&a[i][j]);";
        scratch.write("a.c", format!("int a[9][9]; {callee} void f(void) {{ {nest} }}"));
        scratch.lxform().args(["a.c", "--interchange", "-pass-remarks-missed=."]).run().stderr
    };
    assert!(advice("void put(int *);").contains("not defined here"));
    let defined = advice("__attribute__((noinline)) void put(int *p) { *p = 1; }");
    assert!(defined.contains("`put` is marked noinline"));
}
