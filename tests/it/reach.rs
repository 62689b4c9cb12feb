//! The loops that people write are recognised, whichever compiler made the IR.
//!
//! Every function named `kernel_*` in `c-tests/reach` sweeps an array against the grain.
//! Cachegrind tells whether it was interchanged, so a guard that always falls back does not count.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use regex::Regex;

use crate::support::*;

/// What a program printed, and how often each kernel missed a small cache.
struct Measured {
    printed: String,
    misses: BTreeMap<String, u64>,
}

fn measure(program: &Path) -> Measured {
    let counts = program.with_extension("counts");
    let mut valgrind = Command::new("valgrind");
    valgrind.args(["--tool=cachegrind", "--cache-sim=yes", "--D1=2048,8,64"]);
    valgrind.arg(format!("--cachegrind-out-file={}", counts.display()));
    let printed = valgrind.arg(program).run().text();

    let kernel = Regex::new(r"kernel_\w+").unwrap();
    let (mut misses, mut current, mut events) = (BTreeMap::new(), None, Vec::new());
    let counts = std::fs::read_to_string(counts).unwrap();
    for line in counts.lines() {
        if line.starts_with("events:") {
            events = line.split_whitespace().collect();
        } else if line.starts_with("fn=") {
            current = kernel.find(line);
        } else if let Some(name) = current.filter(|_| line.starts_with(char::is_numeric)) {
            let columns = events.iter().zip(line.split_whitespace());
            let counts = columns
                .filter(|column| column.0.starts_with("D1m"))
                .map(|column| column.1.parse::<u64>());
            *misses.entry(name.as_str().into()).or_default() += counts.flatten().sum::<u64>();
        }
    }
    Measured { printed, misses }
}

/// Builds IR into a program with `linker`, and measures it.
fn build(ir: &str, mut linker: Command) -> Measured {
    let (scratch, flags) = (Scratch::new(), ["-w", "-O1", "-c", "-xir", "-", "-o"]);
    let (object, program) = (scratch.path("program.o"), scratch.path("program"));
    llvm_tool("clang").args(flags).arg(&object).run_on(ir);
    linker.arg(object).args(["-Wl,--strip-debug", "-o"]).arg(&program).run();
    measure(&program)
}

fn interchanged(ir: &str) -> Done {
    lxform().args(["--interchange", "--function=kernel_", "-pass-remarks-missed=."]).run_on(ir)
}

#[track_caller]
fn assert_all_improved(before: &Measured, after: &Measured, context: &str) {
    assert_eq!(before.printed, after.printed, "{context}");
    assert!(!before.misses.is_empty());
    for (kernel, &was) in &before.misses {
        let now = after.misses[kernel];
        assert!(now * 10 <= was * 6, "{kernel}: {was} misses became {now}\n{context}");
    }
}

fn ir_from(compiler: &str, name: &str, flags: &[&str]) -> String {
    let (scratch, mut command) = (Scratch::new(), Command::new(compiler));
    command.current_dir(scratch.dir()).args(flags).args(["-w", "-S", "-emit-llvm", "-o-"]);
    command.arg(repo("c-tests/reach").join(name)).run().text()
}

/// `-O2` without the passes that lxform cannot see through.
const ROLLED: &[&str] = &["-O2", "-fno-unroll-loops", "-fno-vectorize", "-fno-slp-vectorize"];

fn from_each_compiler(name: &str, producers: &[(&str, &[&str])], linker: &str) {
    let before = build(&ir_from(producers[0].0, name, producers[0].1), Command::new(linker));
    for (compiler, flags) in producers {
        let done = interchanged(&ir_from(compiler, name, flags));
        let after = build(&done.text(), Command::new(linker));
        assert_all_improved(&before, &after, &format!("{compiler} {flags:?}\n{}", done.stderr));
    }
}

#[test]
fn every_kind_of_counter() {
    let producers = [("clang-22", RAW), ("clang-14", &["-O1", "-g"]), ("clang-19", ROLLED)];
    from_each_compiler("counters.c", &producers, "clang-22");
}

