//! `--emit c`: the text compiles without a warning, and the program prints what the original does.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use itertools::Itertools;

use crate::support::{RAW, Run, Scratch, ir_of, llvm_tool, repo};

/// The C for a file, in which no function may stay as it was for want of a way to write it.
fn emitted(scratch: &Scratch, source: &Path, options: &[&str]) -> String {
    let mut lxform = scratch.lxform();
    lxform.arg(source).args(options).args(["--emit", "c", "--", "-I"]).arg(repo("c-tests/nests"));
    let done = lxform.run();
    assert!(!done.stderr.contains("stays as it is"), "{}: {}", source.display(), done.stderr);
    done.text()
}

fn output(scratch: &Scratch, mut compiler: Command, sources: &[&Path], flags: &[&str]) -> String {
    let program = scratch.path("program");
    compiler
        .args(flags)
        .arg("-I")
        .arg(repo("c-tests/nests"))
        .args(sources)
        .arg("-lm")
        .arg("-o")
        .arg(&program)
        .run();
    Command::new(program).run().text()
}

/// Returns the C, unless no loop changed.
fn keeps_output(source: &Path, options: &[&str]) -> Option<String> {
    let scratch = Scratch::new();
    let text = Some(emitted(&scratch, source, options))
        .filter(|text| *text != fs::read_to_string(source).unwrap())?;
    let (new, expected) =
        (scratch.write("new.c", &text), output(&scratch, llvm_tool("clang"), &[source], &["-w"]));
    for (compiler, level) in [(llvm_tool("clang"), "-O0"), (Command::new("gcc"), "-O2")] {
        let found = output(&scratch, compiler, &[&new], &["-Wall", "-Werror", level]);
        assert_eq!(found, expected, "{} {options:?}\n{text}", source.display());
    }
    Some(text)
}

/// Every fourth program, or all if `ALL_PROGRAMS` is set.
#[test]
fn the_nests_print_the_same() {
    let paths = fs::read_dir(repo("c-tests/nests")).unwrap().map(|entry| entry.unwrap().path());
    let programs: Vec<PathBuf> =
        paths.filter(|path| path.extension().unwrap() == "c").sorted().collect();
    let modes = ["--interchange --tile=3 --distribute", "--auto", "--fuse --interchange"]
        .into_iter()
        .cycle();
    let step = if std::env::var_os("ALL_PROGRAMS").is_some() { 1 } else { 4 };
    let changed = programs.iter().step_by(step).zip(modes).filter_map(|(program, mode)| {
        keeps_output(
            program,
            &mode.split(' ').chain(["--force", "--function=kernel"]).collect_vec(),
        )
    });
    assert!(changed.count() >= 8);
}

#[test]
fn vectors_buffers_casts_and_the_code_around_the_loops_keep_their_meaning() {
    let schedule = format!("@{}", repo("c-tests/emit/features.schedule").display());
    let text = keeps_output(&repo("c-tests/emit/features.c"), &["--schedule", &schedule]).unwrap();
    for part in [
        "vector_size(16)",
        "_tile[",
        "__builtin_malloc",
        "#pragma omp parallel for",
        "lx_rows_apart(",
        "ratio[i][j] = (double)a[i][j] / (double)b[i][j];",
        "wide[i][j] = (long)a[i][j] * (long)b[i][j];",
        "low[i][j] = (unsigned char)a[i][j];",
        "// A comment outside a changed body stays.",
    ] {
        assert!(text.contains(part), "{part}\n{text}");
    }
    let scratch = Scratch::new();
    let [threads, plain] = [&["-fopenmp"][..], &[]].map(|flags| {
        output(&scratch, Command::new("gcc"), &[&scratch.write("new.c", &text)], flags)
    });
    assert_eq!(threads, plain);
}

/// Each function has a check or a loop that needs more than a condition. `main` calls them on arrays
/// that pass the checks and on some that fail.
#[test]
fn inspections_and_loops_that_data_ends_keep_their_meaning() {
    let schedule = format!("@{}", repo("c-tests/emit/checks.schedule").display());
    let text = keeps_output(&repo("c-tests/emit/checks.c"), &["--schedule", &schedule]).unwrap();
    for part in [
        "again = 0;",
        "ok && row <= ",
        "least = lx_min(",
        "*lx_errno() = 0;",
        "(void *)in == (void *)out",
        ", 1, 2, {{",
    ] {
        assert!(text.contains(part), "{part}\n{text}");
    }
}

