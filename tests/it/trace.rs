//! `lxform trace`: which accesses are seen, where they are, and how a run can fail.

use crate::support::{Done, RAW, Run, Scratch, ir_of, lxform};

fn attempt(name: &str, source: &str, flags: &[&str]) -> Done {
    let scratch = Scratch::new();
    scratch.write(name, source);
    scratch.lxform().args(["trace", name]).args(flags).attempt()
}

/// The records, each without its leading space, joined by spaces.
#[track_caller]
fn records(name: &str, source: &str, flags: &[&str]) -> String {
    let done = attempt(name, source, flags);
    assert_eq!(done.status, Some(0), "{}", done.stderr);
    done.text()
        .lines()
        .map(|line| line.trim().replacen(" 00", " ", 1))
        .collect::<Vec<_>>()
        .join(" ")
}

#[track_caller]
fn assert_fails(source: &str, flags: &[&str], message: &str) {
    let done = attempt("t.c", source, flags);
    assert_eq!(done.status, Some(1), "{}", done.stderr);
    assert!(done.stderr.contains("error: ") && done.stderr.contains(message), "{}", done.stderr);
}

const COPY: &str = "void copy(int n, int factor, int *to, int *from) {
    for (int i = 0; i < n; i++) to[i] = factor * from[i - 1];
}";

#[test]
fn buffers_are_made_to_fit_and_scalars_are_not_traffic() {
    let expected = " L 00101ffc,4\n S 00100000,4\n L 00102000,4\n S 00100004,4\n";
    for (flags, size) in [(&["-O0"][..], "arg1=2"), (&["-O0", "-g"], "n=2"), (RAW, "arg1=2")] {
        let done = lxform().args(["trace", "--arg", size]).run_on(ir_of(COPY, flags));
        assert_eq!(done.text(), expected, "{flags:?}");
    }
}

#[test]
fn a_size_that_is_missing_or_wrong_is_named() {
    assert_fails(COPY, &[], "takes a value for `n`: add --arg n=N");
    assert_fails(COPY, &["--arg", "m=2"], "its arguments are `n`, `factor`");
    assert_fails(COPY, &["--arg", "n=5000000000"], "does not fit in 32 bits");
}

#[test]
fn a_size_may_be_passed_by_reference() {
    let source = "void f(long *n, char *a) { a[*n] = 0; }";
    assert_fails(source, &[], "add --arg n=N");
    assert_eq!(records("t.c", source, &["--arg", "n=7"]), "L 100000,8 S 101007,1");
}

#[test]
fn a_reader_that_stops_early_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let ir = ir_of("int n; int main(void) { for (;;) n++; }", RAW);
    assert_eq!(lxform().arg("trace").stdout(writer).run_on(ir).stderr, "");
}

#[test]
fn globals_may_be_sizes_and_may_be_defined_elsewhere() {
    let source = "extern int n; extern short step[8];
        void f(void) { for (int i = n; i--;) step[i] = 0; }";
    assert_fails(source, &[], "add --arg n=N");
    assert_eq!(records("t.c", source, &["--arg", "n=2"]), "L 100000,4 S 100012,2 S 100010,2");
}

#[test]
fn the_function_to_run_is_the_one_that_nothing_calls() {
    let helped = "void helper(char *p) { *p = 0; } void top(char *p) { helper(p + 1); }";
    assert_eq!(records("t.c", helped, &[]), "S 100001,1");
    let two = &format!("{helped} void other(char *p) {{ p[2] = 0; }}");
    assert_fails(two, &[], "choose with --entry among `top`, `other`");
    assert_eq!(records("t.c", two, &["--function", "oth"]), "S 100002,1");
    assert_eq!(records("t.c", two, &["--entry", "helper"]), "S 100000,1");
    let program = &format!("{COPY} int main(void) {{}}");
    assert_eq!(records("t.c", program, &[]), "");
    assert_eq!(records("t.c", program, &["--arg", "n=1"]), "L 101ffc,4 S 100000,4");
}

