//! The modules of `src/` import only downwards, so no two of them are in a cycle.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};

use crate::support::repo;

/// The ways in. None goes through another.
const DOORS: [&str; 3] = ["cli", "plugin", "api"];

/// A module may import from the rows below its own, and from those to its right.
const LAYERS: &[&[&str]] = &[
    &DOORS,
    &["clock", "explain", "lab", "ranking", "toolchain", "report", "input"],
    &["driver"],
    &["tune", "search"],
    &["backend", "frontend", "trace", "contracts"],
    &["lower"],
    &["schedule"],
    &["deps"],
    &["isl", "llvm", "cache", "model", "remark", "progress"],
];

fn rank(module: &str) -> Option<usize> {
    LAYERS.concat().iter().position(|&known| known == module)
}

fn may_import(from: &str, to: &str) -> bool {
    from == to || !DOORS.contains(&to) && rank(from).zip(rank(to)).is_some_and(|(a, b)| a < b)
}

fn rust_files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| rust_files(&entry.unwrap().path())).collect(),
        Err(_) if path.extension() == Some("rs".as_ref()) => vec![path.into()],
        Err(_) => Vec::new(),
    }
}

/// The names that `code` takes from the crate's root, which is `depth` modules above it.
fn imports(code: &str, depth: usize) -> BTreeSet<String> {
    static ROOT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"crate::|(?m)^(?:pub )?use ((?:super::)+)").unwrap());
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w+|[{},]").unwrap());
    let code = code.lines().filter(|line| !line.trim_start().starts_with("//")).join("\n");
    let reaches_root =
        |path: &Captures| path.get(1).is_none_or(|up| up.len() == "super::".len() * depth);
    let mut names = BTreeSet::new();
    for path in ROOT.captures_iter(&code).filter(reaches_root) {
        let (mut braces, mut starts_path) = (0, true);
        for token in TOKEN.find_iter(&code[path.get_match().end()..]).map(|found| found.as_str()) {
            match token {
                "{" => braces += 1,
                "}" => braces -= 1,
                "," => starts_path = braces == 1,
                name if std::mem::take(&mut starts_path) => _ = names.insert(name.to_owned()),
                _ => {}
            }
            if braces == 0 {
                break;
            }
        }
    }
    names
}

#[test]
fn modules_import_only_downwards() {
    let (src, mut faults) = (repo("src"), Vec::new());
    for file in rust_files(&src) {
        let path = file.strip_prefix(&src).unwrap().with_extension("");
        let parts: Vec<_> = path.iter().map(|part| part.to_str().unwrap()).collect();
        let (module, depth) = (parts[0], parts.iter().filter(|&&part| part != "mod").count());
        if ["lib", "main"].contains(&module) {
            continue;
        }
        assert!(rank(module).is_some(), "`{module}` is in no layer");
        let imported = imports(&fs::read_to_string(&file).unwrap(), depth);
        let upward = imported.iter().filter(|other| !may_import(module, other));
        faults.extend(upward.map(|other| format!("{} imports `{other}`", path.display())));
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn every_form_of_import_is_seen() {
    let code = "use crate::{a::{x, y}, b};\nuse super::super::c::Z;\nuse super::sibling;\n\
                // crate::comment\nfn f() { crate::d::g(1, h) }";
    assert!(imports(code, 2).iter().eq(["a", "b", "c", "d"]));
    assert!(may_import("lower", "schedule") && !may_import("schedule", "lower"));
    assert!(!may_import("cli", "api") && !may_import("model", "Options"));
}
