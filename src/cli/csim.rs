//! `lxform csim`: Cache Lab's `csim-ref`, and more.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;

use super::output::{self, Output};
use super::score::{self, Format, SimulationArgs};
use crate::cache::{
    Access, ArrayId, Breakdown, CacheSpec, Config, Counter, Counts, Level, LevelResult, Names,
    Origin, Outcome, Simulation, Touch, Verdict, lackey,
};
use crate::input::ledger;

/// Where the lab's graders look for the counts.
const RESULTS: &str = ".csim_results";

#[derive(Debug, clap::Args)]
#[command(args_override_self = true)]
pub struct Args {
    /// Print what each record does
    #[arg(short)]
    verbose: bool,
    /// 2^S sets
    #[arg(short, value_name = "S", required_unless_present = "cache")]
    s: Option<u64>,
    /// E lines in each set
    #[arg(short = 'E', value_name = "E", required_unless_present = "cache")]
    e: Option<u64>,
    /// 2^B bytes in each line
    #[arg(short, value_name = "B", required_unless_present = "cache")]
    b: Option<u64>,
    /// The trace, in valgrind lackey's format; "-" is stdin
    #[arg(short, value_name = "FILE")]
    trace: PathBuf,
    /// Instead of -s, -E and -b: host, cachelab, s=6,E=8,b=6, or levels as 32K:8:64,1M:16:64
    #[arg(long, value_name = "SPEC", conflicts_with_all = ["s", "e", "b"])]
    cache: Option<CacheSpec>,
    #[command(flatten)]
    simulation: SimulationArgs,
    /// Name the BYTES from a hexadecimal ADDRESS on, for --by
    #[arg(long = "array", value_name = "NAME=ADDRESS,BYTES", value_parser = named_range)]
    arrays: Vec<(String, Range<u64>)>,
    #[arg(long, value_enum, default_value_t = Format::Text, conflicts_with = "verbose")]
    format: Format,
}

fn named_range(text: &str) -> Result<(String, Range<u64>), &'static str> {
    let parse = || {
        let (name, range) = text.rsplit_once('=')?;
        let (start, bytes) = range.split_once(',')?;
        let start =
            u64::from_str_radix(start.trim().to_lowercase().trim_start_matches("0x"), 16).ok()?;
        Some((name.to_owned(), start..start.checked_add(bytes.trim().parse().ok()?)?))
    };
    parse().ok_or("expected a name, a hexadecimal address and a size, as in A=10c100,4096")
}

impl Args {
    fn config(&self) -> Result<Config> {
        if let Some(cache) = &self.cache {
            return Ok(self.simulation.config(cache));
        }
        let [s, e, b] = [self.s, self.e, self.b].map(Option::unwrap_or_default);
        let level = Level::from_bits(s, e, b).with_context(|| format!("s={s}, E={e}, b={b}"))?;
        Ok(Config { ignore_sizes: true, ..self.simulation.config(&level.into()) })
    }

    /// The first array that holds `address`, or the one after the last.
    fn origin(&self, address: u64) -> Origin {
        let array = self.arrays.iter().take_while(|(_, range)| !range.contains(&address)).count();
        Origin { array: ArrayId(array as u32), ..Origin::default() }
    }
}

/// The process's arguments, with `csim` put in if it was started through a link of that name.
pub fn through_link(mut args: Vec<OsString>) -> Vec<OsString> {
    let name = args.first().and_then(|program| Path::new(program).file_name());
    if name.is_some_and(|name| name == "csim" || name == "csim-ref") {
        args.splice(..1, ["lxform".into(), "csim".into()]);
    }
    args
}

pub fn run(args: &Args) -> Result<()> {
    let config = args.config()?;
    ledger::note(&args.trace);
    let stdin = args.trace == Path::new("-");
    let name = if stdin { "<stdin>".to_owned() } else { args.trace.display().to_string() };
    let source: Box<dyn Read> = if stdin {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(&args.trace).context(name.clone())?)
    };
    let mut reader = lackey::Reader::new(source);
    let next = || reader.read().with_context(|| name.clone());
    let mut out = Output::create(None)?;
    let levels = match Counter::new(&config) {
        Some(counter) if !args.verbose => count(next, counter)?,
        _ => simulate(next, &config, args, &mut out)?,
    };

    let mut names = Names::default();
    if !args.arrays.is_empty() {
        names.arrays =
            args.arrays.iter().map(|array| array.0.clone()).chain(["(other)".into()]).collect();
    }
    let breakdown = |level| Breakdown::new(level, &names, &args.simulation.by);
    summarise(&mut out, &levels.iter().map(breakdown).collect_vec(), args)?;
    out.commit()?;
    let Counts { hits, misses, evictions } = levels[0].counts;
    output::write(Some(RESULTS.as_ref()), format!("{hits} {misses} {evictions}\n").as_bytes())
}

fn count(
    mut next: impl FnMut() -> Result<Option<Access>>,
    mut counter: Counter,
) -> Result<Vec<LevelResult>> {
    while let Some(access) = next()? {
        counter.feed(access);
    }
    Ok(counter.finish())
}

fn simulate(
    mut next: impl FnMut() -> Result<Option<Access>>,
    config: &Config,
    args: &Args,
    out: &mut Output,
) -> Result<Vec<LevelResult>> {
    let (mut simulation, mut touches) = (Simulation::new(config), Vec::new());
    while let Some(access) = next()? {
        touches.clear();
        simulation.feed(access, &args.origin(access.address), |touch| touches.push(touch))?;
        if args.verbose {
            narrate(out, access, &touches)?;
        }
    }
    let mut narrated = Ok(());
    let levels = simulation.finish(|access, touches| {
        if args.verbose && narrated.is_ok() {
            narrated = narrate(out, access, touches);
        }
    });
    Ok(narrated.map(|()| levels)?)
}

/// One line of `-v`, unless the access has been put off.
fn narrate(out: &mut impl Write, access: Access, touches: &[Touch]) -> io::Result<()> {
    if touches.is_empty() {
        return Ok(());
    }
    write!(out, "{} {:x},{} ", access.kind.letter(), access.address, access.size)?;
    for touch in touches {
        let outcome = match touch.outcome {
            Outcome::Hit => "hit ",
            Outcome::Miss => "miss ",
            Outcome::Eviction(_) => "miss eviction ",
        };
        out.write_all(outcome.as_bytes())?;
        match touch.verdict {
            Some(Verdict::Hit) | None => {}
            Some(class) => write!(out, "({class}, set {}) ", touch.set)?,
        }
    }
    out.write_all(b"\n")
}

fn summarise(out: &mut impl Write, levels: &[Breakdown], args: &Args) -> Result<()> {
    if args.format == Format::Json {
        let report =
            serde_json::json!({"version": 1, "policy": args.simulation.policy, "levels": levels});
        return Ok(out.write_all(&score::json(&report)?)?);
    }
    for (depth, level) in (1..).zip(levels) {
        if depth > 1 && level.classes.is_some() {
            writeln!(out)?;
        }
        if levels.len() > 1 {
            write!(out, "L{depth} ")?;
        }
        let Counts { hits, misses, evictions } = level.counts;
        write!(out, "hits:{hits} misses:{misses} evictions:{evictions}\n{level}")?;
    }
    Ok(())
}