#[test]
fn vectors_blocks_and_atomics_are_traced() {
    let ir = "define void @f(ptr %p) {
        %wide = load <8 x i32>, ptr %p
        %m = call <4 x i32> @llvm.masked.load(ptr %p, <4 x i1> <i1 0, i1 1, i1 0, i1 1>, <4 x i32> poison)
        call void @llvm.masked.store(<4 x i32> %m, ptr %p, <4 x i1> <i1 0, i1 0, i1 1, i1 0>)
        call void @llvm.masked.compressstore(<4 x i32> %m, ptr %p, <4 x i1> <i1 0, i1 1, i1 0, i1 1>)
        %ps = getelementptr i64, ptr %p, <2 x i64> <i64 9, i64 5>
        %g = call <2 x i64> @llvm.masked.gather(<2 x ptr> %ps, <2 x i1> splat (i1 1), <2 x i64> poison)
        call void @llvm.masked.scatter(<2 x i64> %g, <2 x ptr> %ps, <2 x i1> <i1 0, i1 1>)
        %old = atomicrmw add ptr %p, i16 1 seq_cst
        %pair = cmpxchg ptr %p, i64 0, i64 1 seq_cst seq_cst
        %q = getelementptr i8, ptr %p, i64 76
        call void @llvm.memset(ptr %q, i8 0, i64 22, i1 0)
        call void @llvm.memcpy(ptr %q, ptr %p, i32 6, i1 0)
        ret void
    }";
    let expected = [
        "L 100000,16 L 100010,16",
        "L 100004,4 L 10000c,4 S 100008,4 S 100000,4 S 100004,4",
        "L 100048,8 L 100028,8 S 100028,8",
        "M 100000,2 M 100000,8",
        "S 10004c,4 S 100050,16 S 100060,2",
        "L 100000,4 S 10004c,4 L 100004,2 S 100050,2",
    ];
    assert_eq!(records("t.ll", ir, &[]), expected.join(" "));
}

#[test]
fn addresses_are_the_same_on_every_run() {
    let source = r#"#include <ctype.h>
        #include <errno.h>
        #include <stdlib.h>
        #include <string.h>
        _Thread_local int mine[4];
        int depth(int n) { int local[n + 1]; local[n] = n; return n ? depth(n - 1) + local[n] : 0; }
        int main(int argc, char **argv) {
            char *big = malloc(1 << 20), *copy = strdup(argv[1]), *aligned;
            posix_memalign((void **)&aligned, 256, 8);
            big[argc] = mine[argc] = errno = isalpha(copy[1]);
            big = realloc(big, 2 << 20);
            big[5] = depth(3);
            *aligned = 0;
        }"#;
    let run = || records("t.c", source, &["--argv", "word"]);
    let first = run();
    assert!(first.ends_with("00,1") && first.matches(',').count() > 15, "{first}");
    assert_eq!([run(), run()], [first.clone(), first]);
}

#[test]
fn a_freed_block_is_used_again() {
    let source = "#include <stdlib.h>
        int main(void) {
            char *a = malloc(24), *b = calloc(5, 5), *c = malloc(1);
            *a = *b = *c = 0;
            free(a);
            *(char *)malloc(20) = 0;
        }";
    assert_eq!(records("t.c", source, &[]), "S 04000060,1 S 04000030,1 S 04000010,1 S 04000010,1");
}

#[test]
fn constructors_exceptions_and_destructors_run() {
    let source = "char seen[4];
        struct Global { Global() { seen[0] = 1; } ~Global() { seen[3] = 1; } } global;
        __attribute__((destructor)) void last() { seen[2] = 1; }
        int main() { try { delete new char; throw 1; } catch (...) { seen[1] = 1; } }";
    let trace = records("t.cpp", source, &[]);
    let seen: Vec<_> = trace.split(' ').filter(|word| word.starts_with("10000")).collect();
    assert_eq!(seen, ["100000,1", "100001,1", "100003,1", "100002,1"], "{trace}");
}