#[test]
fn every_kind_of_array() {
    let producers =
        [("clang-22", &["-O1"][..]), ("clang-14", ROLLED), ("clang-19", &["-O0", "-g"])];
    from_each_compiler("arrays.c", &producers, "clang-22");
}

#[test]
fn every_kind_of_choice() {
    let producers = [("clang-22", RAW), ("clang-14", &["-O0"]), ("clang-19", &["-O1", "-g"])];
    from_each_compiler("choices.c", &producers, "clang-22");
}

#[test]
fn rows_behind_pointers() {
    let producers = [("clang-22", ROLLED), ("clang-14", &["-O0"]), ("clang-19", &["-O1", "-g"])];
    from_each_compiler("rows.c", &producers, "clang-22");
}

#[test]
fn rows_keep_their_values_in_tiles_and_vectors() {
    let ir = ir_from("clang-22", "rows.c", RAW);
    let expected = output_of(&ir, &["-O0"]);
    for options in [&["--auto", "--force"], &["--tile=5", "--force"]] {
        let after = lxform().args(options).arg("--function=kernel_").run_on(&ir).text();
        assert!(after.contains(".lxform.rows.apart"));
        assert_eq!(output_of(after, &["-O1"]), expected, "{options:?}");
    }
}

#[test]
fn rows_that_data_chooses_or_that_move_are_declined() {
    for body in ["if (use[i]) a[i][j] += 1;", "{ a[i][j] += 1; a[i] = a[j]; }", "a[use[i]][j]++;"] {
        let source = format!(
            "void kernel_(int n, double **a, const char *use) {{
               for (int j = 0; j < n; j++) for (int i = 0; i < n; i++) {body} }}"
        );
        let remarks = interchanged(&ir_of(&source, RAW)).stderr;
        assert!(remarks.contains("a pointer that changes"), "{body}\n{remarks}");
    }
}

#[test]
fn integers_in_structs_are_reached_though_a_store_could_change_their_sizes() {
    let product = "FOR(i, c->rows) FOR(j, c->width) {
        AT(c, i, j) = 0; FOR(k, a->width) AT(c, i, j) += AT(a, i, k) * AT(b, k, j); }";
    let triangle = "FOR(j, a->width) FOR(i, j) AT(c, i, j) = AT(a, i, j);";
    for body in [product, triangle, &product.replace("(a", "(c->next").replace("(b", "(b->next")] {
        let source = format!(
            "#define FOR(i, n) for (int i = 0; i < n; i++)
            #define AT(m, i, j) m->data[i * m->width + j]
            struct matrix {{ int rows, width, *data; struct matrix *next; }};
            void kernel_(struct matrix *c, struct matrix *a, struct matrix *b) {{ {body} }}"
        );
        let done = interchanged(&ir_of(&source, RAW));
        assert!(done.stderr.is_empty() && done.text().contains("lxform."), "{}", done.stderr);
    }
}

#[test]
fn cpp_containers() {
    from_each_compiler("matrix.cpp", &[("clang++-22", RAW)], "clang++-22");
}

#[test]
fn lengths_of_rows_and_tables_of_tables() {
    from_each_compiler("tables.cpp", &[("clang++-22", RAW)], "clang++-22");
}

#[test]
fn blocks_of_one_matrix_calls_in_place_and_arrays_of_indices() {
    from_each_compiler("overlap.c", &[("clang-22", RAW), ("clang-19", ROLLED)], "clang-22");
}

#[test]
fn fortran_arrays() {
    from_each_compiler("arrays.f90", &[("flang-22", &["-O0"])], "flang-22");
}

/// Builds a program as its users would, with the compiler alone and through the wrapper.
fn through_the_wrapper(compiler: &str, name: &str, flags: &[&str], options: &str) -> [Measured; 2] {
    let (scratch, mut wrapper) = (Scratch::new(), lxform());
    wrapper.arg(compiler).env("LXFORM_FLAGS", options);
    [Command::new(compiler), wrapper].map(|mut command| {
        command.current_dir(scratch.dir()).arg(repo("c-tests/reach").join(name));
        command.args(flags).args(["-o", "program"]).run();
        measure(&scratch.path("program"))
    })
}

