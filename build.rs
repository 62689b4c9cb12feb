//! Finds LLVM 22 and its isl, and compiles the C++ that reaches what LLVM's C API lacks.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::process::{Command, exit};
use std::sync::Mutex;
use std::{env, fs, io, thread};

const PACKAGES: &str = "llvm-22-dev clang-22 libpolly-22-dev libzstd-dev";
/// The sources that become shared libraries inside the command, for compilers to load.
const CARRIED: [&str; 2] = ["relay", "preload"];

fn main() -> io::Result<()> {
    let Some(llvm_config) = find_llvm_config() else { missing("LLVM 22") };
    let ask = |flag| query(&llvm_config, flag).unwrap_or_else(|| missing("LLVM 22"));
    println!("cargo::rustc-env=LXFORM_LLVM_BINDIR={}", ask("--bindir"));

    let libdir = ask("--libdir");
    let isl = Path::new(&libdir).join("libPollyISL.a");
    if !isl.exists() {
        missing("isl (libPollyISL.a)");
    }
    println!("cargo::rustc-link-search=native={libdir}");
    link_metered(&isl, Path::new(&ask("--bindir")))?;

    let (headers, version) = (ask("--includedir"), ask("--version"));
    if !Path::new(&headers).join("llvm/IR/Module.h").exists() {
        missing("LLVM 22's headers");
    }
    println!("cargo::rerun-if-changed=src/llvm");
    let mut sources = Vec::new();
    for folder in ["src/llvm/analysis", "src/llvm/host", "src/llvm/ir"] {
        for entry in fs::read_dir(folder)? {
            sources.push(entry?.path());
        }
    }
    sources.retain(|path| path.extension().is_some_and(|kind| kind == "cpp" || kind == "c"));
    sources.sort();
    in_parallel(&sources, |source| compile(source, &headers, &version))?;

    let apple = env::var("CARGO_CFG_TARGET_VENDOR").is_ok_and(|vendor| vendor == "apple");
    println!("cargo::rustc-link-lib={}", if apple { "c++" } else { "stdc++" });
    Ok(())
}

/// Does a job for each source, on as many threads as cargo was given.
fn in_parallel(
    sources: &[PathBuf],
    job: impl Fn(&Path) -> io::Result<()> + Sync,
) -> io::Result<()> {
    let threads = env::var("NUM_JOBS").ok().and_then(|jobs| jobs.parse().ok()).unwrap_or(1);
    let queue = Mutex::new(sources.iter());
    let next = || queue.lock().ok()?.next();
    let work = || std::iter::from_fn(next).try_for_each(|source| job(source));
    thread::scope(|scope| {
        let workers: Vec<_> = (0..sources.len().min(threads)).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("no job panics"))
    })
}

/// Links a copy of isl whose calls of these functions go through `src/isl/meter.c`.
fn link_metered(isl: &Path, tools: &Path) -> io::Result<()> {
    const METERED: [&str; 2] = ["isl_sioimath_mul", "isl_sioimath_gcd"];
    const DEFINER: &str = "isl_int_sioimath.c.o";
    const METER: &str = "src/isl/meter.c";
    const COPY: &str = "liblxform_isl.a";
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let run = |command: &mut Command| match command.current_dir(&out).status() {
        Ok(status) if status.success() => Ok(()),
        outcome => Err(io::Error::other(format!("{command:?} failed: {outcome:?}"))),
    };
    // Mach-O puts an underscore before each name.
    let renamings = METERED.iter().flat_map(|name| {
        ["", "_"].map(|lead| format!("--redefine-sym={lead}{name}={lead}lxform_metered_{name}"))
    });
    run(Command::new(tools.join("llvm-objcopy")).args(renamings).arg(isl).arg(COPY))?;
    // The definitions keep their names.
    run(Command::new(tools.join("llvm-ar")).arg("x").arg(isl).arg(DEFINER))?;
    let meter = cc::Build::new().file(METER).opt_level(2).debug(false).compile_intermediates();
    run(Command::new(tools.join("llvm-ar")).args(["r", COPY, DEFINER]).args(meter))?;
    println!("cargo::rerun-if-changed={METER}");
    println!("cargo::rerun-if-changed={}", isl.display());
    println!("cargo::rustc-link-search=native={}", out.display());
    println!("cargo::rustc-link-lib=static=lxform_isl");
    Ok(())
}