#[test]
fn a_program_gets_its_stdin_and_may_exit_in_any_way() {
    let scratch = Scratch::new();
    let input = scratch.write("input", "3");
    for exit in ["return 7", "exit(7)", "_Exit(7)"] {
        let source = format!(
            "#include <stdio.h>\n#include <stdlib.h>\nchar a[9];
            int main(void) {{ a[getchar() - '0'] = 1; puts(\"noise\"); {exit}; }}"
        );
        let done = attempt("t.c", &source, &["--stdin", input.to_str().unwrap()]);
        assert_eq!(done.text(), " S 00100003,1\n");
        assert_eq!(done.stderr, "warning: the traced program exited with status 7\n");
    }
}

#[test]
fn openmp_runs_on_one_thread_and_other_threads_lose_nothing() {
    let openmp = "char a[3]; int main(void) {
        #pragma omp parallel for num_threads(3)
        for (int i = 0; i < 3; i++) a[i] = 1;
    }";
    let trace = records("t.c", openmp, &["--cache", "cachelab", "--", "-fopenmp"]);
    let stores: Vec<_> = trace.split(' ').filter(|word| word.ends_with(",1")).collect();
    assert_eq!(
        stores.iter().map(|line| &line[3..]).collect::<Vec<_>>(),
        ["000,1", "001,1", "002,1"]
    );

    let threads = "#include <pthread.h>
        void *work(void *p) { for (int i = 0; i < 20000; i++) *(char *)p = 1; return 0; }
        char a[2];
        int main(void) { pthread_t t; pthread_create(&t, 0, work, a); work(a + 1); pthread_join(t, 0); }";
    assert_eq!(records("t.c", threads, &[]).matches(",1").count(), 40_000);
}

#[test]
fn failures_of_the_traced_code_are_errors() {
    let null = "int *p;\nint main(void) {\n return *p; }";
    assert_fails(null, &[], "crashed on a bad address or a full stack (last access: t.c:3)");
    let deep = "int f(int n) { return f(n + 1) + 1; } int main(void) { return f(0); }";
    assert_fails(deep, &[], "a full stack");
    assert_fails(
        "#include <assert.h>\nint main(int n, char **v) { assert(n == 9); }",
        &[],
        "n == 9",
    );
    assert_fails("int f(int *p) { return p[0] / p[1]; }", &[], "Its buffers hold zeros");
    assert_fails("int main(void) { for (;;); }", &["--timeout", "1"], "did not end in 1 s");
    assert_fails("void gone(void); int main(void) { gone(); }", &[], "uses `gone`");
    assert_fails("extern int gone; int main(void) { return gone; }", &[], "uses `gone`");
    assert_fails("int main(void) { __asm__(\"nonsense\"); }", &[], "LLVM cannot run this code");
    assert_fails("int main(void) {}", &["--", "--target=riscv32"], "cannot run on this machine");
    assert_fails("int n;", &[], "no function to run");
}

#[test]
fn a_missing_function_that_is_not_reached_is_no_error() {
    let source = "void gone(void); void f(char *p) { if (*p) gone(); }";
    assert_eq!(records("t.c", source, &[]), "L 100000,1");
}

#[test]
fn a_trace_that_is_too_long_leaves_the_old_file() {
    let scratch = Scratch::new();
    scratch.write("t.c", "int n; int main(void) { for (;;) n++; }");
    scratch.write("out", "old");
    let done = scratch.lxform().args(["trace", "t.c", "-o", "out", "--max-records=99"]).attempt();
    assert!(done.stderr.contains("more than 99 records"), "{}", done.stderr);
    assert_eq!((done.status, scratch.read("out")), (Some(1), "old".into()));
}
