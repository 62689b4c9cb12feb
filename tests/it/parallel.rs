//! `--parallel` and the `parallel` step: results, races, and when threads start.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex::{Captures, Regex};

use crate::support::*;

const FORK: &str = "@__kmpc_fork_call(";
const FORCED: &[&str] = &["--auto", "--parallel", "--force"];

/// lxform on the functions named `kernel…`, with all remarks.
fn transform(ir: &str, options: &[&str]) -> Done {
    let remarks = ["-pass-remarks=.", "-pass-remarks-missed=.", "-pass-remarks-analysis=."];
    lxform().args(["--function", "^kernel"]).args(remarks).args(options).attempt_on(ir)
}

/// The IR after a transformation that must use threads.
#[track_caller]
fn threaded(ir: &str, options: &[&str]) -> String {
    let done = transform(ir, options);
    assert!(done.text().contains(FORK), "{}", done.stderr);
    done.text()
}

struct Program(PathBuf, #[expect(dead_code, reason = "holds the file")] Scratch);

impl Program {
    fn new(ir: &str, flags: &[&str]) -> Program {
        let scratch = Scratch::new();
        let path = scratch.path("program");
        let mut clang = llvm_tool("clang");
        clang.args(["-w", "-O1", "-fopenmp", "-xir", "-", "-lm", "-o"]).arg(&path).args(flags);
        clang.run_on(ir);
        Program(path, scratch)
    }

    fn on(&self, threads: u32) -> Command {
        let mut command = Command::new(&self.0);
        command.env("OMP_NUM_THREADS", threads.to_string()).env("OMP_WAIT_POLICY", "passive");
        command
    }
}

/// Checks that a program prints the same on any number of threads, and returns its new IR.
#[track_caller]
fn keeps_output(ir: &str, options: &[&str]) -> String {
    let (expected, after) = (output_of(ir, &["-fopenmp"]), threaded(ir, options));
    let program = Program::new(&after, &[]);
    for threads in [1, 2, 3, 7] {
        assert_eq!(program.on(threads).run().text(), expected, "{threads} threads, {options:?}");
    }
    after
}

fn sanitized(source: &str) -> String {
    let kernels = format!("-I{}", repo("c-tests/kernels").display());
    ir_of(source, &[RAW, &["-fsanitize=thread", &kernels]].concat())
}

/// Runs under ThreadSanitizer, which learns of OpenMP's barriers from Archer.
fn race_check(ir: &str) -> Done {
    let archer = Path::new(env!("LXFORM_LLVM_BINDIR")).join("../lib/libarcher.so");
    let program = Program::new(ir, &["-fsanitize=thread"]);
    let options = "ignore_noninstrumented_modules=1 halt_on_error=1 atexit_sleep_ms=0";
    program.on(3).env("OMP_TOOL_LIBRARIES", archer).env("TSAN_OPTIONS", options).attempt()
}

#[test]
fn the_kernels_have_no_race() {
    // Still several tiles and strips in each direction, but far fewer repetitions.
    let (size, repeats) = (Regex::new(r"(opaque\(|N = )(\d{3,})"), Regex::new(r"rep < \d+"));
    let (size, repeats) = (size.unwrap(), repeats.unwrap());
    let shrink =
        |found: &Captures| format!("{}{}", &found[1], 260 + found[2].parse::<u32>().unwrap() % 23);
    let files = fs::read_dir(repo("c-tests/kernels")).unwrap().map(|entry| entry.unwrap().path());
    let kernels: Vec<_> =
        files.filter(|path| path.extension().is_some_and(|extension| extension == "c")).collect();
    assert!(kernels.len() >= 16);
    for path in kernels {
        let source = fs::read_to_string(&path).unwrap();
        let ir = sanitized(&repeats.replace_all(&size.replace_all(&source, shrink), "rep < 3"));
        let done = race_check(&threaded(&ir, FORCED));
        assert_eq!(done.status, Some(0), "{path:?}: {}", done.stderr);
        assert_eq!(done.text(), output_of(&ir, &["-O1", "-fsanitize=thread"]), "{path:?}");
    }
}

#[test]
fn the_sanitizer_finds_a_race_in_threads_that_were_lied_to() {
    let source = "void kernel(int n, double *restrict to, double *restrict from) {
            for (int i = 0; i < n; i++) to[i] = from[i] + 1;
        }
        double a[2000];
        int main(void) { kernel(900, a + GAP, a); }";
    let check = |gap| race_check(&threaded(&sanitized(&source.replace("GAP", gap)), FORCED));
    assert_eq!(check("1000").status, Some(0));
    let report = check("300").stderr;
    assert!(report.contains("ThreadSanitizer: data race"), "{report}");
}

