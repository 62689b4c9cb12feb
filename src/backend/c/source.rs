//! Finds a function's body in the text of a C file.

use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::syntax::words;
use super::{Inexpressible, Wrote};
use crate::llvm::Function;

/// The C file that a module was made from.
#[derive(Clone, Debug)]
pub struct Source {
    name: String,
    pub(super) bytes: Vec<u8>,
    /// The text, with spaces for comments, literals and bytes that are not ASCII.
    code: String,
}

/// Where a function stands, in bytes.
#[derive(Clone, Debug)]
pub struct Definition {
    /// From the end of what comes before it, to its opening brace.
    pub head: Range<usize>,
    /// Between its braces.
    pub body: Range<usize>,
    parameters: String,
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

impl Source {
    pub fn new(path: &Path, bytes: Vec<u8>) -> Source {
        static SKIPPED: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?s)/\*.*?\*/|//(?:\\\r?\n|[^\n])*|"(?:\\\r?.|[^"\\\n])*"|'(?:\\.|[^'\\\n])+'"#,
            )
        });
        let ascii: String =
            bytes.iter().map(|&byte| if byte.is_ascii() { byte as char } else { ' ' }).collect();
        let blank = |found: &regex::Captures| found[0].replace(|letter| letter != '\n', " ");
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Source { name, code: SKIPPED.replace_all(&ascii, blank).into_owned(), bytes }
    }

    pub(super) fn has_word(&self, word: &str) -> bool {
        words(&self.code).any(|found| found == word)
    }

    pub(super) fn macros(&self) -> impl Iterator<Item = &str> {
        static DEFINED: LazyLock<Regex> = LazyLock::new(|| pattern(r"#\s*define\s+(\w+)\b[^(]"));
        DEFINED.captures_iter(&self.code).filter_map(|found| Some(found.get(1)?.as_str()))
    }

    /// The file's static constants that a body names. The IR has only their values.
    pub(super) fn statics_in(&self, definition: &Definition) -> Vec<String> {
        static DECLARATION: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?m)^static\s+const\b[^;(){}]*;"));
        static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\w+)\s*="));
        let declarations = DECLARATION.find_iter(&self.code[..definition.head.end]);
        let names = declarations
            .flat_map(|found| NAME.captures_iter(found.as_str()))
            .map(|found| found[1].to_owned());
        names
            .filter(|name| words(&self.code[definition.body.clone()]).any(|word| word == name))
            .collect()
    }

    pub(super) fn definition(&self, function: Function) -> Wrote<Definition> {
        static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\s*#\s*(\w+)"));
        static BEFORE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?m)[;}]|^[ \t]*#(?:\\\r?\n|[^\n])*"));
        let elsewhere =
            || Inexpressible::new("its definition in a header or a macro, or no debug information");
        let is_here = function.file().is_some_and(|file| Path::new(&file).ends_with(&self.name));
        let line = function.line().filter(|_| is_here).ok_or_else(elsewhere)?;
        let start: usize = self
            .code
            .split_inclusive('\n')
            .take((line as usize).saturating_sub(1))
            .map(str::len)
            .sum();
        let found = pattern(&format!(r"\A[^\n]*?\b({})\s*\(", regex::escape(&function.name())));
        let name = found
            .captures(&self.code[start..])
            .and_then(|found| found.get(1))
            .ok_or_else(elsewhere)?;
        let parameters = self.enclosed(start + name.end(), *b"()").ok_or_else(elsewhere)?;
        let body = self.enclosed(parameters.end + 1, *b"{}").ok_or_else(elsewhere)?;
        let mut open = 0;
        for directive in DIRECTIVE.captures_iter(&self.code[parameters.start..body.end]) {
            open += match &directive[1] {
                "if" | "ifdef" | "ifndef" => 1,
                "endif" if open > 0 => -1,
                "else" | "elif" if open > 0 => 0,
                "pragma" => 0,
                other => return Err(Inexpressible(format!("`#{other}` in its body"))),
            };
        }
        if open > 0 {
            return Err(Inexpressible::new("an `#if` that ends outside its body"));
        }
        let previous = BEFORE
            .find_iter(&self.code[..start + name.start()])
            .last()
            .map_or(0, |found| found.end());
        Ok(Definition {
            head: previous..body.start - 1,
            body,
            parameters: self.code[parameters].to_owned(),
        })
    }

    /// What is between the bracket that comes next from `from` on, and its partner.
    fn enclosed(&self, from: usize, [open, close]: [u8; 2]) -> Option<Range<usize>> {
        let start =
            self.code.len() - self.code[from..].trim_start().strip_prefix(open as char)?.len();
        let mut depth = 1;
        let length = self.code[start..].bytes().position(|byte| {
            depth += i32::from(byte == open) - i32::from(byte == close);
            depth == 0
        })?;
        Some(start..start + length)
    }
}

impl Definition {
    /// The lengths of a parameter's rows as they are written: `m` for `a[n][m]` and for `(*a)[m]`.
    pub(super) fn row_lengths(&self, parameter: &str) -> Vec<String> {
        let declarator = pattern(&format!(
            r"\b{}\s*(?:\)|\[[^\[\]]*\])((?:\s*\[[^\[\]]*\])+)",
            regex::escape(parameter)
        ));
        let brackets = declarator
            .captures(&self.parameters)
            .map_or(String::new(), |found| found[1].to_owned());
        let lengths = brackets.split(['[', ']']).map(str::trim).filter(|length| !length.is_empty());
        lengths.filter(|length| length.parse::<u64>().is_err()).map(str::to_owned).collect()
    }
}