#[test]
fn fortran_array_syntax() {
    let flags = ["-O2", "-fno-loop-interchange"];
    let [before, after] = through_the_wrapper("flang-22", "sections.f90", &flags, "--auto --force");
    assert_all_improved(&before, &after, "sections.f90");
}

#[test]
fn rust_iterators() {
    let build = |units, options| {
        let flags = ["-O", "--edition=2024", "-Cstrip=debuginfo", units];
        through_the_wrapper("rustc", "iterators.rs", &flags, options)
    };
    let [before, after] = build("-Ccodegen-units=1", "--auto --force");
    assert_all_improved(&before, &after, "in one unit");
    // Here a nest may show only after ThinLTO, and by then `--force` would have changed its inner loop.
    let [mut before, after] = build("-Ccodegen-units=16", "--auto");
    let are_below_cutoffs = ["kernel_step", "kernel_inclusive", "kernel_skip"];
    before.misses.retain(|kernel, _| !are_below_cutoffs.contains(&kernel.as_str()));
    assert_all_improved(&before, &after, "in several units");
}

#[test]
fn rust_slices_with_bounds_checks() {
    let rustc = |arguments: &[&str]| Command::new("rustc").args(arguments).run().text();
    let source = repo("c-tests/reach/slices.rs").display().to_string();
    let flags = ["--edition=2024", "-O", "-Cno-prepopulate-passes", "-Cprefer-dynamic"];
    let ir = rustc(&[&flags[..], &["-Ccodegen-units=1", "--emit=llvm-ir=-", &source]].concat());

    let libraries = rustc(&["--print=target-libdir"]);
    let files = std::fs::read_dir(libraries.trim()).unwrap().map(|entry| entry.unwrap().path());
    let is_std = Regex::new(r"/libstd-\w+\.so$").unwrap();
    let std = files.into_iter().find(|path| is_std.is_match(&path.to_string_lossy())).unwrap();
    let linker = || {
        let mut clang = llvm_tool("clang");
        clang.args(["-Wl,--no-as-needed", "-lgcc_s"]).arg(&std);
        clang
    };
    let done = interchanged(&ir);
    let [before, after] = [ir, done.text()].map(|ir| build(&ir, linker()));
    assert!(before.printed.contains("true"));
    assert_all_improved(&before, &after, &done.stderr);
}

#[test]
fn optimised_loops_are_declined_with_the_flags_to_use() {
    let ir = ir_from("clang-22", "counters.c", &["-O2"]);
    let done = interchanged(&ir);
    let declined = done.stderr.lines().filter(|line| line.contains("Cannot analyse"));
    declined.for_each(|line| assert!(line.contains("-O2 -Xclang -disable-llvm-passes"), "{line}"));
    assert!(done.stderr.contains("already unrolled") && done.stderr.contains("already vectorised"));
    assert_eq!(output_of(done.text(), &["-O0"]), output_of(ir, &["-O0"]));
}

#[test]
fn single_loops_are_analysed_only_if_they_might_gain() {
    let remarks = |body: &str, options: &[&str]| {
        let source =
            format!("void g(int); void f(int n, float *a, float *b, float *c) {{ {body} }}");
        lxform().args(options).arg("-pass-remarks-missed=.").run_on(ir_of(&source, RAW)).stderr
    };
    let search = "int i = 0; while (a[i] > 0) i++; g(i);";
    assert_eq!(remarks(search, &["--auto"]), "");
    assert!(remarks(search, &["--auto", "--force"]).contains("depends on data"));
    assert!(remarks("for (int i = 0; i < n; i++) g(i);", &["--auto"]).contains("it calls `g`"));
    let recurrence = "for (int i = 1; i < n; i++) a[i] = a[i - 1] + 1, b[i] = c[i] / (c[i] + 3);";
    assert!(remarks(recurrence, &["--auto", "-pass-remarks=."]).contains("distribute"));
}