const PRODUCT: &str = r#"#include "check.h"
    double a[70][50], b[50][90], c[70][90], last;
    __attribute__((noinline)) void kernel(int n, int m) {
        for (int i = 0; i < n; i++)
            for (int j = 0; j < m; j++) {
                double sum = 0;
                for (int k = 0; k < 50; k++) sum += a[i][k] * b[k][j];
                c[i][j] = sum;
            }
    }
    int main(void) { FILL(a); FILL(b); kernel(67, 89); kernel(1, 2); kernel(0, 9);
                     HASH(c); return report(); }"#;

#[test]
fn buffers_are_private_if_filled_inside_and_shared_if_filled_outside() {
    let ir = sanitized(PRODUCT);
    let expected = output_of(&ir, &["-fsanitize=thread"]);
    for schedule in [
        "parallel L1",
        "tile L2=8; pack L2t S2.2; parallel L1",
        "tile L2=8; pack L2t S2.2; parallel L2",
        "expand t; distribute L2; parallel L1",
        "expand t; distribute L2; parallel L2; parallel L2_2; parallel L2_3",
        "expand t; tile L2=16; distribute L2; parallel L2t",
    ] {
        let done = race_check(&threaded(&ir, &["--schedule", schedule]));
        assert_eq!(
            (done.status, done.text()),
            (Some(0), expected.clone()),
            "{schedule}: {}",
            done.stderr
        );
    }
}

#[test]
fn a_value_that_outlives_the_loop_reaches_the_caller() {
    let source = r#"#include "check.h"
        double a[200], b[200];
        __attribute__((noinline)) double kernel(int n) {
            double kept = -1;
            for (int i = 0; i < n; i++) {
                if (i == 150) kept = 3 * b[i];
                a[i] = 2 * b[i];
            }
            return kept;
        }
        int main(void) { FILL(b); printf("%a %a\n", kernel(200), kernel(100)); }"#;
    keeps_output(&ir_of(source, RAW), &["--schedule", "parallel L1"]);
}

#[test]
fn stencils_run_as_wavefronts() {
    let source = r#"#include "check.h"
        double u[600][700];
        __attribute__((noinline)) void kernel(int sweeps, int n, int m) {
            SWEEPS for (int y = 1; y < n - 1; y++)
                for (int x = 1; x < m - 1; x++)
                    u[y][x] = (u[y][x - 1] + u[y - 1][x] + u[y][x + 1] + u[y + 1][x]) / 4.1;
        }
        int main(void) { FILL(u); kernel(5, 600, 700); kernel(2, 4, 3); HASH(u); return report(); }"#;
    for sweeps in ["", "for (int s = 0; s < sweeps; s++)"] {
        let ir = ir_of(&source.replace("SWEEPS", sweeps), RAW);
        keeps_output(&ir, &["--parallel"]);
        keeps_output(&ir, FORCED);
    }
}

#[test]
fn plans_replay() {
    let step = Regex::new(r"parallel \w+=\d+").unwrap();
    for kernel in ["matmul_flat", "jacobi", "column_solves"] {
        let ir = ir_of_file(repo(&format!("c-tests/kernels/{kernel}.c")), RAW);
        let planned = transform(&ir, &["--auto", "--parallel"]);
        let schedule =
            planned.stderr.lines().find_map(|line| line.split_once("Schedule: ")).unwrap().1;
        assert!(step.is_match(schedule), "{schedule}");
        assert!(threaded(&ir, &["--schedule", schedule]) == planned.text(), "{schedule}");
        assert!(!transform(&ir, &["--auto"]).text().contains("kmpc"));
    }
}

#[test]
fn threads_start_only_for_enough_work_and_as_many_as_are_asked_for() {
    let source = r#"#include <dirent.h>
        #include <stdio.h>
        double a[1000][1000];
        __attribute__((noinline)) void kernel(int n) {
            for (int i = 0; i < n; i++)
                for (int j = 0; j < n; j++) a[i][j] = a[i][j] * 3 + 1;
        }
        void count(void) {
            int threads = 0;
            DIR *tasks = opendir("/proc/self/task");
            for (struct dirent *it; (it = readdir(tasks));) threads += it->d_name[0] != '.';
            printf("%d ", threads);
        }
        int main(void) { kernel(49); count(); kernel(50); count(); kernel(1000); count(); }"#;
    let ir = ir_of(source, RAW);
    let threads = |options: &[&str]| Program::new(&threaded(&ir, options), &[]).on(5).run().text();
    assert_eq!(threads(&["--parallel"]), "1 1 5 ");
    assert_eq!(threads(&["--parallel", "--force"]), "5 5 5 ");
    assert_eq!(threads(&["--schedule", "parallel L1=2500"]), "1 5 5 ");
}

