//! `lxform lab`: Cache Lab's `test-trans` and grading driver.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

use super::output::{self, Output};
use super::score::Format;
use crate::cache::{Breakdown, Counts, Detail, Topic, lackey, table};
use crate::explain;
use crate::lab::{self, Attempt, GRADED, Shape, SimulatorCase, Submission, Violation};
use crate::report::html;

/// The misses that the lab's tools report for a wrong transpose.
const INVALID: u64 = i32::MAX as u64;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The student's file, which defines registerFunctions
    #[arg(default_value = "trans.c")]
    source: PathBuf,
    /// Test one size as test-trans does: the columns of A
    #[arg(short = 'M', value_name = "COLUMNS", requires = "n", value_parser = dimension())]
    m: Option<u16>,
    /// The rows of A
    #[arg(short = 'N', value_name = "ROWS", requires = "m", value_parser = dimension())]
    n: Option<u16>,
    /// Test only the function with this number, counting from 0
    #[arg(short = 'F', value_name = "NUMBER", requires = "m")]
    only: Option<usize>,
    /// Break the misses down
    #[arg(long, value_name = "TOPIC,..", value_delimiter = ',', requires = "m")]
    by: Vec<Topic>,
    /// Draw which elements of A and B miss
    #[arg(long, requires = "m", conflicts_with = "format")]
    map: bool,
    /// Write the same maps as a web page
    #[arg(long, value_name = "FILE", requires = "m")]
    html: Option<PathBuf>,
    /// Write the accesses of function K to trace.fK
    #[arg(long, requires = "m")]
    keep_traces: bool,
    /// Grade this simulator too, on the traces in the folder `traces` beside SOURCE
    #[arg(long, value_name = "PROGRAM", conflicts_with = "m")]
    csim: Option<PathBuf>,
    /// Add Autolab's AUTORESULT_STRING
    #[arg(short = 'A', conflicts_with_all = ["m", "format"])]
    autolab: bool,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// The time allowed for each run of a function
    #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..))]
    timeout: u64,
    /// Flags for clang
    #[arg(last = true, value_name = "CLANG FLAGS")]
    clang_flags: Vec<OsString>,
}

fn dimension() -> clap::builder::RangedI64ValueParser<u16> {
    clap::value_parser!(u16).range(1..=256)
}

/// The JSON report; `docs/cachelab.md` describes its fields.
#[derive(Serialize)]
struct Report {
    version: u32,
    submission: Option<usize>,
    functions: Vec<Tested>,
    warnings: Vec<Warning>,
    #[serde(skip_serializing_if = "Option::is_none")]
    simulator: Option<Vec<SimulatorCase>>,
    points: f64,
    max_points: u32,
}

#[derive(Serialize)]
struct Tested {
    index: usize,
    description: String,
    results: Vec<Outcome>,
}

#[derive(Serialize)]
struct Outcome {
    #[serde(flatten)]
    shape: Shape,
    correct: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(flatten)]
    breakdown: Option<Breakdown>,
    #[serde(skip_serializing_if = "Option::is_none")]
    points: Option<f64>,
    #[serde(skip)]
    timed_out: bool,
    #[serde(skip)]
    maps: String,
    #[serde(skip)]
    pictures: Option<html::Maps>,
}

impl Outcome {
    fn misses(&self) -> Option<u64> {
        self.breakdown.as_ref().map(|breakdown| breakdown.counts.misses)
    }

    fn misses_text(&self) -> String {
        self.misses().map_or("invalid".to_owned(), |misses| misses.to_string())
    }
}

#[derive(Serialize)]
struct Warning {
    #[serde(flatten)]
    violation: Violation,
    message: String,
}

impl Report {
    fn graded(&self) -> Option<&Tested> {
        self.functions.iter().find(|function| Some(function.index) == self.submission)
    }

    fn simulator_points(&self) -> Option<u32> {
        Some(self.simulator.as_ref()?.iter().map(|case| case.points).sum())
    }
}

/// Returns the exit status, which is 0 for a wrong transpose too, as the lab's is.
pub fn run(args: &Args) -> Result<u8> {
    let timeout = Duration::from_secs(args.timeout);
    let conditions = lab::Conditions { clang_flags: &args.clang_flags, timeout, confined: false };
    let submission = Submission::compile(&lab::Compiler::find()?, &args.source, &conditions)?;
    let one_size = args.m.zip(args.n).map(|(m, n)| Shape { m, n });
    let shapes = one_size.map_or(GRADED.map(|graded| graded.shape).into(), |shape| vec![shape]);
    let mut report = test(args, &submission, &shapes)?;
    if let Some(path) = &args.html {
        output::write(Some(path), page(&args.source, &mut report).as_bytes())?;
    }
    let timed_out = report.functions.iter().any(|function| function.results[0].timed_out);

    let mut out = Output::create(None)?;
    if args.format == Format::Json {
        serde_json::to_writer_pretty(&mut out, &report)?;
        writeln!(out)?;
    } else {
        warn(&report);
        match one_size {
            Some(_) => as_test_trans(&mut out, &report, submission.descriptions.len())?,
            None => as_driver(&mut out, &report, args.autolab)?,
        }
    }
    out.commit()?;
    Ok((one_size.is_some() && timed_out).into())
}

