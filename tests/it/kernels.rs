//! `--auto` on the timed kernels: what it chooses, and that the results stay the same.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{RAW, Run, Scratch, ir_of, llvm_tool, lxform, output_of, repo};

const PRODUCT: &str = "void kernel(int n, float *c, const float *a, const float *b) {
  for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) {
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[i * n + k] * b[j * n + k];
    c[i * n + j] = sum;
  }
}";

fn sources(folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(repo(folder)).unwrap().map(|entry| entry.unwrap().path());
    let mut sources: Vec<_> =
        entries.filter(|path| path.extension().is_some_and(|extension| extension == "c")).collect();
    sources.sort();
    sources
}

/// A kernel with its run-time sizes cut to a few tiles.
fn small(source: &Path, target: &str) -> String {
    let text = fs::read_to_string(source).unwrap();
    let shrink =
        "bench.h\"\n#define opaque(n) opaque((n) > 64 ? 64 + (n) / 32 : (n) > 8 ? 9 : (n))";
    let include = format!("-I{}", repo("c-tests/kernels").display());
    ir_of(&text.replace("bench.h\"", shrink), &[RAW, &[target, &include]].concat())
}

/// The optimised IR, and the steps that made it.
fn auto(ir: &str) -> (String, String) {
    let done = lxform()
        .args(["--auto", "--function=^kernel$", "-pass-remarks-analysis=lxform"])
        .run_on(ir);
    let steps = done.stderr.lines().filter_map(|line| Some(line.split_once("Schedule: ")?.1));
    (done.text(), steps.collect::<Vec<_>>().join("; "))
}

fn native(ir: &[u8]) -> String {
    output_of(ir, &["-O1"])
}

/// Returns the names of those that were left alone.
fn keep_their_results(
    sources: &[PathBuf],
    target: &str,
    output: impl Fn(&[u8]) -> String,
) -> Vec<String> {
    let mut left = Vec::new();
    for source in sources {
        let before = small(source, target);
        let (_, steps) = auto(&before);
        if steps.is_empty() {
            left.push(source.file_stem().unwrap().to_string_lossy().into_owned());
            continue;
        }
        // At these sizes a cut-off could hide the new loops.
        let always =
            steps.split("; ").filter(|step| !step.starts_with("cutoff")).collect::<Vec<_>>();
        let schedule = format!("--schedule=kernel: {}", always.join("; "));
        let after = lxform().arg(schedule).run_on(&before).stdout;
        assert_eq!(output(&after), output(before.as_bytes()), "{source:?}: {steps}");
    }
    left
}

#[test]
fn the_kernels_keep_their_results() {
    assert_eq!(keep_their_results(&sources("c-tests/kernels"), "-march=native", native), [""; 0]);
}

#[test]
fn further_kernels_keep_their_results_on_the_baseline_target() {
    assert_eq!(
        keep_their_results(&sources("c-tests/more-kernels"), "-O2", native),
        ["edit_distance"]
    );
}

#[cfg(target_arch = "x86_64")]
#[test]
fn the_kernels_keep_their_results_on_an_emulated_aarch64() {
    const TARGET: &str = "--target=aarch64-linux-gnu";
    let program = Scratch::new();
    let emulated = |ir: &[u8]| {
        let mut clang = llvm_tool("clang");
        clang.args([TARGET, "-O1", "-w", "-static", "-xir", "-", "-lm", "-o"]);
        clang.arg(program.path("program")).run_on(ir);
        Command::new("qemu-aarch64").arg(program.path("program")).run().text()
    };
    assert_eq!(keep_their_results(&sources("c-tests/kernels"), TARGET, emulated), [""; 0]);
}

#[cfg(target_arch = "x86_64")]
#[test]
fn the_plans_are_as_reviewed_and_replay_as_schedules() {
    let mut plans = String::new();
    for source in [sources("c-tests/kernels"), sources("c-tests/more-kernels")].concat() {
        let before = small(&source, "-march=x86-64-v3");
        let (after, steps) = auto(&before);
        let replayed = lxform().args(["--schedule", &format!("kernel: {steps}")]).run_on(before);
        assert!(replayed.text() == after, "{source:?} differs when replayed from: {steps}");
        plans += &format!("{}: {steps}\n", source.file_stem().unwrap().display());
    }
    insta::assert_snapshot!(plans);
}

#[test]
fn register_tiles_follow_the_target_and_compile_for_it() {
    let targets = [
        (["--target=x86_64-linux-gnu", "-march=x86-64"], "<4 x float>", "mulps"),
        (["--target=x86_64-linux-gnu", "-march=x86-64-v3"], "<8 x float>", "%ymm"),
        (["--target=x86_64-linux-gnu", "-march=x86-64-v4"], "<16 x float>", "%zmm"),
        (["--target=aarch64-linux-gnu", "-march=armv8-a"], "<4 x float>", "fmla"),
    ];
    for (flags, vector, instruction) in targets {
        let (after, _) = auto(&ir_of(PRODUCT, &[RAW, &flags].concat()));
        assert!(after.contains(&format!("load {vector}")), "{flags:?}");
        let assembly =
            llvm_tool("clang").args(flags).args(["-O2", "-S", "-o-", "-xir", "-"]).run_on(after);
        assert!(assembly.text().contains(instruction), "{flags:?}");
    }
}