#[test]
fn triangles_are_dealt_out_as_threads_become_free() {
    let source = r#"#include "check.h"
        double a[90][90];
        __attribute__((noinline)) void kernel(int n) {
            for (int i = 0; i < n; i += 3)
                for (int j = 0; j < END; j++) a[i][j] = a[i][j] * 3 + 1;
        }
        int main(void) { FILL(a); kernel(89); HASH(a); return report(); }"#;
    let policy =
        Regex::new(r"call void @__kmpc_dispatch_init_8\(ptr \S+ i32 \S+ i32 (\d+)").unwrap();
    for (end, expected) in [("n", "34"), ("i", "36")] {
        let after = keeps_output(&ir_of(&source.replace("END", end), RAW), &["--parallel"]);
        assert_eq!(&policy.captures(&after).unwrap()[1], expected);
    }
}

#[test]
fn callers_keep_their_thread_locals_their_errno_and_their_own_threads() {
    let source = r#"#include <errno.h>
        #include <omp.h>
        #include <stdio.h>
        _Thread_local int own[500];
        __attribute__((noinline)) void kernel(int n, int seed) {
            for (int i = 0; i < n; i++) own[i] = seed * i;
        }
        int total(void) { int sum = 0; for (int i = 0; i < 500; i++) sum += own[i]; return sum; }
        int main(void) {
            errno = 77;
            kernel(500, 9);
            printf("%d %d\n", errno, total());
            int sums[2];
            #pragma omp parallel for num_threads(2)
            for (int t = 0; t < 2; t++) { kernel(500, t + 1); sums[t] = total(); }
            printf("%d %d\n", sums[0], sums[1]);
        }"#;
    // Optimised IR from older compilers names the variable itself, without the intrinsic.
    let ir = ir_of(source, &[RAW, &["-fopenmp"]].concat());
    let address = Regex::new(r"call[^@\n]*@llvm.threadlocal.address.p0\([^@]*@own\)").unwrap();
    let direct = address.replace_all(&ir, "getelementptr i8, ptr @own, i64 0");
    assert!(direct != ir);
    for ir in [&ir[..], &direct] {
        let program = Program::new(&threaded(ir, FORCED), &[]);
        for levels in ["1", "2"] {
            let printed = program.on(3).env("OMP_MAX_ACTIVE_LEVELS", levels).run().text();
            assert_eq!(printed, "77 1122750\n124750 249500\n");
        }
    }
}

#[test]
fn what_threads_must_not_share_is_refused() {
    for (body, reason) in [
        ("a[i + 1] = a[i] * 2;", "flow dependence: S1 at (0) on line 3 writes a[1]"),
        ("a[0] += b[i];", "L1 would run them at once"),
        ("count += k[i];", "L1 would run them at once"),
        ("a[i] = log(b[i]);", "writes errno"),
        ("if (i == 70) a[i] = log(b[i]);", "may set errno"),
        ("a[i] = sqrt(b[i]);", "may set errno"),
    ] {
        let source = format!(
            "double a[200], b[200], sqrt(double), log(double); int count, k[200];
            void kernel(int n) {{ for (int i = 0; i < n; i++)
                {body} }}"
        );
        let ir = ir_of(&source, &[RAW, &["-g"]].concat());
        let refused = transform(&ir, &["--schedule", "parallel L1"]);
        assert_eq!(refused.status, Some(1), "{body}");
        assert!(refused.stderr.contains(reason), "{body}: {}", refused.stderr);
        assert!(!transform(&ir, &["--parallel", "--force"]).text().contains(FORK), "{body}");
    }
    let nested = transform(&ir_of(PRODUCT, RAW), &["--schedule", "parallel L1; parallel L2"]);
    assert!(nested.stderr.contains("L1 and L2 cannot both be parallel"), "{}", nested.stderr);
}

