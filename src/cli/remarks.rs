//! opt's `-pass-remarks` family of options.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use regex::Regex;

use super::output::Output;
use crate::llvm::{self, Module};
use crate::remark::record::Profile;
use crate::remark::{Remark, RemarkKind};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Remarks, as in opt (one dash or two)")]
pub struct RemarkArgs {
    /// Print what the matching passes did; "." matches all
    #[arg(long = "pass-remarks", value_name = "REGEX")]
    passed: Option<Regex>,
    /// Print what they did not do, and why
    #[arg(long = "pass-remarks-missed", value_name = "REGEX")]
    missed: Option<Regex>,
    /// Print the facts behind their decisions
    #[arg(long = "pass-remarks-analysis", value_name = "REGEX", hide_short_help = true)]
    analysis: Option<Regex>,
    /// Save remarks of all kinds
    #[arg(long = "pass-remarks-output", value_name = "FILE", hide_short_help = true)]
    remarks_file: Option<PathBuf>,
    /// Save only the matching passes' remarks
    #[arg(long = "pass-remarks-filter", value_name = "REGEX", hide_short_help = true)]
    filter: Option<Regex>,
    /// The format of the saved remarks
    #[arg(long = "pass-remarks-format", value_name = "FORMAT", hide_short_help = true,
        value_parser = ["yaml", "bitstream"], default_value = "yaml")]
    remarks_format: String,
    /// Add each loop's count from the IR's profile
    #[arg(long = "pass-remarks-with-hotness", hide_short_help = true)]
    with_hotness: bool,
    /// Drop the remarks whose count is lower
    #[arg(long = "pass-remarks-hotness-threshold", value_name = "N", hide_short_help = true)]
    threshold: Option<u64>,
}

/// Gives the family the second dash that the parser needs.
pub fn with_two_dashes(args: Vec<OsString>) -> Vec<OsString> {
    let mut args = args;
    for arg in args.iter_mut().take_while(|arg| *arg != "--") {
        if arg.as_encoded_bytes().starts_with(b"-pass-remarks") {
            *arg = ["-".as_ref(), arg.as_os_str()].into_iter().collect();
        }
    }
    args
}

impl RemarkArgs {
    /// Whether the reasons for decisions will be read.
    pub fn wants_reasons(&self) -> bool {
        self.missed.is_some() || self.analysis.is_some() || self.remarks_file.is_some()
    }

    /// The counts that remarks will need, from the module before it is transformed.
    pub fn profile(&self, module: &Module) -> Profile {
        let wanted = self.with_hotness || self.threshold.is_some_and(|least| least > 0);
        Profile::new(&if wanted { module.sites() } else { Vec::new() })
    }

    /// Prints remarks on stderr, and returns their file, if one was asked for, ready to commit.
    pub fn report(&self, remarks: &[Remark], profile: &Profile) -> Result<Option<Output>> {
        let mut records: Vec<_> = remarks.iter().map(|remark| profile.record(remark)).collect();
        records.retain(|record| record.hotness.unwrap_or(0) >= self.threshold.unwrap_or(0));

        let shown = records.iter().filter(|record| self.prints(record.remark));
        let lines: String = shown.map(|record| record.as_opt_prints() + "\n").collect();
        // As in opt, a stderr that nobody reads does not cost the user their IR.
        let _ = io::stderr().write_all(lines.as_bytes());

        let Some(path) = &self.remarks_file else { return Ok(None) };
        records.retain(|record| self.filter.as_ref().is_none_or(|re| record.remark.is_among(re)));
        let mut file = Output::create(Some(path))?;
        file.fill(&llvm::write_remarks(&records, self.remarks_format == "bitstream"))?;
        Ok(Some(file))
    }

    fn prints(&self, remark: &Remark) -> bool {
        let passes = match remark.kind {
            RemarkKind::Passed => &self.passed,
            RemarkKind::Missed => &self.missed,
            RemarkKind::Analysis => &self.analysis,
        };
        remark.name != Remark::EXTENT
            && passes.as_ref().is_some_and(|passes| remark.is_among(passes))
    }
}
