//! Every `sh` block of the manual runs: in order on each page, in a fresh directory.
//!
//! Commands that build, install or time lxform are shown in `bash` blocks. `.ci/run` covers the first
//! two kinds, and [`scripts`](crate::scripts) runs the last on tiny inputs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::support::{Run, Scratch, lxform, plugin, repo};

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(repo("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut pages: Vec<_> =
        docs.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect();
    pages.push(repo("README.md"));
    pages
}

/// The lines of a page's `sh` blocks.
fn commands(page: &str) -> String {
    let mut inside = false;
    let lines = page.lines().filter(|line| match line.trim_start().strip_prefix("```") {
        Some(language) => {
            inside = language.trim() == "sh";
            false
        }
        None => inside,
    });
    lines.flat_map(|line| [line, "\n"]).collect()
}

/// What went wrong on a page, if anything.
fn failure(page: &Path) -> Option<String> {
    let scratch = Scratch::new();
    for folder in ["c-tests", "llvm-ir"].map(repo).iter().filter(|folder| folder.exists()) {
        Command::new("cp").arg("-R").arg(folder).arg(scratch.dir()).run();
    }
    // The pages assume `scripts/install`, whose default prefix is ~/.local.
    let (bin, lib) = (scratch.path("home/.local/bin"), scratch.path("home/.local/lib"));
    let link = |from: &Path, folder: &Path, name| {
        fs::create_dir_all(folder).unwrap();
        std::os::unix::fs::symlink(from, folder.join(name)).unwrap();
    };
    link(lxform().get_program().as_ref(), &bin, "lxform");
    link(&plugin(), &lib, "liblxform.so");
    let usual = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths([bin].into_iter().chain(env::split_paths(&usual))).unwrap();

    let script = commands(&fs::read_to_string(page).unwrap());
    let mut bash = Command::new("bash");
    bash.current_dir(scratch.dir()).env("PATH", path).env("HOME", scratch.path("home"));
    let done = bash.args(["-ex", "-o", "pipefail", "-c", &script]).attempt();
    (done.status != Some(0)).then(|| format!("{}:\n{}", page.display(), done.stderr))
}

#[test]
fn every_command_in_the_manual_works() {
    let failures: Vec<_> = pages().iter().filter_map(|page| failure(page)).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn every_relative_link_leads_to_a_file() {
    let link = regex::Regex::new(r"\]\(([\w./-]+)(#[\w-]*)?\)").unwrap();
    for page in pages() {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            assert!(page.with_file_name(&found[1]).exists(), "{}: {}", page.display(), &found[1]);
        }
    }
}