fn test(args: &Args, submission: &Submission, shapes: &[Shape]) -> Result<Report> {
    let count = submission.descriptions.len();
    if let Some(only) = args.only {
        anyhow::ensure!(only < count, "there is no function {only}: {count} are registered");
    }
    let detail = if args.map || args.html.is_some() {
        Detail::Elements
    } else {
        super::score::detail_for(&args.by)
    };
    let mut functions = Vec::new();
    for (index, description) in submission.descriptions.iter().enumerate() {
        if args.only.is_none_or(|only| only == index) {
            let result =
                |&shape| outcome(args, index, shape, submission.attempt(index, shape, detail)?);
            let results = shapes.iter().map(result).try_collect()?;
            functions.push(Tested { index, description: description.clone(), results });
        }
    }
    let warning = |violation: Violation| Warning { message: violation.to_string(), violation };
    let traces = args.source.with_file_name("traces");
    let simulator =
        |program| lab::test_simulator(program, &traces, Duration::from_secs(args.timeout));
    let mut report = Report {
        version: 1,
        submission: submission.graded(),
        functions,
        warnings: submission.violations.iter().cloned().map(warning).collect(),
        simulator: args.csim.as_deref().map(simulator).transpose()?,
        points: 0.0,
        max_points: GRADED
            .iter()
            .filter(|graded| shapes.contains(&graded.shape))
            .map(|graded| graded.max_points)
            .sum(),
    };
    let earned = report
        .graded()
        .iter()
        .flat_map(|function| &function.results)
        .filter_map(|result| result.points)
        .collect_vec();
    let total =
        earned.into_iter().fold(f64::from(report.simulator_points().unwrap_or(0)), |a, b| a + b);
    report.points = (total * 10.0).round() / 10.0;
    report.max_points += if args.csim.is_some() { lab::SIMULATOR_POINTS } else { 0 };
    Ok(report)
}

fn outcome(args: &Args, index: usize, shape: Shape, attempt: Attempt) -> Result<Outcome> {
    let measured = attempt.as_ref().ok();
    if let Some(measured) = measured.filter(|_| args.keep_traces) {
        let mut text = Vec::new();
        measured.trace.iter().try_for_each(|&access| lackey::write(&mut text, access))?;
        output::write(Some(Path::new(&format!("trace.f{index}"))), &text)?;
    }
    let breakdown = measured.and_then(|measured| measured.score.breakdown(&args.by).pop());
    let misses = breakdown.as_ref().map_or(INVALID, |breakdown| breakdown.counts.misses);
    let graded = GRADED.iter().find(|graded| graded.shape == shape);
    Ok(Outcome {
        shape,
        correct: attempt.is_ok(),
        error: attempt.as_ref().err().map(ToString::to_string),
        breakdown,
        points: graded.map(|graded| f64::from(graded.tenths(misses)) / 10.0),
        pictures: measured
            .filter(|_| args.html.is_some())
            .map(|measured| explain::maps(String::new(), &measured.score, |_| None)),
        timed_out: attempt.as_ref().is_err_and(|error| error.is_timeout()),
        maps: measured
            .filter(|_| args.map)
            .map(|measured| lab::miss_maps(&measured.score))
            .unwrap_or_default(),
    })
}

/// Each function's maps, or what is wrong with it.
fn page(source: &Path, report: &mut Report) -> String {
    let maps = |Tested { index, description, results }: &mut Tested| {
        let (title, outcome) = (format!("Function {index}: {description}"), &mut results[0]);
        match outcome.pictures.take() {
            Some(maps) => html::Maps { title, ..maps },
            None => html::Maps {
                title,
                remark: outcome.error.clone().unwrap_or_default(),
                arrays: Vec::new(),
            },
        }
    };
    html::maps_page(
        &format!("lxform lab {}", source.display()),
        &report.functions.iter_mut().map(maps).collect_vec(),
    )
}

fn warn(report: &Report) {
    report.warnings.iter().for_each(|warning| eprintln!("warning: {}", warning.message));
    for Tested { index, description, results } in &report.functions {
        for (shape, error) in
            results.iter().filter_map(|result| Some((result.shape, result.error.as_ref()?)))
        {
            eprintln!("warning: func {index} ({description}) fails at {shape}: {error}");
        }
    }
    if report.submission.is_none() {
        eprintln!("warning: no function is described as \"{}\"", lab::SUBMISSION);
    }
}