/// Tests and helpers that fold away must leave nothing for a compiler to warn of.
#[test]
fn decided_tests_leave_no_warnings() {
    let source = "long a[9][9];
        void even(int n, int m) {
          for (long c = m - 1; c >= 0; c--) for (long r = 0; r < n; r++)
            if ((c & 1) == 0) a[r][c + 1] = a[r][c + 2] + 1;
        }
        void flat(unsigned long n, unsigned long m, long *restrict b) {
          for (unsigned long at = 0; at < n * m; at++)
            for (unsigned long k = 0; k < m; k++) b[at] += a[at / m][k] * (at % m);
        }
        int main(void) { even(7, 7), flat(3, 3, a[6]); __builtin_printf(\"%ld\", a[0][3] + a[6][5]); }";
    let scratch = Scratch::new();
    let options = ["--schedule", "even: interchange L2 L1; flat: rebuild L1"];
    assert!(keeps_output(&scratch.write("x.c", source), &options).is_some());
}

#[test]
fn a_tuned_transpose_passes_the_lab_under_its_rules() {
    let (scratch, source) = (Scratch::new(), repo("c-tests/cachelab/trans.c"));
    let options = ["--function=by_rows", "--tune", "--cache=cachelab", "--arg=M=64", "--arg=N=64"];
    scratch.write("trans.c", emitted(&scratch, &source, &options));
    let graded = scratch.lxform().args(["lab", "trans.c", "-M64", "-N64", "-F2"]).run();
    assert!(graded.text().contains("misses:1028,"), "{}", graded.text());
    assert_eq!(graded.stderr, "");
}

#[test]
fn explain_shows_the_same_text() {
    let (scratch, source) = (Scratch::new(), repo("c-tests/explain/transpose.c"));
    let text = emitted(&scratch, &source, &["--schedule=tile i=8 j=8"]);
    let explained =
        scratch.lxform().arg("explain").arg(source).arg("--schedule=tile i=8 j=8").run().text();
    let new_loops = |text: &str| {
        text[text.find("  if (lx_apart(A").unwrap()..text.find("} else {").unwrap()].to_owned()
    };
    assert_eq!(new_loops(&explained), new_loops(&text));
    insta::assert_snapshot!(text);
}

#[test]
fn functions_from_ir_link_with_the_rest_of_the_program() {
    let kernel = "extern float weights[9]; int printf(const char *, ...);
        long kernel(int n, short (*x)[9]) { long sum = 0;
          for (int j = 0; j < 9; j++) for (int i = 0; i < n; i++) sum += x[i][j] * (int)weights[j];
          printf(\"\\\"%d??/\\n\", n); return sum; }";
    let main = "#include <stdio.h>\nfloat weights[9] = {1, 2, 3, 4, 5}; short x[7][9] = {{-3, 9}, {1, 2, 30000}};
        long kernel(int, void *); int main(void) { printf(\"%ld\\n\", kernel(7, x)); }";
    let scratch = Scratch::new();
    let (old, main) = (scratch.write("old.c", kernel), scratch.write("main.c", main));
    let text = scratch
        .lxform()
        .args(["--schedule=interchange L2 L1", "--emit=c"])
        .run_on(ir_of(kernel, RAW))
        .stdout;
    let expected = output(&scratch, llvm_tool("clang"), &[&old, &main], &["-w"]);
    let new = scratch.write("new.c", text);
    assert_eq!(
        output(&scratch, Command::new("gcc"), &[&new, &main], &["-Wall", "-Werror", "-std=c11"]),
        expected
    );
}

#[test]
fn a_file_keeps_its_mark_and_its_other_bytes() {
    let source = b"\xef\xbb\xbfvoid f(int n, int a[][9]) { /* } */\r\n  for (int i = 0; i < n; i++) a[i][0] = '}';\r\n}\r\n// \xe9\r\n";
    let scratch = Scratch::new();
    scratch.write("x.c", source);
    let text = scratch.lxform().args(["x.c", "--schedule=tile i=4", "--emit=c"]).run().stdout;
    assert!(text.starts_with(b"\xef\xbb\xbfstatic") && text.ends_with(b"}\r\n// \xe9\r\n"));
    Command::new("gcc").args(["-Wall", "-Werror", "-fsyntax-only", "-xc", "-"]).run_on(text);
}

#[test]
fn a_product_of_its_own_statement_is_not_fused() {
    let source = "void f(float a[restrict 9][9], float b[restrict 9][9]) {
          for (int j = 0; j < 9; j++)
            for (int i = 0; i < 9; i++) { float product = a[i][j] * b[i][j]; a[i][j] = product + 1; }
        }";
    let (scratch, target) = (Scratch::new(), ["--target=x86_64-linux-gnu", "-march=x86-64-v3"]);
    let mut lxform = scratch.lxform();
    lxform.arg(scratch.write("x.c", source)).args([
        "--schedule=interchange L2 L1",
        "--emit=c",
        "--",
    ]);
    let text = lxform.args(target).run().text();
    let flags = ["-Wall", "-Werror", "-S", "-emit-llvm", "-o-", "-xc", "-"];
    let ir = llvm_tool("clang").args(target).args(flags).run_on(&text).text();
    assert!(
        text.contains("// L2") && ir.contains("fmul float") && !ir.contains("fmuladd"),
        "{text}"
    );
}

#[test]
fn what_c_cannot_say_is_left_in_the_source_or_refused() {
    let source = "int a[9][9]; void f(void) { __asm__(\"nop\");\n for (int j = 0; j < 9; j++) for (int i = 0; i < 9; i++) a[i][j]++; }\n";
    let (scratch, options) = (Scratch::new(), ["--schedule=interchange L2 L1", "--emit=c"]);
    let done = scratch.lxform().arg(scratch.write("x.c", source)).args(options).run();
    assert!(
        done.text() == source && done.stderr.contains("f stays as it is in the source"),
        "{}",
        done.stderr
    );
    let done = scratch.lxform().args(options).arg("-onew.c").attempt_on(ir_of(source, RAW));
    assert!(
        done.status == Some(1) && done.stderr.contains("f cannot be written as C"),
        "{}",
        done.stderr
    );
    assert!(!scratch.path("new.c").exists());
}
