//! `lxform explain`: a worked solution for each nest.

use std::path::PathBuf;

use anyhow::Result;

use super::args::{InputArgs, PlanArgs};
use super::{output, score};
use crate::driver;
use crate::explain::{self, Sizes};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(Debug, clap::Args)]
#[command(args_override_self = true)]
pub struct Args {
    #[command(flatten)]
    input: InputArgs,
    /// The form of the answer
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Write here, not to stdout
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Check the new order by enumerating a small instance, with sizes from --arg
    #[arg(long)]
    verify: bool,
    #[command(flatten)]
    plan: PlanArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let mut options = args.plan.options()?;
    options.auto |= !options.transforms();
    let module = args.input.load()?;
    let studies = driver::study(&module, &options)?;
    let sizes = args.verify.then(|| Sizes::strict(&options.args, &studies)).transpose()?;
    let explanation = explain::explain(&studies, sizes.as_ref())?;
    let bytes = match args.format {
        Format::Text => explanation.to_string().into_bytes(),
        Format::Json => score::json(&explanation)?,
    };
    output::write(args.output.as_deref(), &bytes)
}