/// The lines of `test-trans`, which graders' scripts match.
fn as_test_trans(out: &mut impl Write, report: &Report, total: usize) -> Result<()> {
    for Tested { index, description, results } in &report.functions {
        let Outcome { shape: Shape { m, n }, breakdown, timed_out, maps, .. } = &results[0];
        writeln!(out, "\nFunction {index} ({total} total)")?;
        writeln!(out, "Step 1: Validating and generating memory traces")?;
        if *timed_out {
            return Ok(writeln!(out, "Error: Program timed out.\nTEST_TRANS_RESULTS=0:0")?);
        }
        let Some(breakdown) = breakdown else {
            writeln!(
                out,
                "Validation error at function {index}! Run ./tracegen -M {m} -N {n} -F {index} for details."
            )?;
            writeln!(out, "Skipping performance evaluation for this function.")?;
            continue;
        };
        let Counts { hits, misses, evictions } = breakdown.counts;
        writeln!(out, "Step 2: Evaluating performance (s=5, E=1, b=5)")?;
        writeln!(
            out,
            "func {index} ({description}): hits:{hits}, misses:{misses}, evictions:{evictions}"
        )?;
        write!(out, "{breakdown}{maps}")?;
    }
    if let Some(Tested { index, results, .. }) = report.graded() {
        let (correct, misses) =
            (u8::from(results[0].correct), results[0].misses().unwrap_or(INVALID));
        writeln!(
            out,
            "\nSummary for official submission (func {index}): correctness={correct} misses={misses}"
        )?;
        writeln!(out, "\nTEST_TRANS_RESULTS={correct}:{misses}")?;
    } else if report.submission.is_none() {
        writeln!(out, "\nError: We could not find your transpose_submit() function")?;
        writeln!(
            out,
            "Error: Please ensure that description field is exactly \"{}\"",
            lab::SUBMISSION
        )?;
        writeln!(out, "\nTEST_TRANS_RESULTS=0:0")?;
    }
    Ok(())
}

/// Every function's misses, and then the driver's summary.
fn as_driver(out: &mut impl Write, report: &Report, autolab: bool) -> Result<()> {
    if let Some(cases) = &report.simulator {
        let text =
            |counts: Counts| format!("{} {} {}", counts.hits, counts.misses, counts.evictions);
        let row = |case: &SimulatorCase| {
            let (cache, found) =
                (case.cache.iter().join(","), case.found.map_or("none".into(), text));
            vec![case.trace.to_owned(), cache, found, text(case.expected), case.points.to_string()]
        };
        let header = ["trace", "s,E,b", "yours", "reference", "points"];
        writeln!(out, "{}", table(&header, 2, cases.iter().map(row)))?;
    }
    let row = |Tested { index, description, results }: &Tested| {
        [index.to_string(), description.clone()]
            .into_iter()
            .chain(results.iter().map(Outcome::misses_text))
            .collect()
    };
    let shapes = GRADED.map(|graded| graded.shape.to_string());
    let header = ["func", "description"].into_iter().chain(shapes.iter().map(String::as_str));
    write!(out, "{}", table(&header.collect_vec(), 2, report.functions.iter().map(row)))?;

    writeln!(
        out,
        "\nCache Lab summary:\n{:22}{:>8}{:>10}{:>12}",
        "", "Points", "Max pts", "Misses"
    )?;
    if let Some(points) = report.simulator_points() {
        writeln!(
            out,
            "{:22}{:8.1}{:10}",
            "Csim correctness",
            f64::from(points),
            lab::SIMULATOR_POINTS
        )?;
    }
    let results = [0, 1, 2].map(|size| report.graded().map(|function| &function.results[size]));
    for (graded, result) in GRADED.iter().zip(results) {
        let (name, points) =
            (format!("Trans perf {}", graded.shape), result.and_then(|result| result.points));
        let misses = result.map_or("invalid".to_owned(), Outcome::misses_text);
        writeln!(
            out,
            "{name:22}{:8.1}{:10}{misses:>12}",
            points.unwrap_or(0.0),
            graded.max_points
        )?;
    }
    writeln!(out, "{:>22}{:8.1}{:10}", "Total points", report.points, report.max_points)?;
    if autolab {
        let misses =
            results.map(|result| result.map_or(0, |result| result.misses().unwrap_or(INVALID)));
        writeln!(out, "\nAUTORESULT_STRING={:.1}:{}", report.points, misses.iter().join(":"))?;
    }
    Ok(())
}