#[test]
fn small_constant_sizes_are_left_alone() {
    let tiny = PRODUCT.replace("int n, ", "").replace("{\n  for", "{ enum { n = 4 };\n  for");
    assert_eq!(auto(&ir_of(&tiny, RAW)).1, "");
}

#[test]
fn sums_that_wait_for_their_store_get_no_heap_buffer() {
    let scaled = PRODUCT.replace("c[i * n + j] = sum", "c[i * n + j] += sum");
    let (after, steps) = auto(&ir_of(&scaled, RAW));
    assert!(steps.contains("vectorize") && !after.contains("@malloc"), "{steps}");
}

#[test]
fn pixels_are_visited_by_rows_whatever_their_channels() {
    let source = "void kernel(int h, int w, int channels, char *p) {
      for (int x = 0; x < w; x++) for (int y = 0; y < h; y++) for (int c = 0; c < channels; c++)
        p[(y * w + x) * channels + c] ^= 1;
    }";
    assert!(auto(&ir_of(source, RAW)).1.contains("interchange L2 L1"));
}

/// The plan for a kernel on images `in` and `out`, of `h` rows and `w` columns.
fn image_plan(pixel: &str, body: &str) -> String {
    let source = format!(
        "#define FOR(i, first, end) for (int i = first; i < end; i++)
        #define CLAMP(i, n) ((i) < 0 ? 0 : (i) >= n ? n - 1 : (i))
        void kernel(int w, int h, {pixel} *out, const {pixel} *in) {{ {body} }}"
    );
    let (_, steps) =
        auto(&ir_of(&source, &[RAW, &["--target=x86_64-linux-gnu", "-march=x86-64-v3"]].concat()));
    steps.split("; ").filter(|step| !step.starts_with("cutoff")).collect::<Vec<_>>().join("; ")
}

#[test]
fn filters_keep_their_windows_and_lose_their_borders() {
    let filter = |pixel, loops, read, write| {
        let sum = format!("__typeof(*in + 0) s = 0; FOR(a, -1, 2) FOR(b, -1, 2) s += in[{read}];");
        image_plan(pixel, &format!("{loops} {{ {sum} out[{write}] = s / 9; }}"))
    };
    let (inside, all) = ("FOR(y, 1, h - 1) FOR(x, 1, w - 1)", "FOR(y, 0, h) FOR(x, 0, w)");
    let (plain, own) = ("(y + a) * w + x + b", "y * w + x");
    let clamped = "CLAMP(y + a, h) * w + CLAMP(x + b, w)";
    let periodic = "(y + a + h) % h * w + (x + b + w) % w";
    assert_eq!(filter("char", inside, plain, own), "");
    assert_eq!(filter("char", all, clamped, own), "interior L2");
    assert_eq!(filter("float", all, clamped, own), "interior L2");
    assert_eq!(filter("float", all, periodic, own), "interior L2");
    let channels = "FOR(y, 1, h - 1) FOR(x, 1, w - 1) FOR(c, 0, 3)";
    let plan = filter("char", channels, "((y + a) * w + x + b) * 3 + c", "(y * w + x) * 3 + c");
    assert_eq!(plan, "collapse L2 L3; vectorize L2=32");
}

#[test]
fn a_loop_over_channels_moves_innermost() {
    let body = "FOR(c, 0, 3) FOR(y, 0, h) FOR(x, 0, w) out[(y * w + x) * 3 + c] = ~in[(y * w + x) * 3 + c];";
    assert_eq!(image_plan("char", body), "interchange L2 L3 L1");
}

#[cfg(target_arch = "x86_64")]
#[test]
fn register_tiles_fetch_ahead_and_ask_for_no_gathers() {
    let (after, _) = auto(&ir_of(PRODUCT, &[RAW, &["-march=x86-64-v3"]].concat()));
    assert!(after.contains("+prefer-no-gather") && after.contains("@llvm.prefetch"));
}

#[test]
fn tests_of_the_innermost_counter_leave_the_loop() {
    let cell =
        "if (x == 0 || x == w - 1) out[y * w + x] = 0; else out[y * w + x] = in[y * w + x - 1];";
    assert_eq!(image_plan("float", &format!("FOR(y, 0, h) FOR(x, 0, w) {cell}")), "interior L2");
    let plain = "int i = 0; do out[i] = in[i], out[i + w] = 1; while (++i < h); out[-1] = i;
        for (i = 0; i < h; i++) in++, *out++ = *in, out[w] = 2; *out = *in;";
    assert!(!image_plan("float", plain).contains("interior"));
    let by_row = cell.replace("x == 0 || x == w - 1", "y == 0");
    assert_eq!(image_plan("float", &format!("FOR(y, 0, h) FOR(x, 0, w) {by_row}")), "");
}

#[test]
fn jammed_sums_fetch_the_rows_that_come_next() {
    let source = "void kernel(int n, int m, float *y, const float *a, const float *x) {
      for (int i = 0; i < n; i++) {
        float sum = 0;
        for (int j = 0; j < m; j++) sum += a[i * m + j] * x[j];
        y[i] = sum;
      }
    }";
    let (after, steps) = auto(&ir_of(source, RAW));
    assert!(steps.contains("unroll-jam L1"), "{steps}");
    assert_eq!(after.matches("call void @llvm.prefetch").count(), 1);
}
