//! The main job: IR in, transformed IR out.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::input::InputArgs;
use super::output::Output;
use super::remarks::RemarkArgs;
use super::score::ScoreArgs;
use crate::backend::c;
use crate::clock;
use crate::driver::flags::PlanArgs;
use crate::driver::{self, Study};
use crate::explain::{self, Stage};
use crate::remark::Remark;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: InputArgs,
    /// Write here, not to stdout; bitcode if FILE ends in .bc
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write text IR, whatever the output's name
    #[arg(short = 'S')]
    text: bool,
    /// Write the changed functions as C, and not the IR
    #[arg(long, value_enum, value_name = "c", hide_possible_values = true, conflicts_with_all = ["text", "check"])]
    emit: Option<Language>,
    /// Write the chosen steps, for --schedule @FILE
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    save_schedule: Option<PathBuf>,
    /// Print what these stages make of each region on stderr
    #[arg(long, value_enum, value_name = "STAGE", value_delimiter = ',', hide_short_help = true)]
    print: Vec<Stage>,
    #[command(flatten)]
    plan: PlanArgs,
    #[command(flatten)]
    score: ScoreArgs,
    #[command(flatten)]
    remarks: RemarkArgs,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Language {
    C,
}

pub fn run(args: &Args) -> Result<()> {
    let mut options = args.plan.options()?;
    let module = args.input.load()?;
    let profile = args.remarks.profile(&module);
    let before = args.score.keep(&module)?;
    if options.by_clock {
        let tuned = clock::tune(&module, &options)?;
        if args.print.contains(&Stage::Candidates) {
            tuned.trials.iter().for_each(|trial| eprintln!("{trial}"));
        }
        options = options.with_schedule(&tuned.schedule);
    }
    options.explains = args.remarks.wants_reasons();
    if args.emit.is_some() {
        ensure!(
            c::suits(&module),
            "--emit c needs a target whose `long` and pointers have 64 bits"
        );
        options = args.input.with_c(options)?;
    }
    let outcome = driver::optimise(&module, &options)?;
    for (study, &stage) in outcome.studies.iter().cartesian_product(&args.print) {
        eprint!("{}", explain::print(study, stage));
    }
    for remark in outcome.remarks.iter().filter(|remark| remark.name == Remark::NO_CHANGE) {
        eprintln!("warning: in {}, {}", remark.function, remark.message);
    }
    let remarks_file = args.remarks.report(&outcome.remarks, &profile)?;
    let measured =
        before.map(|before| args.score.measure(&before, &module, &args.plan, &outcome.remarks));
    let measured = measured.transpose()?.unwrap_or_default();

    // Every file is written before any replaces its predecessor.
    let path = args.output.as_deref();
    let mut output = Output::create(path)?;
    let named_bc = path
        .and_then(Path::extension)
        .is_some_and(|extension| extension.eq_ignore_ascii_case("bc"));
    output.fill(&match args.emit {
        Some(Language::C) => as_c(&outcome.studies, options.source.as_deref())?,
        None if named_bc && !args.text => module.to_bitcode(),
        None => module.to_text().into(),
    })?;
    let saved =
        args.save_schedule.as_deref().map(|path| save(path, &outcome.studies)).transpose()?;
    remarks_file
        .into_iter()
        .chain(measured)
        .chain(saved)
        .chain([output])
        .try_for_each(Output::commit)
}

/// In a source file, a function that cannot be written stays as it is. Without one it would be lost.
fn as_c(studies: &[Study], source: Option<&c::Source>) -> Result<Vec<u8>> {
    let listings = studies
        .iter()
        .filter(|study| study.changes())
        .filter_map(|study| study.listing.as_ref())
        .collect_vec();
    if listings.is_empty() {
        eprintln!("warning: no loop has changed");
    }
    let (text, left_out) = c::file(&listings, source);
    for (function, why) in left_out {
        ensure!(source.is_some(), "{function} cannot be written as C: {why}");
        eprintln!("warning: {function} stays as it is in the source: {why}");
    }
    Ok(text)
}

/// A line for each function that changed.
fn save(path: &Path, studies: &[Study]) -> Result<Output> {
    let mut file = Output::create(Some(path))?;
    let lines = studies.iter().filter_map(explain::replay).map(|line| line + "\n");
    file.fill(lines.collect::<String>().as_bytes())?;
    Ok(file)
}
