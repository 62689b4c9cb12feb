//! The trace format of valgrind's lackey and of Cache Lab: ` L 0010c100,4`.

use std::io::{self, Read, Write};

use super::access::{Access, Kind};

/// The longest line, in bytes. It is also all the memory that reading takes.
const MAX_LINE: usize = 1 << 16;
/// The largest access, in bytes.
const MAX_SIZE: u32 = 1 << 20;
const UTF8_BOM: &[u8] = b"\xef\xbb\xbf";

/// What is wrong with a line.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("a record starts with L, S, M or I and a space")]
    Kind,
    #[error("the address is not a hexadecimal number of at most 64 bits")]
    Address,
    #[error("the address must be followed by a comma and a decimal size of at most {MAX_SIZE}")]
    Size,
    #[error("the line is longer than {MAX_LINE} bytes")]
    Length,
    #[error("the file holds NUL bytes, as UTF-16 and binary files do: save it as UTF-8")]
    Encoding,
    #[error("lines end in a lone CR: save the file with LF or CRLF")]
    LineEnding,
}

/// Why a trace could not be read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("line {line}: {flaw}: `{text}`")]
    Malformed { line: u64, flaw: Flaw, text: String },
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Reads the data records of a trace. Instruction records, blank lines, `#` comments and
/// valgrind's own messages are skipped. Case, indentation, `0x`, CRLF and a BOM make no difference.
pub struct Reader<R> {
    source: R,
    buffer: Box<[u8]>,
    /// The unread part of `buffer`.
    start: usize,
    end: usize,
    exhausted: bool,
    line: u64,
}

impl<R: Read> Reader<R> {
    pub fn new(source: R) -> Self {
        let buffer = vec![0; MAX_LINE + 1].into();
        Self { source, buffer, start: 0, end: 0, exhausted: false, line: 0 }
    }

    /// The next data record, or `None` at the end.
    #[inline(always)]
    pub fn read(&mut self) -> Result<Option<Access>, ReadError> {
        loop {
            let record = match as_lackey_writes(&self.buffer[self.start..self.end]) {
                Some((record, length)) => {
                    self.start += length;
                    self.line += 1;
                    record
                }
                None if self.exhausted && self.start == self.end => return Ok(None),
                None => self.read_any_line()?,
            };
            if record.is_some() {
                return Ok(record);
            }
        }
    }

    #[inline(never)]
    fn read_any_line(&mut self) -> Result<Option<Access>, ReadError> {
        self.line += 1;
        let length = loop {
            let unread = &self.buffer[self.start..self.end];
            match memchr::memchr(b'\n', unread) {
                Some(newline) => break newline + 1,
                None if self.exhausted => break unread.len(),
                None if unread.len() > MAX_LINE => return Err(self.blame(Flaw::Length, unread)),
                None => self.refill()?,
            }
        };
        let mut text = &self.buffer[self.start..self.start + length];
        self.start += length;
        // Not on the first line only: `cat` joins files that each start with one.
        text = text.strip_prefix(UTF8_BOM).unwrap_or(text).trim_ascii();
        parse(text).map_err(|flaw| self.blame(flaw, text))
    }

