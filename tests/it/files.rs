//! Input however it was saved, input that is broken, and output that is whole or absent.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Stdio;

use crate::support::{Run, Scratch, ir_of, llvm_tool, lxform};

const SOURCE: &str = "double a[64][64];
void f(void) { for (int j = 0; j < 64; j++) for (int i = 0; i < 64; i++) a[i][j] += 1; }";
const SMALL: &str = "define void @f() {\n  ret void\n}\n";
const UNDOMINATED: &str =
    "define i32 @f() {\n %a = add i32 %b, 1\n %b = add i32 %a, 1\n ret i32 %a\n}\n";

fn bitcode_of(ir: &str) -> Vec<u8> {
    llvm_tool("llvm-as").run_on(ir).stdout
}

/// The message for input that must be refused.
#[track_caller]
fn refusal(input: impl AsRef<[u8]>) -> String {
    let scratch = Scratch::new();
    scratch.write("out.ll", "kept");
    let done = scratch.lxform().args(["--interchange", "-o", "out.ll"]).attempt_on(input);
    assert_eq!(done.status, Some(1), "{}", done.stderr);
    assert!(done.stderr.starts_with("error: "), "{}", done.stderr);
    assert_eq!(scratch.read("out.ll"), "kept");
    assert_eq!(fs::read_dir(scratch.dir()).unwrap().count(), 1);
    done.stderr
}

#[test]
fn every_form_of_the_same_ir_gives_the_same_result() {
    let text = ir_of(SOURCE, &[]);
    let result = |ir: &[u8]| lxform().arg("--interchange").run_on(ir).text();
    let expected = result(text.as_bytes());
    assert_eq!(result(text.replace('\n', "\r\n").as_bytes()), expected);
    assert_eq!(result(format!("\u{feff}; a banner\n\n{text}").as_bytes()), expected);
    assert_eq!(bitcode_of(&result(&bitcode_of(&text))), bitcode_of(&expected));
}

#[test]
fn source_goes_through_clang_with_the_flags_after_two_dashes() {
    let scratch = Scratch::new();
    scratch.write("a b.c", "\u{feff}int NAME(void) {\r\n return 1; }\r\n");
    scratch.write("@a.CPP", "namespace n { int f() { return 1; } }");
    scratch.write("bad.c", "int f( {");
    assert!(scratch.lxform().args(["a b.c", "--", "-DNAME=g"]).run().text().contains("@g()"));
    assert!(scratch.lxform().arg("@a.CPP").run().text().contains("@_ZN1n1fEv"));
    let bad = scratch.lxform().arg("bad.c").attempt();
    assert_eq!(bad.status, Some(1));
    assert!(bad.stderr.starts_with("bad.c:1:8: error:"), "{}", bad.stderr);
}

#[test]
fn optnone_goes_unless_it_is_kept() {
    let ir = ir_of(SOURCE, &[]);
    assert!(!lxform().run_on(&ir).text().contains("optnone"));
    assert!(lxform().arg("--keep-optnone").run_on(&ir).text().contains("optnone"));
}

#[test]
fn broken_input_is_explained() {
    assert!(
        refusal("define void @f() {\n  rett void\n}").starts_with("error: <stdin>:2:3: expected")
    );
    assert!(refusal(UNDOMINATED).contains("does not dominate"));
    assert!(refusal("\n").contains("is empty"));
    assert!(refusal(SOURCE).contains("is C or C++"));
    assert!(refusal(b"\xFF\xFEd\0e\0").contains("UTF-16"));
    assert!(refusal(b"\x7FELF\x02\x01").contains("-emit-llvm"));
    let bitcode = bitcode_of(&ir_of(SOURCE, &[]));
    refusal(&bitcode[..bitcode.len() / 2]);

    let missing = lxform().arg("no-such.ll").attempt();
    assert_eq!(missing.status, Some(1));
    assert!(missing.stderr.starts_with("error: cannot read no-such.ll: No such file"));
}

