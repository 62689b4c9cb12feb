//! Finds LLVM 22 and its isl, and compiles the C++ that reaches what LLVM's C API lacks.

use std::path::{Path, PathBuf};
use std::process::{Command, exit};
use std::{env, fs, io};

const PACKAGES: &str = "llvm-22-dev clang-22 libpolly-22-dev libzstd-dev";

fn main() -> io::Result<()> {
    let Some(llvm_config) = find_llvm_config() else { missing("LLVM 22") };
    let ask = |flag| query(&llvm_config, flag).unwrap_or_else(|| missing("LLVM 22"));
    println!("cargo::rustc-env=LXFORM_LLVM_BINDIR={}", ask("--bindir"));

    let libdir = ask("--libdir");
    if !Path::new(&libdir).join("libPollyISL.a").exists() {
        missing("isl (libPollyISL.a)");
    }
    println!("cargo::rustc-link-search=native={libdir}");
    println!("cargo::rustc-link-lib=static=PollyISL");

    let (headers, version) = (ask("--includedir"), ask("--version"));
    if !Path::new(&headers).join("llvm/IR/Module.h").exists() {
        missing("LLVM 22's headers");
    }
    println!("cargo::rerun-if-changed=src/llvm");
    let mut sources: Vec<_> =
        fs::read_dir("src/llvm")?.map(|it| Ok(it?.path())).collect::<io::Result<_>>()?;
    sources.retain(|path| path.extension().is_some_and(|it| it == "cpp"));
    sources.sort();
    sources.iter().try_for_each(|source| compile(source, &headers, &version))?;

    let apple = env::var("CARGO_CFG_TARGET_VENDOR").is_ok_and(|it| it == "apple");
    println!("cargo::rustc-link-lib={}", if apple { "c++" } else { "stdc++" });
    Ok(())
}

/// Makes an archive of one self-contained source file, unless the last build did: LLVM's headers
/// take seconds to compile, and most edits beside the file are to Rust.
fn compile(source: &Path, headers: &str, version: &str) -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let name = format!("lxform_{}", source.file_stem().unwrap_or_default().display());
    let mut build = cc::Build::new();
    build.cpp(true).std("c++17").debug(false).cargo_metadata(false).file(source);
    build.flags(["-fno-rtti", "-fno-exceptions", "-isystem", headers]);

    let compiler = build.get_compiler();
    let (program, flags) = (compiler.path().display(), compiler.args());
    let recipe = format!("{version} {program} {flags:?}\n{}", fs::read_to_string(source)?);
    let stamp = out.join(&name).with_extension("recipe");
    if !fs::read_to_string(&stamp).is_ok_and(|last| last == recipe) {
        fs::write(&stamp, "")?;
        build.compile(&name);
        fs::write(&stamp, recipe)?;
    }
    println!("cargo::rustc-link-search=native={}", out.display());
    println!("cargo::rustc-link-lib=static={name}");
    Ok(())
}

fn find_llvm_config() -> Option<PathBuf> {
    println!("cargo::rerun-if-env-changed=LLVM_SYS_221_PREFIX");
    let prefixed =
        env::var_os("LLVM_SYS_221_PREFIX").map(|prefix| Path::new(&prefix).join("bin/llvm-config"));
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
