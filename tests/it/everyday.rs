//! The programs of `c-tests/everyday` get the mechanism that each needs, replay as schedules, and
//! print the same.

use crate::support::{RAW, Run, ir_of, ir_of_file, llvm_tool, lxform, output_of, repo};

#[track_caller]
fn gets(program: &str, step: &str) {
    let flags = [RAW, &["-g", "-march=x86-64-v3"]].concat();
    let before = ir_of_file(repo("c-tests/everyday").join(program), &flags);
    let options = ["--auto", "--function=kernel", "-pass-remarks-analysis=lxform"];
    let done = lxform().args(options).run_on(&before);
    let plans = done.stderr.lines().filter_map(|line| Some(line.split_once("Schedule: ")?.1));
    let steps = plans.collect::<Vec<_>>().join("; ");
    assert!(steps.contains(step), "{}", done.stderr);
    let replayed = lxform().args(["--schedule", &format!("kernel: {steps}")]).run_on(&before);
    assert!(replayed.stdout == done.stdout, "it differs when replayed from: {steps}");
    if is_x86_feature_detected!("avx2") {
        assert_eq!(output_of(&done.stdout, &["-O2"]), output_of(before, &["-O2"]));
    }
}

macro_rules! programs {
    ($($name:ident: $step:literal,)*) => {$(
        #[test]
        fn $name() {
            gets(concat!(stringify!($name), ".c"), $step);
        }
    )*};
}

programs! {
    alignment_end: "skew L2",
    blocked_total: "collapse L1 L2",
    byte_product: "dot L3",
    cluster_sums: "vectorize L1",
    column_tridiagonal: "privatize L1 upper",
    const_sized_scratch: "vectorize L2",
    converge_jacobi: "fuse L2 L4",
    cube_roots: "vectorize L1",
    disparity: "limit L",
    edit_two_rows: "roll L3",
    escape_time: "vectorize L2",
    flat_index_walls: "interior L3",
    gaussian_window: "vectorize L2",
    image_in_struct: "rebuild L2",
    knapsack: "detach S1",
    life: "interior L3",
    local_alignment: "skew L3",
    neighbour_tables: "vectorize L2",
    over_relaxation: "unroll-jam L2",
    padded_convolution: "vectorize L3",
    padded_sparse_rows: "interchange",
    periodic_pairs: "except",
    pivoted_lu: "rebuild L5",
    rotated_image: "rebuild L2",
    running_triangle: "pack",
    skip_zero_product: "speculate S1",
    sliding_mean_columns: "privatize L1 line",
    stencil_with_norm: "except S3",
    strided_convolution: "unroll-jam",
    subsequence_branches: "roll L2",
    time_loop_helpers: "align L1",
}

/// LLVM makes the vectors, once the greatest change is a reduction.
#[test]
fn converge_jacobi_takes_its_maximum_in_vectors() {
    let flags = [RAW, &["-march=x86-64-v3"]].concat();
    let before = ir_of_file(repo("c-tests/everyday/converge_jacobi.c"), &flags);
    let after = lxform().args(["--auto", "--function=kernel"]).run_on(&before).text();
    let has_vector_maximum = |ir: &str| {
        let optimised =
            llvm_tool("clang").args(["-O3", "-S", "-emit-llvm", "-o-", "-xir", "-"]).run_on(ir);
        optimised.text().contains("llvm.maxnum.v4f64")
    };
    assert!(has_vector_maximum(&after) && !has_vector_maximum(&before));
}

#[test]
fn each_version_for_a_number_of_channels_computes_what_the_source_does() {
    let source = repo("c-tests/reach/channels.c");
    let before = ir_of_file(&source, &[RAW, &["-march=native"]].concat());
    let expected = output_of(&before, &["-O0"]);
    let versions = "specialize L1 L3=3; tile L2=4; otherwise L1; specialize L1 L3=1; \
                    otherwise L1; cutoff L3=5; tile L1=8";
    let schedule = format!("--schedule=grey: {versions}");
    for options in [&["--auto"][..], &[&schedule], &[&schedule, "--check"], &[&schedule, "--stats"]]
    {
        let after = lxform().args(options).run_on(&before).text();
        let changed = if options == ["--auto"] { "@blur.lxform" } else { "@grey.lxform" };
        assert!(after.contains(changed), "{options:?}");
        assert_eq!(output_of(after, &["-O1"]), expected, "{options:?}");
    }
    let c = lxform().args([&schedule, "--emit=c"]).arg(&source).run().text();
    assert!(c.contains("channels == 3") && c.contains("channels == 1"), "{c}");
    let include = format!("-I{}", repo("c-tests/reach").display());
    let rewritten = ir_of(&c, &[&include, "-march=native"]);
    assert_eq!(output_of(rewritten, &["-O1"]), expected);
}

#[test]
fn dot_products_are_exact_at_every_length_and_width() {
    let steps = |name| format!("{name}: unroll-jam L2=2; unroll-jam L1=2; dot L3\n");
    let schedule = ["mixed_bytes", "distances", "words"].map(steps).concat();
    for cpu in ["-march=x86-64", "-march=native"] {
        let before = ir_of_file(repo("c-tests/reach/dot_products.c"), &[RAW, &[cpu]].concat());
        let after = lxform().arg(format!("--schedule={schedule}")).run_on(&before).text();
        assert!(after.contains("pmadd"), "{cpu}");
        assert_eq!(output_of(after, &["-O1"]), output_of(&before, &["-O0"]), "{cpu}");
    }
}