/// Makes a library of one source file, unless the last build did: LLVM's headers take seconds to
/// compile, and most edits beside the file are to Rust.
fn compile(source: &Path, headers: &str, version: &str) -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let stem = source.file_stem().unwrap_or_default().to_string_lossy();
    let name = format!("lxform_{stem}");
    let mut build = cc::Build::new();
    build.debug(false).cargo_metadata(false).file(source);
    if source.extension().is_some_and(|kind| kind == "cpp") {
        build.cpp(true).std("c++17").flags(["-fno-rtti", "-fno-exceptions", "-isystem", headers]);
    }

    let compiler = build.get_compiler();
    let (program, flags) = (compiler.path().display(), compiler.args());
    let recipe = format!("{version} {program} {flags:?}\n{}", with_own_headers(source)?);
    let stamp = out.join(&name).with_extension("recipe");
    let is_carried = CARRIED.contains(&&*stem);
    let shared = out.join(format!("{stem}.so"));
    if !fs::read_to_string(&stamp).is_ok_and(|last| last == recipe) {
        fs::write(&stamp, "")?;
        if is_carried {
            link_shared(compiler.to_command(), &build.compile_intermediates(), &shared)?;
        } else {
            build.compile(&name);
        }
        fs::write(&stamp, recipe)?;
    }
    if is_carried {
        let digest = BuildHasherDefault::<DefaultHasher>::new().hash_one(fs::read(shared)?);
        println!("cargo::rustc-env=LXFORM_CARRIED_{stem}={stem}-{digest:016x}.so");
    } else {
        println!("cargo::rustc-link-search=native={}", out.display());
        println!("cargo::rustc-link-lib=static={name}");
    }
    Ok(())
}

/// The text of a source, and of the headers beside it that it names.
fn with_own_headers(source: &Path) -> io::Result<String> {
    let text = fs::read_to_string(source)?;
    let names = text.lines().filter_map(|line| line.strip_prefix("#include \"")?.strip_suffix('"'));
    let own = names.filter_map(|name| fs::read_to_string(source.with_file_name(name)).ok());
    Ok(own.collect::<String>() + &text)
}

/// LLVM's symbols are left for the compiler that loads the library to supply. They are bound at
/// once, so that a compiler that lacks one fails when it is tried and not in the middle of a build.
fn link_shared(mut compiler: Command, objects: &[PathBuf], library: &Path) -> io::Result<()> {
    compiler.args(["-shared", "-fPIC", "-s", "-Wl,-z,now,-Bsymbolic-functions,--as-needed"]);
    let status = compiler.args(objects).arg("-ldl").arg("-o").arg(library).status()?;
    let failure = || io::Error::other(format!("cannot link {}", library.display()));
    status.success().then_some(()).ok_or_else(failure)
}

fn find_llvm_config() -> Option<PathBuf> {
    println!("cargo::rerun-if-env-changed=LLVM_SYS_221_PREFIX");
    let prefixed =
        env::var_os("LLVM_SYS_221_PREFIX").map(|prefix| Path::new(&prefix).join("bin/llvm-config"));
    let mut candidates =
        prefixed.into_iter().chain(["llvm-config-22".into(), "llvm-config".into()]);
    candidates
        .find(|path| query(path, "--version").is_some_and(|version| version.starts_with("22.")))
}

fn query(llvm_config: &Path, flag: &str) -> Option<String> {
    let output = Command::new(llvm_config).arg(flag).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn missing(what: &str) -> ! {
    println!("cargo::error=lxform needs {what}; on Debian: apt-get install {PACKAGES}");
    exit(0)
}