#[test]
fn remarks_name_the_parallel_loop_and_say_why_the_outer_one_is_not() {
    let ir = ir_of_file(repo("c-tests/kernels/jacobi.c"), RAW);
    let remarks = transform(&ir, &["--parallel"]).stderr;
    for expected in [
        "jacobi.c:7:3: Cannot run the loop in parallel due to dependences.",
        "L1 would run them at once",
        "jacobi.c:8:5: Loop L2 runs in parallel if it has",
        "jacobi.c:11:5: Loop L4 runs in parallel if it has",
    ] {
        assert!(remarks.contains(expected), "{expected}\n{remarks}");
    }
}

#[test]
fn the_compiler_wrapper_links_the_runtime() {
    let scratch = Scratch::new();
    scratch.write("p.c", format!("#ifdef _OPENMP\n#error pragmas are on\n#endif\n{PRODUCT}"));
    let expected = output_of(ir_of(PRODUCT, RAW), &[]);
    for flags in ["--parallel --force", "--schedule 'kernel: parallel L1'"] {
        let cc = |args: &[&str]| {
            let mut cc = scratch.lxform();
            cc.args(["cc", "-Werror", "-O2", "-I"]).arg(repo("c-tests/nests")).args(args);
            cc.env("LXFORM_FLAGS", flags).run();
        };
        cc(&["p.c", "-o", "whole"]);
        cc(&["p.c", "-c"]);
        cc(&["p.o", "-o", "linked"]);
        assert!(llvm_tool("llvm-nm").arg(scratch.path("p.o")).run().text().contains("kmpc_fork"));
        for program in ["whole", "linked"] {
            assert_eq!(Command::new(scratch.path(program)).run().text(), expected);
        }
    }
}

#[test]
fn a_scalar_set_in_only_the_first_iteration_reaches_its_reader() {
    let source = "#include <stdio.h>
        unsigned long a[70][70], b[70][70];
        __attribute__((noinline)) void kernel(int n) {
          for (int i = 0; i < n; i++) for (int j = 0; j < i + 1; j++) {
            unsigned long s = a[i][j];
            for (int k = 0; k < j; k++) s -= b[i][k] * b[j][k];
            if (i == j) b[i][j] = s >> 1; else b[i][j] = s / (b[j][j] % 4 + 1);
          }
        }
        int main(int count, char **words) {
          unsigned long hash = 0;
          for (int at = 0; at < 4900; at++) a[at / 70][at % 70] = at * 7919 % 1009;
          kernel(66 + count);
          for (int at = 0; at < 4900; at++) hash = hash * 31 + b[at / 70][at % 70];
          printf(\"%lx\\n\", hash);
        }";
    let options = ["--auto", "--parallel", "--force", "--cache=1K:2:64,8K:4:64,32K:8:64"];
    keeps_output(&ir_of(source, &["-O1"]), &options);
}

#[test]
fn calls_that_ask_about_the_thread_answer_for_the_caller() {
    let source = "#include <pthread.h>
        #include <stdio.h>
        pthread_t owner[512][512];
        __attribute__((noinline)) void kernel(int n) {
          for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) owner[i][j] = pthread_self();
        }
        int main(void) { kernel(512); printf(\"%d\\n\", owner[511][5] == pthread_self()); }";
    keeps_output(&ir_of(source, RAW), &["--parallel", "--force"]);
}

#[test]
fn staged_values_that_outgrow_the_stack_are_not_shared() {
    let source = "#include <stdio.h>
        double a[200][500][10], b[200][500][10];
        __attribute__((noinline)) void kernel(void) {
          for (int p = 0; p < 200; p++) for (int i = 0; i < 500; i++) for (int j = 0; j < 10; j++)
            b[p][i][j] = a[p][i][j] + 1;
        }
        int main(void) {
          double sum = 0;
          for (int at = 0; at < 1000000; at++) ((double *)a)[at] = at;
          kernel();
          for (int at = 0; at < 1000000; at++) sum += ((double *)b)[at] != at + 1;
          printf(\"%g\\n\", sum);
        }";
    keeps_output(
        &ir_of(source, RAW),
        &["--schedule=kernel: stage S1=32; distribute L2 (S1a); parallel L1"],
    );
}

#[test]
fn threads_do_not_replace_a_better_serial_plan() {
    let ir = ir_of_file(repo("c-tests/kernels/gauss_seidel.c"), RAW);
    let remarks = transform(&ir, &["--auto", "--parallel"]).stderr;
    assert!(remarks.contains("unroll and jammed"), "{remarks}");
    assert!(remarks.contains("Cannot run the loop in parallel"), "{remarks}");
}