#[test]
fn an_abort_inside_llvms_parser_is_a_message() {
    let flag = "!llvm.module.flags = !{!0}\n!0 = !{i32 2, !\"Debug Info Version\", i32 3}\n";
    assert!(refusal(format!("{UNDOMINATED}{flag}")).contains("does not dominate"));
}

#[test]
fn a_stack_overflow_inside_llvms_parser_is_a_message() {
    assert!(refusal(format!("@g = global {}", "{".repeat(5_000_000))).contains("could not read"));
}

#[test]
fn damaged_bitcode_never_ends_in_a_signal() {
    let bitcode = bitcode_of(&ir_of(SOURCE, &["-g"]));
    for at in (8..bitcode.len()).step_by(bitcode.len() / 40) {
        let mut damaged = bitcode.clone();
        damaged[at] ^= 0x55;
        let done = lxform().attempt_on(damaged);
        let explained = done.status == Some(1) && done.stderr.contains("error: ");
        assert!(explained || done.status == Some(0), "byte {at}: {done:?}");
    }
}

#[test]
fn ir_from_a_newer_llvm_is_named_as_such() {
    let made_by = |compiler| format!("{SMALL}!llvm.ident = !{{!0}}\n!0 = !{{!\"{compiler}\"}}\n");
    assert!(refusal(made_by("Debian clang version 23.1.0")).contains("comes from LLVM 23"));
    lxform().run_on(made_by("Apple clang version 26.0.0"));

    // Bitcode spells "LLVM22" in six bits a character, from an offset that is no multiple of 8.
    let mut bitcode = bitcode_of(SMALL);
    let char6 = [37, 37, 47, 38, 54, 54];
    let bit = |at: usize| bitcode[at / 8] >> (at % 8) & 1;
    let spelt = |start| (0..36).all(|at| bit(start + at) == char6[at / 6] >> (at % 6) & 1);
    let last_digit = (0..400).find(|&start| spelt(start)).unwrap() + 30;
    bitcode[last_digit / 8] |= 1 << (last_digit % 8);
    assert!(refusal(bitcode).contains("comes from LLVM 23"));
}

#[test]
fn the_outputs_name_chooses_its_form() {
    let scratch = Scratch::new();
    scratch.lxform().args(["-o", "a.bc"]).run_on(SMALL);
    assert!(fs::read(scratch.path("a.bc")).unwrap().starts_with(b"BC\xC0\xDE"));
    scratch.lxform().args(["a.bc", "-S", "-o", "b.bc"]).run();
    assert!(scratch.read("b.bc").contains(SMALL));
    for stdout in ["-", "/dev/stdout"] {
        assert!(scratch.lxform().args(["-o", stdout]).run_on(SMALL).text().contains(SMALL));
    }
}

#[test]
fn replacing_a_file_keeps_its_links_and_mode() {
    let scratch = Scratch::new();
    let real = scratch.write("in/real.ll", "old");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink("real.ll", scratch.path("in/link.ll")).unwrap();
    scratch.lxform().args(["-o", "in/link.ll"]).run_on(SMALL);
    assert!(scratch.read("in/real.ll").contains(SMALL));
    assert_eq!(fs::metadata(real).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn if_one_file_cannot_be_written_none_is() {
    let scratch = Scratch::new();
    for output in ["no-such-folder/a.ll", "/dev/full"] {
        let done =
            scratch.lxform().args(["-pass-remarks-output=r", "-o", output]).attempt_on(SMALL);
        assert_eq!(done.status, Some(1));
        assert!(done.stderr.starts_with(&format!("error: cannot write {output}: ")));
        assert_eq!(fs::read_dir(scratch.dir()).unwrap().count(), 0);
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let scratch = Scratch::new();
    // Larger than a pipe's buffer, in case another test's child holds the reading end for a moment.
    let input = scratch.write("a.ll", format!("module asm \"{}\"", "x".repeat(1 << 20)));
    let mut child =
        lxform().arg(input).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let done = child.wait_with_output().unwrap();
    assert_eq!((done.status.code(), &done.stderr[..]), (Some(0), &b""[..]));
}
