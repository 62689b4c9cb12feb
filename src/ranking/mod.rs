//! `lxform report`: joins a build's remarks with what its program did at run time.

mod database;
mod nests;
mod profile;
mod statistics;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use self::profile::Sample;
use self::statistics::Line;
use crate::input::ledger;
use crate::llvm;
use crate::report::build::{Nest, Report};

const DATABASE: &str = "compile_commands.json";

/// What the inputs say.
#[derive(Default)]
struct Evidence {
    commands: Vec<database::Entry>,
    nests: Vec<Nest>,
    statistics: Vec<Line>,
    /// Each profile's weights add up to 1.
    profiles: Vec<Vec<Sample>>,
}

/// Reads `paths`, each of which is known by its contents, and compiles `jobs` files at a time.
pub fn report(paths: &[PathBuf], jobs: usize) -> Result<Report> {
    let mut evidence = Evidence::default();
    for path in paths {
        let files = if path.is_dir() { inputs_in(path)? } else { vec![path.clone()] };
        for file in files {
            evidence.read(&file).with_context(|| format!("cannot read {}", file.display()))?;
        }
    }
    let (compiled, skipped) = database::compile(&evidence.commands, jobs)?;
    let mut nests = nests::distinct(evidence.nests.into_iter().chain(compiled));
    statistics::attribute(evidence.statistics, &mut nests);
    let elsewhere = profile::attribute(&evidence.profiles, &mut nests);
    let time = |nest: &Nest| nest.run.as_ref().map(|run| run.nanoseconds);
    nests.sort_by(|a, b| {
        let by_share = b.share.unwrap_or(0.0).total_cmp(&a.share.unwrap_or(0.0));
        let rest = |nest: &Nest| (nest.advice.is_none(), nest.outcome);
        by_share.then(time(b).cmp(&time(a))).then(rest(a).cmp(&rest(b)))
    });
    Ok(Report { version: 1, nests, elsewhere, skipped })
}

/// A folder's compilation database, or else the saved remarks in and under it.
fn inputs_in(folder: &Path) -> Result<Vec<PathBuf>> {
    if folder.join(DATABASE).is_file() {
        return Ok(vec![folder.join(DATABASE)]);
    }
    let (mut found, mut folders) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(next) = folders.pop() {
        for entry in
            fs::read_dir(&next).with_context(|| format!("cannot read {}", next.display()))?
        {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if entry.file_type()?.is_dir() {
                folders.push(entry.path());
            } else if name.ends_with(".opt.yaml") || name.ends_with(".opt.bitstream") {
                found.push(entry.path());
            }
        }
    }
    ensure!(!found.is_empty(), "{} has no {DATABASE} and no *.opt.yaml", folder.display());
    found.sort();
    Ok(found)
}

impl Evidence {
    fn read(&mut self, path: &Path) -> Result<()> {
        ledger::note(path);
        let bytes = fs::read(path)?;
        if bytes.starts_with(b"RMRK") {
            self.nests.extend(remarks(&bytes)?);
            return Ok(());
        } else if profile::is_llvms(&bytes) {
            self.profiles.push(profile::of_llvm(path)?);
            return Ok(());
        }
        ensure!(!bytes.starts_with(b"PERFILE"), "give the output of `perf script` in its place");
        let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
        let text = text.trim_start_matches('\u{feff}');
        match text.trim_start() {
            "" => {}
            yaml if yaml.starts_with("---") => self.nests.extend(remarks(yaml.as_bytes())?),
            json if json.starts_with('[') => self.commands.extend(database::parse(json, path)?),
            json if json.starts_with('{') => self.statistics.extend(statistics::parse(text)?),
            _ => match profile::of_perf(text) {
                samples if samples.is_empty() => {
                    bail!("it is not a compilation database, remarks, statistics or a profile")
                }
                samples => self.profiles.push(samples),
            },
        }
        Ok(())
    }
}

fn remarks(bytes: &[u8]) -> Result<Vec<Nest>> {
    Ok(nests::of(&llvm::read_remarks(bytes).map_err(anyhow::Error::msg)?))
}
