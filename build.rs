//! Finds LLVM 22 and its isl, and compiles the C++ that reaches what LLVM's C API lacks.

use std::path::{Path, PathBuf};
use std::process::{Command, exit};

const PACKAGES: &str = "llvm-22-dev clang-22 libpolly-22-dev libzstd-dev";

fn main() {
    let Some(llvm_config) = find_llvm_config() else { missing("LLVM 22") };
    let ask = |flag| query(&llvm_config, flag).unwrap_or_else(|| missing("LLVM 22"));

    println!("cargo::rustc-env=LXFORM_LLVM_BINDIR={}", ask("--bindir"));

    let libdir = ask("--libdir");
    if !Path::new(&libdir).join("libPollyISL.a").exists() {
        missing("isl (libPollyISL.a)");
    }
    println!("cargo::rustc-link-search=native={libdir}");
    println!("cargo::rustc-link-lib=static=PollyISL");

    println!("cargo::rerun-if-changed=src/llvm/shim.cpp");
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .flag("-fno-rtti")
        .flag("-isystem")
        .flag(ask("--includedir"))
        .debug(false)
        .file("src/llvm/shim.cpp")
        .compile("lxform_shim");
}

fn find_llvm_config() -> Option<PathBuf> {
    println!("cargo::rerun-if-env-changed=LLVM_SYS_221_PREFIX");
    let prefixed = std::env::var_os("LLVM_SYS_221_PREFIX")
        .map(|prefix| Path::new(&prefix).join("bin/llvm-config"));
    let mut candidates =
        prefixed.into_iter().chain(["llvm-config-22".into(), "llvm-config".into()]);
    candidates.find(|path| query(path, "--version").is_some_and(|it| it.starts_with("22.")))
}

fn query(llvm_config: &Path, flag: &str) -> Option<String> {
    let output = Command::new(llvm_config).arg(flag).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn missing(what: &str) -> ! {
    println!("cargo::error=lxform needs {what}; on Debian: apt-get install {PACKAGES}");
    exit(0)
}
