//! The way into clang and flang, which share a driver: `-fpass-plugin=`.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::ExitStatus;

use anyhow::Result;

use super::arguments::Arguments;
use super::cache::{self, Offered};
use super::service::Optimiser;
use super::{Compiler, Unserved, attend, libomp, plainly, probe, warn_unserved};
use crate::driver::Options;
use crate::llvm::{self, relay};
use crate::toolchain::{banner, locate, own_program};

#[derive(Clone, Copy)]
enum Driver {
    Clang,
    Flang,
}

pub fn run(compiler: &Compiler, args: &[OsString], options: Options) -> Result<ExitStatus> {
    let seen = Arguments::of_driver(args);
    let is_front_end =
        |mode: &OsString| mode == "-fc1" || mode.to_string_lossy().starts_with("-cc1");
    if seen.has("-###") || args.first().is_some_and(is_front_end) {
        return plainly(compiler, args);
    }
    let mut options = seen.restrict(options);
    let mut prepare = || {
        let plugin = Offered::new(&relay::PLUGIN)?;
        let driver = identify(compiler, &plugin)?;
        let args = libomp::for_driver(compiler, args, &mut options);
        let mut added = driver.arguments(&plugin, &cache::fingerprint(&options));
        driver.ask_for_source(&mut added, &seen, &options);
        Ok::<_, Unserved>((Optimiser::new(options.clone())?, added, args, plugin))
    };
    let (optimiser, added, args, _plugin) = match prepare() {
        Ok(prepared) => prepared,
        Err(why) => {
            warn_unserved(compiler, &why);
            return plainly(compiler, args);
        }
    };
    // The driver keeps no record of its brackets around options that may go unused.
    let recorded = added.iter().filter(|arg| !arg.ends_with("-no-unused-arguments"));
    let mut command = compiler.command();
    command.args(&added).args(args);
    command
        .env(relay::ARGUMENTS, recorded.clone().map(|arg| format!(" {arg}")).collect::<String>());
    let status = attend(compiler, command, &optimiser)?;
    if let Some(database) = seen.value("-MJ") {
        strike(&recorded.map(|arg| format!(", \"{arg}\"")).collect::<String>(), database.as_ref());
    }
    Ok(status)
}

impl Driver {
    /// What loads the plugin. The fingerprint does nothing, except that ccache sees it.
    fn arguments(self, plugin: &Offered, fingerprint: &str) -> Vec<String> {
        let load = format!("-fpass-plugin={plugin}");
        match self {
            Self::Flang => vec![load],
            Self::Clang => vec![
                "--start-no-unused-arguments".into(),
                "-Xclang".into(),
                load,
                format!("-fplugin-arg-lxform-{fingerprint}"),
                "--end-no-unused-arguments".into(),
            ],
        }
    }

    /// Has clang keep the names and lines that remarks show or the program reports. Neither changes
    /// the object.
    fn ask_for_source(self, added: &mut Vec<String>, seen: &Arguments, options: &Options) {
        let Self::Clang = self else { return };
        let shows = ["-Rpass", "-fsave-optimization-record", "-foptimization-record-"];
        let has = |start: &str| seen.has(start) || seen.value(start).is_some();
        let writes_names = has("-emit-llvm") || has("-flto") || has("-save-temps");
        let reports = options.check || options.stats;
        let needs_names = reports || shows.into_iter().any(has);
        let names = (needs_names && !writes_names).then_some("-fno-discard-value-names");
        // Any pattern for remarks makes clang track lines. The user's own comes later, and prevails.
        let lines = reports.then_some("-Rpass=no-such-pass");
        added.splice(1..1, names.into_iter().chain(lines).map(String::from));
    }

    /// A source with a loop, and the flags that read it from stdin.
    fn sample(self) -> (&'static str, [&'static str; 2]) {
        match self {
            Self::Clang => ("void f(int *a, int n) { while (n--) a[n] = 0; }", ["-xc", "-"]),
            Self::Flang => (
                "subroutine f(a, n)\ninteger a(n)\ndo i = 1, n\na(i) = i\nend do\nend\n",
                ["-xf95", "-"],
            ),
        }
    }
}

/// A compiler of the LLVM that lxform was built with is taken at its name. Any other is asked what
/// it is, and tried once, because a plugin that does not load would fail the build.
fn identify(compiler: &Compiler, plugin: &Offered) -> Result<Driver, Unserved> {
    let named = |name: &str| match name {
        _ if name.contains("flang") => Some(Driver::Flang),
        _ => name.contains("clang").then_some(Driver::Clang),
    };
    if let Some(driver) = own_program(compiler.program()).as_deref().and_then(named) {
        return Ok(driver);
    }
    let banner = banner(compiler.uncached().arg("--version")).unwrap_or_default();
    let (vendor, version) = banner.split_once(" version ").ok_or(Unserved::Foreign)?;
    let driver = named(vendor).ok_or(Unserved::Foreign)?;
    let major = version.split('.').next().unwrap_or_default();
    if major.parse() != Ok(llvm::MAJOR) {
        return Err(Unserved::OtherLlvm(major.into()));
    }
    let loads = cache::passes((&banner, locate(compiler.program())), || {
        let (source, language) = driver.sample();
        let mut command = compiler.uncached();
        command.args(driver.arguments(plugin, "probe")).args(["-O2", "-S", "-o", "-"]);
        probe(command.args(language), source)
    });
    if loads { Ok(driver) } else { Err(Unserved::NoPlugins) }
}

/// Takes lxform's arguments out of a compilation database, which other tools will replay.
fn strike(added: &str, database: &Path) {
    let text = database.is_file().then(|| fs::read_to_string(database).ok()).flatten();
    if let Some(text) = text.filter(|text| text.contains(added)) {
        let _ = fs::write(database, text.replace(added, ""));
    }
}