    fn refill(&mut self) -> io::Result<()> {
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        match self.source.read(&mut self.buffer[self.end..]) {
            Ok(0) => self.exhausted = true,
            Ok(count) => self.end += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn blame(&self, flaw: Flaw, text: &[u8]) -> ReadError {
        let flaw = match flaw {
            _ if text.contains(&0) => Flaw::Encoding,
            _ if text.contains(&b'\r') => Flaw::LineEnding,
            flaw => flaw,
        };
        let text = text[..text.len().min(60)].escape_ascii().to_string();
        ReadError::Malformed { line: self.line, flaw, text }
    }
}

/// Each byte's value as a hexadecimal digit, or 16.
const DIGITS: [u8; 256] = {
    let (mut table, mut byte) = ([16; 256], 0);
    while byte < 256 {
        if let Some(value) = (byte as u8 as char).to_digit(16) {
            table[byte] = value as u8;
        }
        byte += 1;
    }
    table
};

/// The fast path: the record and its length, if `text` starts with a line in the usual layout.
#[inline(always)]
fn as_lackey_writes(text: &[u8]) -> Option<(Option<Access>, usize)> {
    let text: &[u8; 24] = text.first_chunk()?;
    let kind = match &text[..3] {
        b" L " => Some(Kind::Load),
        b" S " => Some(Kind::Store),
        b" M " => Some(Kind::Modify),
        b"I  " => None,
        _ => return None,
    };
    // Lackey pads addresses to eight digits, so those are tried without a branch on each.
    let digits: [u8; 8] = std::array::from_fn(|at| DIGITS[usize::from(text[3 + at])]);
    let (mut address, mut at) = match digits.iter().fold(0, |all, digit| all | digit) {
        ..16 => (digits.iter().fold(0, |value, &digit| value << 4 | u64::from(digit)), 11),
        _ => (0, 3),
    };
    while at < 19 && DIGITS[usize::from(text[at])] < 16 {
        address = address << 4 | u64::from(DIGITS[usize::from(text[at])]);
        at += 1;
    }
    let (size, length) = match text[at..] {
        _ if at == 3 => return None,
        [b',', ones @ b'0'..=b'9', b'\n', ..] => (ones - b'0', 3),
        [b',', ones @ b'0'..=b'9', b'\r', b'\n', ..] => (ones - b'0', 4),
        [b',', tens @ b'0'..=b'9', ones @ b'0'..=b'9', b'\n', ..] => {
            (10 * (tens - b'0') + (ones - b'0'), 4)
        }
        _ => return None,
    };
    Some((kind.map(|kind| Access { kind, address, size: size.into() }), at + length))
}

/// The data record in one trimmed line, if it has one.
fn parse(line: &[u8]) -> Result<Option<Access>, Flaw> {
    let (letter, rest) = match line {
        _ if line.contains(&b'\r') => return Err(Flaw::LineEnding),
        // `==12==`, `--12--` and `**12**` are valgrind's; `SB` is from --trace-superblocks.
        [] | [b'#', ..] | [b'=', b'=', ..] | [b'-', b'-', ..] | [b'*', b'*', ..] => {
            return Ok(None);
        }
        [b'S' | b's', b'B' | b'b', b' ', ..] => return Ok(None),
        [letter, b' ' | b'\t', rest @ ..] => (letter.to_ascii_uppercase(), rest),
        _ => return Err(Flaw::Kind),
    };
    let kind = match letter {
        b'L' => Some(Kind::Load),
        b'S' => Some(Kind::Store),
        b'M' => Some(Kind::Modify),
        b'I' => None,
        _ => return Err(Flaw::Kind),
    };
    let mut fields = rest.splitn(2, |&byte| byte == b',').map(<[u8]>::trim_ascii);
    let address = match fields.next().unwrap_or_default() {
        [b'0', b'x' | b'X', digits @ ..] | digits => number(digits, 16).ok_or(Flaw::Address)?,
    };
    let size = fields.next().and_then(|digits| u32::try_from(number(digits, 10)?).ok());
    let size = size.filter(|&size| size <= MAX_SIZE).ok_or(Flaw::Size)?;
    Ok(kind.map(|kind| Access { kind, address, size }))
}

fn number(digits: &[u8], radix: u8) -> Option<u64> {
    let value = digits.iter().try_fold(0u64, |value, &byte| {
        let digit = Some(DIGITS[usize::from(byte)]).filter(|&digit| digit < radix)?;
        value.checked_mul(radix.into())?.checked_add(digit.into())
    });
    value.filter(|_| !digits.is_empty())
}

/// Writes one record as lackey does. It is several times as fast as `writeln!`.
#[inline]
pub fn write(out: &mut impl Write, access: Access) -> io::Result<()> {
    let mut text = [0; 32];
    let mut start = text.len();
    let mut prepend = |byte| {
        start -= 1;
        text[start] = byte;
    };
    prepend(b'\n');
    let mut size = access.size;
    for _ in 0..=size.checked_ilog10().unwrap_or(0) {
        prepend(b'0' + (size % 10) as u8);
        size /= 10;
    }
    prepend(b',');
    for place in 0..=(access.address | u64::from(u32::MAX)).ilog2() / 4 {
        prepend(b"0123456789abcdef"[(access.address >> (4 * place)) as usize % 16]);
    }
    [b' ', access.kind.letter() as u8, b' '].into_iter().for_each(prepend);
    out.write_all(&text[start..])
}

#[cfg(test)]
mod tests;
