//! `lxform cc` and `lxform c++`, beside the real clang, and under make and CMake.

use std::fs;
use std::process::Command;

use crate::support::{Run, Scratch, llvm_tool, lxform};

const SWEEP: &str = "#include \"size.h\"
double a[N][N];
double sweep(void) {
  for (int j = 0; j < N; j++)
    for (int i = 0; i < N; i++) a[i][j] += i - 2 * j;
  return a[7][1];
}
";
const REMARK: &str = "sweep.c:5:5: remark: Loop interchanged with enclosing loop.";

/// A program that prints 5.
fn project() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("size.h", "#define N 512\n");
    scratch.write("sweep.c", SWEEP);
    scratch.write(
        "main.c",
        "#include <stdio.h>\ndouble sweep(void);\nint main(void) { printf(\"%g\", sweep()); }",
    );
    scratch.write("main.cpp", "#include <string>\nextern \"C\" double sweep();\nextern \"C\" int printf(const char *, ...);\nint main() { printf(\"%s\", std::to_string(int(sweep())).c_str()); }");
    scratch
}

fn inside(scratch: &Scratch, mut command: Command) -> Command {
    command.current_dir(scratch.dir()).env_remove("LXFORM_FLAGS");
    command
}

fn cc(scratch: &Scratch) -> Command {
    let mut cc = inside(scratch, lxform());
    cc.arg("cc");
    cc
}

fn printed(scratch: &Scratch, program: &str) -> String {
    Command::new(scratch.path(program)).run().text()
}

#[test]
fn it_compiles_and_links_several_sources_from_a_response_file() {
    let scratch = project();
    scratch.write("args", "-O2 -Rpass=loop-interchange\r\nsweep.c main.c -o 'my $app'");
    assert!(cc(&scratch).arg("@args").run().stderr.contains(REMARK));
    assert_eq!(printed(&scratch, "my $app"), "5");
}

#[test]
fn where_no_loop_changes_every_file_is_clangs() {
    let scratch = project();
    let cases: [(&[&str], &[&str]); 6] = [
        (&["-O2", "-g", "-c", "main.c", "-MD", "-MP"], &["main.o", "main.d"]),
        (&["-O3", "-S", "main.c"], &["main.s"]),
        (&["-O2", "-E", "sweep.c", "-o", "sweep.i"], &["sweep.i"]),
        (&["-O0", "-c", "sweep.c"], &["sweep.o"]),
        (&["-Os", "-c", "sweep.c"], &["sweep.o"]),
        (&["-O1", "-fsanitize=address", "-c", "main.c", "-MJ", "db.json"], &["main.o", "db.json"]),
    ];
    for (args, files) in cases {
        let made_by = |mut compiler: Command| {
            compiler.args(args).run();
            let take = |name: &&str| {
                let bytes = fs::read(scratch.path(name)).unwrap();
                fs::remove_file(scratch.path(name)).unwrap();
                bytes
            };
            files.iter().map(take).collect::<Vec<_>>()
        };
        assert!(made_by(cc(&scratch)) == made_by(inside(&scratch, llvm_tool("clang"))), "{args:?}");
    }
}

#[test]
fn builds_are_reproducible_wherever_the_source_is() {
    let scratch = project();
    scratch.write("build/empty", "");
    let object = || {
        let args = ["-O2", "-fsanitize=address", "-flto=thin", "-c", "../sweep.c", "-o", "-"];
        cc(&scratch).current_dir(scratch.path("build")).args(args).run().stdout
    };
    assert!(object() == object());
}

#[test]
fn diagnostics_and_status_are_clangs() {
    let scratch = project();
    scratch.write("warns.c", "int f(void) { int unused; return 0; }");
    scratch.write("fails.c", "int f(void) { return x; }");
    for source in ["warns.c", "fails.c"] {
        let args = ["-O2", "-Wall", "-c", source];
        let theirs = inside(&scratch, llvm_tool("clang")).args(args).attempt();
        let ours = cc(&scratch).args(args).attempt();
        assert_eq!((ours.status, ours.stderr), (theirs.status, theirs.stderr));
    }

    scratch.write("fails.o", "stale");
    assert_eq!(cc(&scratch).args(["-O2", "-c", "fails.c", "main.c"]).attempt().status, Some(1));
    assert!(scratch.path("main.o").exists() && !scratch.path("fails.o").exists());

    let unlinked = cc(&scratch).args(["-O2", "main.c"]).attempt();
    assert_eq!(unlinked.status, Some(1));
    assert!(unlinked.stderr.contains("undefined reference to `sweep'"), "{}", unlinked.stderr);
    assert_eq!(cc(&scratch).args(["-O2", "--no-such-flag", "main.c"]).attempt().status, Some(1));
}

#[test]
fn it_reads_stdin_writes_stdout_and_saves_records() {
    let scratch = project();
    let flags = ["-O2", "-xc", "-", "-S", "-o", "-", "-foptimization-record-file=r.yaml"];
    assert!(cc(&scratch).args(flags).run_on(SWEEP).text().contains("sweep:"));
    let record = scratch.read("r.yaml");
    assert!(record.contains("Interchanged") && record.contains("asm-printer"));
}

#[test]
fn the_environment_chooses_the_transformations() {
    let scratch = project();
    let with = |flags| {
        let args = ["-O2", "-c", "sweep.c", "-Rpass=loop-interchange"];
        cc(&scratch).env("LXFORM_FLAGS", flags).args(args).attempt()
    };
    assert!(with("--interchange --function '^sw'").stderr.contains(REMARK));
    assert_eq!(with("--interchange --function=other").stderr, "");
    assert_eq!(with("--sideways").status, Some(1));
}

#[test]
fn make_builds_with_it_and_tracks_headers() {
    let scratch = project();
    scratch.write(
        "Makefile",
        "CFLAGS = -O2 -MD -Rpass=loop-interchange\nmain: main.o sweep.o\n-include *.d\n",
    );
    std::os::unix::fs::symlink(lxform().get_program(), scratch.path("lxform-cc")).unwrap();
    let make = |args: &[&str]| {
        inside(&scratch, Command::new("make")).arg("CC=./lxform-cc").args(args).run()
    };
    assert!(make(&[]).stderr.contains(REMARK));
    assert_eq!(printed(&scratch, "main"), "5");
    let again = make(&["--dry-run", "--what-if=size.h"]).text();
    assert!(again.contains("sweep.c") && !again.contains("main.c"), "{again}");
}

#[test]
fn cmake_builds_c_and_cxx_with_it() {
    let scratch = project();
    scratch.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.16)
         project(demo C CXX)
         add_library(sweep SHARED sweep.c)
         target_compile_options(sweep PRIVATE -Rpass=loop-interchange)
         add_executable(app main.cpp)
         target_link_libraries(app sweep)",
    );
    let program = lxform().get_program().display().to_string();
    let cmake = || inside(&scratch, Command::new("cmake"));
    let mut configure = cmake();
    configure.env("CC", format!("{program} cc")).env("CXX", format!("{program} c++"));
    let log =
        configure.env("CFLAGS", "-O2").args(["-B", "build", "-DCMAKE_BUILD_TYPE=Release"]).run();
    assert!(log.text().contains("The CXX compiler identification is Clang 22"));
    assert!(cmake().args(["--build", "build"]).run().stderr.contains(REMARK));
    assert_eq!(printed(&scratch, "build/app"), "5");
}
