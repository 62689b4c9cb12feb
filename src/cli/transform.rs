//! The main job: IR in, transformed IR out.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::input::InputArgs;
use super::output::Output;
use super::remarks::RemarkArgs;
use super::score::ScoreArgs;
use crate::driver;
use crate::driver::flags::PlanArgs;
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
    #[command(flatten)]
    plan: PlanArgs,
    #[command(flatten)]
    score: ScoreArgs,
    #[command(flatten)]
    remarks: RemarkArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let options = args.plan.options()?;
    let module = args.input.load()?;
    let profile = args.remarks.profile(&module);
    let before = args.score.keep(&module)?;
    let outcome = driver::optimise(&module, &options)?;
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
    let named_bc = path.and_then(Path::extension).is_some_and(|it| it.eq_ignore_ascii_case("bc"));
    let ir = if named_bc && !args.text { module.to_bitcode() } else { module.to_text().into() };
    output.fill(&ir)?;
    remarks_file.into_iter().chain(measured).chain([output]).try_for_each(Output::commit)
}
