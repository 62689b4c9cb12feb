//! From the bytes of a file to a verified module, or to the reason why not.

pub mod ledger;

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::llvm::process::isolate;
use crate::llvm::{self, MAJOR as LLVM_MAJOR, Module};

const UTF8_BOM: &[u8] = b"\xEF\xBB\xBF";
/// What the reader may use, far above its needs: this much, and some for each byte of input.
const READER_MEMORY: u64 = 2 << 30;
const READER_MEMORY_PER_BYTE: u64 = 256;
/// The most characters of LLVM's complaint to repeat. It quotes whole lines of the input.
const MAX_COMPLAINT: usize = 2000;

/// Why bytes are not usable IR.
#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error("{name} is empty")]
    Empty { name: String },
    #[error("{name} is {what}, not LLVM IR: {advice}")]
    Foreign { name: String, what: &'static str, advice: &'static str },
    #[error(
        "{name} comes from LLVM {found}, and lxform reads IR up to LLVM {LLVM_MAJOR}: \
         compile it with clang-{LLVM_MAJOR}"
    )]
    Newer { name: String, found: u32 },
    /// LLVM's own words, which start with the position.
    #[error("{0}")]
    Unreadable(String),
    #[error("{name} is not valid IR: {complaint}")]
    Invalid { name: String, complaint: String },
    #[error(transparent)]
    Os(#[from] std::io::Error),
}

/// Reads text or bitcode. `name` is for messages.
pub fn read(bytes: &[u8], name: &str) -> Result<Module, InputError> {
    let bytes = bytes.strip_prefix(UTF8_BOM).unwrap_or(bytes);
    if bytes.trim_ascii().is_empty() {
        return Err(InputError::Empty { name: name.into() });
    }
    let verdict = format!("{name} is damaged, or not valid IR: LLVM could not read it");
    let memory = READER_MEMORY + READER_MEMORY_PER_BYTE * bytes.len() as u64;
    isolate::during(&verdict, memory, || parse(bytes, name))?
}

fn parse(bytes: &[u8], name: &str) -> Result<Module, InputError> {
    // Newer IR often parses, but may mean something else.
    if let Some(found) = producer(bytes).filter(|&major| major > LLVM_MAJOR) {
        return Err(InputError::Newer { name: name.into(), found });
    }
    let module = Module::parse(bytes, name).map_err(|complaint| match foreign(bytes) {
        Some((what, advice)) => InputError::Foreign { name: name.into(), what, advice },
        None => InputError::Unreadable(brief(&complaint.replacen(" error: ", " ", 1))),
    })?;
    module
        .verify()
        .map_err(|error| InputError::Invalid { name: name.into(), complaint: brief(&error) })?;
    Ok(module)
}

/// The major version of the LLVM that wrote the IR, if it says. Apple numbers its releases apart.
fn producer(bytes: &[u8]) -> Option<u32> {
    static IN_BITCODE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^LLVM(\d+)\."));
    static IN_TEXT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?m-u)^!\d+ = !\{!"[^"\n]*[cf]lang version (\d+)\."#));
    let identification = llvm::bitcode_producer(bytes);
    let found = IN_BITCODE.captures(&identification).or_else(|| IN_TEXT.captures(bytes))?;
    let apple = found[0].windows(5).any(|word| word == b"Apple");
    String::from_utf8_lossy(&found[1]).parse().ok().filter(|_| !apple)
}

/// What unreadable bytes are, if they are one of the usual mistakes, and what to do.
fn foreign(bytes: &[u8]) -> Option<(&'static str, &'static str)> {
    static C: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)^\s*(# *include\b|(static|void|int|double|float) )"));
    match bytes {
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => Some(("UTF-16 text", "save it as UTF-8")),
        [0x7F, b'E', b'L', b'F', ..] => Some(("machine code", "compile with -emit-llvm")),
        _ if C.is_match(bytes) => {
            Some(("C or C++", "give lxform the name of a .c or .cpp file, and it runs clang"))
        }
        _ => None,
    }
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// The start of a complaint, without the bytes that would upset a terminal.
fn brief(complaint: &str) -> String {
    let printable =
        complaint.trim_end().chars().filter(|&letter| letter == '\n' || !letter.is_control());
    printable.take(MAX_COMPLAINT).collect()
}
