//! The pass plugin, inside the real opt and clang.

use std::process::Command;

use crate::remarks::{PASSED, TWO_NESTS};
use crate::support::{RAW, Run, Scratch, ir_of_file, llvm_tool, lxform, plugin, repo};

fn opt(passes: &str) -> Command {
    let mut opt = llvm_tool("opt");
    opt.arg("-load-pass-plugin").arg(plugin()).args(["-S", "-passes", passes]);
    opt
}

fn clang(scratch: &Scratch) -> Command {
    let mut clang = llvm_tool("clang");
    clang.current_dir(scratch.dir()).arg(format!("-fpass-plugin={}", plugin().display()));
    clang.env_remove("LXFORM_FLAGS");
    clang
}

#[test]
fn under_opt_it_does_what_the_command_does() {
    let ir = ir_of_file(repo("c-tests/nests/swap_global_const.c"), RAW);
    let command = lxform().args(["--interchange", "--tile=8,4", "--force"]).run_on(&ir).text();
    assert_eq!(opt("lxform<interchange;tile=8+4;force>").run_on(&ir).text(), command);
    assert_ne!(opt("verify").run_on(&ir).text(), command);
}

#[test]
fn opt_prints_and_saves_the_remarks() {
    let scratch = Scratch::new();
    scratch.write("a.c", TWO_NESTS);
    let ir = scratch.lxform().arg("a.c").run().stdout;
    let mut opt = opt("lxform<interchange>,default<O1>");
    // The default pipeline runs the pass again, and `--auto` would reverse the second nest.
    opt.current_dir(scratch.dir())
        .env("LXFORM_FLAGS", "--interchange")
        .args(["-pass-remarks=loop-interchange", "-pass-remarks-output=r"]);
    assert_eq!(opt.run_on(ir).stderr, format!("{PASSED}\n"));
    assert!(scratch.read("r").contains("Name:            Witness"));
}

#[test]
fn clang_shows_remarks_at_the_source_even_in_a_header() {
    let scratch = Scratch::new();
    scratch.write(
        "body.h",
        "for (int j = 0; j < 256; j++)\n for (int i = 0; i < 256; i++) a[i][j]++;",
    );
    scratch.write("a.c", "int a[256][256];\nvoid f(void) {\n#include \"body.h\"\n}");
    let remarks =
        |level| clang(&scratch).args([level, "-c", "a.c", "-Rpass=loop-interchange"]).run();
    let expected =
        "body.h:2:2: remark: Loop interchanged with enclosing loop. [-Rpass=loop-interchange]";
    assert!(remarks("-O3").stderr.contains(expected));
    assert_eq!(remarks("-O0").stderr, "");
}

#[test]
fn programs_built_with_it_print_the_same() {
    let scratch = Scratch::new();
    for name in ["swap_depth3", "dist_scalar_temporary", "keep_float_sum"] {
        let source = repo(&format!("c-tests/nests/{name}.c"));
        let output = |mut clang: Command| {
            clang.arg(&source).args(["-O3", "-w", "-lm", "-o"]).arg(scratch.path(name)).run();
            Command::new(scratch.path(name)).run().text()
        };
        assert_eq!(output(clang(&scratch)), output(llvm_tool("clang")), "{name}");
    }
}

#[test]
fn under_clang_it_gives_the_commands_machine_code() {
    let source = repo("c-tests/kernels/column_solves.c");
    let assembly = ["-O3", "-S", "-o-"];
    let ir = ir_of_file(&source, &["-O3", "-Xclang", "-disable-llvm-passes"]);
    let ir = lxform().arg("--auto").run_on(ir).stdout;
    let piped = llvm_tool("clang").args(assembly).args(["-xir", "-"]).run_on(ir).text();
    let plugged = clang(&Scratch::new()).args(assembly).arg(&source).run().text();
    let plain = llvm_tool("clang").args(assembly).arg(&source).run().text();

    let instructions = |text: &str| -> Vec<String> {
        let code = text.lines().filter_map(|line| line.strip_prefix('\t')?.split('#').next());
        code.filter(|line| !line.starts_with('.')).map(|line| line.trim().to_owned()).collect()
    };
    assert_eq!(instructions(&plugged), instructions(&piped));
    assert_ne!(instructions(&plugged), instructions(&plain));
}

#[test]
fn bad_options_are_the_hosts_errors() {
    let done = opt("lxform<sideways>").attempt_on("");
    assert_eq!(done.status, Some(1));
    assert!(done.stderr.contains("lxform: unexpected argument '--sideways'"), "{}", done.stderr);

    let scratch = Scratch::new();
    scratch.write("a.c", TWO_NESTS);
    let done = clang(&scratch).env("LXFORM_FLAGS", "--tile=0").args(["-O2", "-c", "a.c"]).attempt();
    assert_eq!(done.status, Some(1));
    assert!(
        done.stderr.starts_with("error: lxform: LXFORM_FLAGS: invalid value"),
        "{}",
        done.stderr
    );
    assert!(!scratch.path("a.o").exists());
}

#[test]
fn a_schedule_in_the_source_is_carried_out_or_refused_at_its_line() {
    let (scratch, source) = (Scratch::new(), repo("tests/cases/teaching/annotated_schedule.c"));
    let compile = |flag| clang(&scratch).args(["-O2", "-c", flag]).arg(&source).attempt();
    let (done, refused) = (compile("-Rpass-analysis=lxform"), compile("-DWRONG"));
    assert!(done.stderr.contains("Schedule: reverse L2; interchange L2 L1"), "{}", done.stderr);
    let has_witness = refused.stderr.contains(".c:14") && refused.stderr.contains("writes A[1][1]");
    assert!(refused.status == Some(1) && has_witness, "{}", refused.stderr);
}
