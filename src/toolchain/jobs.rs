//! The commands that clang's driver would run, as `clang -###` prints them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::process::Command;

/// One command: the program, then its arguments.
#[derive(Debug)]
pub struct Job(Vec<OsString>);

/// What `clang -###` printed.
#[derive(Debug, Default)]
pub struct Listing {
    pub target: Option<String>,
    pub jobs: Vec<Job>,
}

impl Listing {
    pub fn parse(mut text: &[u8]) -> Self {
        let mut listing = Self::default();
        while !text.is_empty() {
            let words: Vec<_> = std::iter::from_fn(|| quoted_word(&mut text)).collect();
            let end = text.iter().position(|&byte| byte == b'\n').unwrap_or(text.len());
            if !words.is_empty() {
                listing.jobs.push(Job(words));
            } else if let Some(target) = text[..end].strip_prefix(b"Target: ") {
                listing.target = Some(String::from_utf8_lossy(target).into_owned());
            }
            text = text.get(end + 1..).unwrap_or_default();
        }
        listing
    }
}

/// Takes a space and a word in double quotes, in which a backslash protects the next byte.
fn quoted_word(text: &mut &[u8]) -> Option<OsString> {
    let mut bytes = text.strip_prefix(b" \"")?.iter();
    let mut word = Vec::new();
    loop {
        match *bytes.next()? {
            b'"' => break,
            b'\\' => word.push(*bytes.next()?),
            byte => word.push(byte),
        }
    }
    *text = bytes.as_slice();
    Some(OsString::from_vec(word))
}

impl Job {
    pub fn has(&self, flag: &str) -> bool {
        self.0.iter().any(|word| word == flag)
    }

    /// The same command with another action in place of `old`.
    pub fn with_action(&self, old: &str, new: &str) -> Command {
        let mut command = Command::new(&self.0[0]);
        command
            .args(self.0[1..].iter().map(|word| if word == old { OsStr::new(new) } else { word }));
        command
    }

    /// Whether this makes a program or a shared library.
    pub fn links(&self) -> bool {
        let searches = self.0.iter().any(|word| word.as_encoded_bytes().starts_with(b"-L"));
        searches && !["-cc1", "-cc1as", "-fc1", "-r"].into_iter().any(|flag| self.has(flag))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoting_survives() {
        let listing = Listing::parse(b"Target: x\n \"cc\" \"a \\$b\\\"\nc\" \"\"\n \"ld\" \"-L.\"");
        assert_eq!(listing.target.as_deref(), Some("x"));
        assert_eq!(listing.jobs[0].0, ["cc", "a $b\"\nc", ""]);
        assert!(listing.jobs[1].links() && !listing.jobs[0].links());
    }
}
