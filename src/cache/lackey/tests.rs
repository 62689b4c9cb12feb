use proptest::prelude::*;

use super::*;

fn read_all(source: impl Read) -> Result<Vec<Access>, (u64, Flaw)> {
    let mut reader = Reader::new(source);
    std::iter::from_fn(|| reader.read().transpose()).collect::<Result<_, _>>().map_err(|error| {
        match error {
            ReadError::Malformed { line, flaw, .. } => (line, flaw),
            ReadError::Io(error) => panic!("{error}"),
        }
    })
}

/// Gives one byte at a time, which keeps the reader off its fast path.
struct Trickle<'a>(&'a [u8]);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(&mut buffer[..1])
    }
}

fn accesses() -> impl Strategy<Value = Vec<Access>> {
    let kind = prop::sample::select(&[Kind::Load, Kind::Store, Kind::Modify][..]);
    let size = prop_oneof![0..130u32, 0..=MAX_SIZE];
    let access = (kind, any::<u64>(), 0..64, size).prop_map(|(kind, bits, shift, size)| Access {
        kind,
        address: bits >> shift,
        size,
    });
    prop::collection::vec(access, 0..40)
}

fn written(accesses: &[Access]) -> String {
    let mut text = Vec::new();
    accesses.iter().for_each(|&access| write(&mut text, access).unwrap());
    String::from_utf8(text).unwrap()
}

#[test]
fn a_malformed_record_names_its_line() {
    let cases: [(&[u8], Flaw); 10] = [
        (b" X 10,1", Flaw::Kind),
        (b"Loading", Flaw::Kind),
        (b" L zz,1", Flaw::Address),
        (b"I  ,1", Flaw::Address),
        (b" L 10000000000000000,1", Flaw::Address),
        (b" L 10", Flaw::Size),
        (b" L 10,1 L 20,1", Flaw::Size),
        (b" L 10,4294967297", Flaw::Size),
        (b"\xff\xfe \0L\0", Flaw::Encoding),
        (b"==1== Lackey\r L 10,1\r", Flaw::LineEnding),
    ];
    for (line, flaw) in cases {
        let text = [b" L 10,1\n\n", line, b"\n", &b" S 20,1\n".repeat(9)].concat();
        assert_eq!(read_all(&text[..]), Err((3, flaw)), "{}", line.escape_ascii());
    }
}

#[test]
fn an_endless_line_is_refused() {
    assert_eq!(read_all(io::repeat(b'L')), Err((1, Flaw::Length)));
}

#[test]
fn records_straddle_refills() {
    let text = " L 123456,4\nI  400000,3\n".repeat(10_000) + "oops";
    assert_eq!(read_all(text.as_bytes()), Err((20_001, Flaw::Kind)));
}

proptest! {
    #[test]
    fn writes_what_lackey_writes(accesses in accesses()) {
        let line = |access: &Access| format!(" {} {:08x},{}\n", access.kind.letter(), access.address, access.size);
        prop_assert_eq!(written(&accesses), accesses.iter().map(line).collect::<String>());
    }

    #[test]
    fn how_a_trace_was_saved_makes_no_difference(accesses in accesses()) {
        let clean = written(&accesses);
        for text in [
            clean.replace('\n', "\r\n"),
            format!("\u{feff}{}", clean.trim()),
            clean.to_lowercase().replace(' ', "\t"),
            clean.to_uppercase().replace("L ", "L 0x").replace(',', " , "),
            clean.replace('\n', "\n\n==7== Lackey\nI  0400d7d4,8\n--7-- note\nSB 0400\n# why\n"),
            clean,
        ] {
            prop_assert_eq!(read_all(text.as_bytes()), Ok(accesses.clone()));
        }
    }

    #[test]
    fn both_paths_agree_on_damaged_traces(
        accesses in accesses(),
        damage in prop::collection::vec(
            (any::<prop::sample::Index>(), 0..2usize, "[ ,\r\nILMSx0-9a-g]?|\\PC|\0"), 0..4),
    ) {
        let mut text = written(&accesses).into_bytes();
        for (place, removed, added) in damage {
            let at = place.index(text.len() + 1);
            text.splice(at..text.len().min(at + removed), added.bytes());
        }
        prop_assert_eq!(read_all(&text[..]), read_all(Trickle(&text)));
    }

    #[test]
    fn both_paths_agree_on_noise(text in any::<Vec<u8>>()) {
        prop_assert_eq!(read_all(&text[..]), read_all(Trickle(&text)));
    }
}
