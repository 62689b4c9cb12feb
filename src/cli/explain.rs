//! `lxform explain`: a worked solution for each nest.

use std::path::PathBuf;

use anyhow::Result;

use super::input::InputArgs;
use super::trace::RunArgs;
use super::{output, score};
use crate::cache::CacheSpec;
use crate::driver::flags::PlanArgs;
use crate::driver::{self, Options, Study};
use crate::explain::{self, Measurement, Setting, Sizes};
use crate::llvm::Module;
use crate::report::html::{Misses, Page};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Html,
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
    /// Show how each dependence, verdict and bound is derived
    #[arg(long)]
    working: bool,
    /// Leave the cache misses out of the HTML page; for them the input is run
    #[arg(long)]
    no_run: bool,
    #[command(flatten)]
    plan: PlanArgs,
    #[command(flatten)]
    run: RunArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let mut options = args.plan.options()?;
    options.auto |= !options.transforms();
    let module = args.input.load()?;
    if options.by_clock {
        options = options.with_schedule(&crate::clock::tune(&module, &options)?.schedule);
    }
    let studies = driver::study(&module, &args.input.with_c(options.clone())?)?;
    let sizes = args.verify.then(|| Sizes::strict(&options.args, &studies)).transpose()?;
    let explanation = explain::explain(&studies, sizes.as_ref(), args.working)?;
    let bytes = match args.format {
        Format::Text => explanation.to_string().into_bytes(),
        Format::Json => score::json(&explanation)?,
        Format::Html => {
            let name =
                args.input.input.as_ref().map_or("-".into(), |path| path.display().to_string());
            let cache =
                &options.cache.clone().unwrap_or_else(|| CacheSpec::for_target(&module.triple()));
            let runs = !args.no_run && !studies.is_empty();
            let misses = runs.then(|| measure(args, &module, &options, &studies, cache));
            let addresses = misses.as_ref().map_or(&[][..], |misses| &misses.addresses);
            let setting = Setting { sizes: &Sizes::lenient(&options.args), cache, addresses };
            let page = Page {
                title: format!("lxform explain {name}"),
                files: explain::files(&explanation),
                pictures: explain::pictures(&studies, setting.sizes),
                playgrounds: explain::playgrounds(&studies, &setting),
                misses,
                explanation: &explanation,
            };
            page.render().into_bytes()
        }
    };
    output::write(args.output.as_deref(), &bytes)
}

/// The rest of the page is of use even if the input cannot be run.
fn measure(
    args: &Args,
    module: &Module,
    options: &Options,
    studies: &[Study],
    cache: &CacheSpec,
) -> Misses {
    let mut misses = Misses::default();
    let tracer = args.run.tracer(module, cache, options.function.as_ref(), &options.args);
    let done = tracer.and_then(|ready| {
        Measurement { module, options, studies, cache, tracer: &ready }.fill(&mut misses)
    });
    misses.doubts.iter().for_each(|doubt| eprintln!("warning: {doubt}"));
    if let Err(error) = done {
        eprintln!("warning: the page lacks cache misses: {error:#}");
        misses.problem = Some(format!("Not measured: {error:#}."));
    }
    misses
}
