//! The cache descriptions that `--cache` accepts.

use std::path::Path;
use std::str::FromStr;
use std::{fmt, fs};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::geometry::{GeometryError, Level};

/// The most levels a description may have.
pub const MAX_LEVELS: usize = 8;
const HOST_CACHES: &str = "/sys/devices/system/cpu/cpu0/cache";

/// Why a description was not understood.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SpecError {
    #[error(
        "`{0}` is not a cache: write `host`, `cachelab`, `s=6,E=8,b=6`, \
         or SIZE:WAYS:LINE for each level, as in `32K:8:64,1M:16:64`"
    )]
    Syntax(String),
    #[error("`{0}` is not a whole number below 2^64")]
    Number(String),
    #[error("give each of s, E and b exactly once, as in `s=6,E=8,b=6`")]
    Keys,
    #[error("a cache has at most {MAX_LEVELS} levels")]
    TooManyLevels,
    #[error("a level's lines must be at least as long as those of the level before it")]
    ShrinkingLines,
    #[error("this machine does not describe its caches in {HOST_CACHES}: spell the levels out")]
    UnknownHost,
    #[error(transparent)]
    Geometry(#[from] GeometryError),
}

/// A hierarchy of data caches, with at least one level.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CacheSpec {
    levels: Vec<Level>,
    cache_lab: bool,
}

impl CacheSpec {
    /// Cache Lab's cache, with the lab's placement of arrays.
    pub fn cache_lab() -> Self {
        Self { levels: vec![Level::CACHE_LAB], cache_lab: true }
    }

    /// The private caches typical of the target `triple`, whatever machine lxform runs on.
    pub fn for_target(triple: &str) -> Self {
        let arm = triple.starts_with("aarch64") || triple.starts_with("arm64");
        let levels = if arm && triple.contains("apple") {
            [Level::known(128 << 10, 8, 128), Level::known(4 << 20, 16, 128)]
        } else if arm {
            [Level::known(64 << 10, 4, 64), Level::known(1 << 20, 8, 64)]
        } else {
            [Level::known(32 << 10, 8, 64), Level::known(1 << 20, 16, 64)]
        };
        Self { levels: levels.to_vec(), cache_lab: false }
    }

    /// The levels, nearest to the processor first.
    pub fn levels(&self) -> &[Level] {
        &self.levels
    }

    /// The level nearest to the processor.
    pub fn first(&self) -> Level {
        self.levels[0]
    }

    /// Whether arrays are placed, and accesses counted, as in Cache Lab.
    pub fn is_cache_lab(&self) -> bool {
        self.cache_lab
    }

    fn from_levels(levels: Vec<Level>) -> Result<Self, SpecError> {
        match levels.len() {
            _ if !levels.is_sorted_by_key(Level::line_bytes) => Err(SpecError::ShrinkingLines),
            0 => Err(GeometryError::Empty.into()),
            1..=MAX_LEVELS => Ok(Self { levels, cache_lab: false }),
            _ => Err(SpecError::TooManyLevels),
        }
    }
}

/// The caches of a typical x86-64 core.
impl Default for CacheSpec {
    fn default() -> Self {
        Self::for_target("x86_64")
    }
}

impl From<Level> for CacheSpec {
    fn from(level: Level) -> Self {
        Self { levels: vec![level], cache_lab: false }
    }
}

impl FromStr for CacheSpec {
    type Err = SpecError;

    fn from_str(text: &str) -> Result<Self, SpecError> {
        match text.trim().to_ascii_lowercase().as_str() {
            "cachelab" => Ok(Self::cache_lab()),
            "host" => {
                Self::from_levels(host(Path::new(HOST_CACHES)).ok_or(SpecError::UnknownHost)?)
            }
            bits if bits.contains('=') => lab_notation(bits).map(Self::from),
            _ => Self::from_levels(text.split(',').map(data_sheet_notation).try_collect()?),
        }
    }
}

/// Prints as `--cache` reads it.
impl fmt::Display for CacheSpec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.cache_lab { f.write_str("cachelab") } else { self.levels.iter().format(",").fmt(f) }
    }
}

/// `s=6,e=8,b=6`, in any order.
fn lab_notation(text: &str) -> Result<Level, SpecError> {
    let pairs = text.split(',').map(|pair| pair.split_once('=').ok_or(SpecError::Keys));
    let mut pairs: Vec<_> = pairs.map_ok(|(key, value)| (key.trim(), value)).try_collect()?;
    pairs.sort_unstable();
    let [("b", b), ("e", e), ("s", s)] = pairs[..] else { return Err(SpecError::Keys) };
    Ok(Level::from_bits(number(s)?, number(e)?, number(b)?)?)
}

/// `32K:8:64`.
fn data_sheet_notation(text: &str) -> Result<Level, SpecError> {
    let Some((size, ways, line)) = text.split(':').collect_tuple() else {
        return Err(SpecError::Syntax(text.trim().to_owned()));
    };
    Ok(Level::from_size(bytes(size)?, number(ways)?, bytes(line)?)?)
}

fn number(text: &str) -> Result<u64, SpecError> {
    text.trim().parse().map_err(|_| SpecError::Number(text.trim().to_owned()))
}

/// `64`, `32K`, `32KB` or `32KiB`; units are powers of two.
fn bytes(text: &str) -> Result<u64, SpecError> {
    let text = text.trim();
    let invalid = || SpecError::Number(text.to_owned());
    let digits = text.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
    let shift = match text[digits.len()..].to_ascii_lowercase().as_str() {
        "" | "b" => 0,
        "k" | "kb" | "kib" => 10,
        "m" | "mb" | "mib" => 20,
        "g" | "gb" | "gib" => 30,
        _ => return Err(invalid()),
    };
    number(digits).ok().and_then(|count| count.checked_mul(1 << shift)).ok_or_else(invalid)
}

/// The data and unified caches that Linux lists under `directory`, by level.
fn host(directory: &Path) -> Option<Vec<Level>> {
    let mut levels = Vec::new();
    for entry in (0..).map(|index| directory.join(format!("index{index}"))) {
        let read = |name| fs::read_to_string(entry.join(name)).ok();
        let Some(kind) = read("type") else { break };
        if kind.trim() != "Instruction" {
            let field = |name| bytes(&read(name)?).ok();
            let (size, line) = (field("size")?, field("coherency_line_size")?);
            // Linux reports a fully associative cache as having no ways.
            let ways = field("ways_of_associativity").filter(|&ways| ways > 0);
            let ways = ways.or(size.checked_div(line))?;
            levels.push((field("level")?, Level::from_size(size, ways, line).ok()?));
        }
    }
    levels.sort_by_key(|&(depth, _)| depth);
    (!levels.is_empty()).then(|| levels.into_iter().map(|(_, level)| level).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn shapes(text: &str) -> Vec<(u64, u64, u64)> {
        let spec: CacheSpec = text.parse().unwrap();
        spec.levels().iter().map(|level| (level.sets(), level.ways(), level.line_bytes())).collect()
    }

    #[test]
    fn reads_every_notation() {
        assert_eq!(shapes("CacheLab"), [(32, 1, 32)]);
        assert_eq!(shapes("s=6,E=8,b=6"), [(64, 8, 64)]);
        assert_eq!(shapes(" b=4, s=0, e=3 "), [(1, 3, 16)]);
        assert_eq!(shapes("32K:8:64, 1MiB:16:64"), [(64, 8, 64), (1024, 16, 64)]);
        assert_eq!(shapes("30m:20:64"), [(24576, 20, 64)]);
    }

    #[test]
    fn names_what_is_wrong() {
        let error = |text: &str| text.parse::<CacheSpec>().unwrap_err();
        assert_eq!(error(""), SpecError::Syntax(String::new()));
        assert_eq!(error("32X:8:64"), SpecError::Number("32X".into()));
        assert_eq!(error("s=1,s=2,b=3"), SpecError::Keys);
        assert_eq!(error("s=50,E=99999,b=4"), GeometryError::TooManyLines.into());
        assert_eq!(error("s=1,E=0,b=4"), GeometryError::Empty.into());
        assert_eq!(error("s=1,E=1,b=64"), GeometryError::LongLine.into());
        assert_eq!(error("48K:8:48"), GeometryError::OddLine(48).into());
        assert_eq!(error("1K:1:64,4K:1:32"), SpecError::ShrinkingLines);
        assert_eq!(error(&["1K:1:32"; 9].join(",")), SpecError::TooManyLevels);
        assert!(matches!(error("1000:8:64"), SpecError::Geometry(GeometryError::Ragged { .. })));
    }

    #[test]
    fn the_defaults_are_real_caches() {
        for triple in ["x86_64-pc-linux-gnu", "aarch64-linux-gnu", "arm64-apple-macosx", ""] {
            let spec = CacheSpec::for_target(triple);
            assert_eq!(spec.to_string().parse(), Ok(spec));
        }
    }

    #[test]
    fn reads_the_hosts_data_caches() {
        let root = tempfile::tempdir().unwrap();
        assert_eq!(host(root.path()), None);
        let names = ["type", "level", "size", "ways_of_associativity", "coherency_line_size"];
        let caches = ["Unified 2 1024K 0 64", "Instruction 1 32K 8 64", "Data 1 48K 12 64"];
        for (index, cache) in caches.iter().enumerate() {
            let entry = root.path().join(format!("index{index}"));
            fs::create_dir(&entry).unwrap();
            for (name, value) in names.iter().zip(cache.split(' ')) {
                fs::write(entry.join(name), format!("{value}\n")).unwrap();
            }
        }
        assert_eq!(host(root.path()).unwrap().iter().join(","), "48K:12:64,1M:16384:64");
    }

    proptest! {
        #[test]
        fn any_text_is_refused_or_prints_back(
            text in prop_oneof![
                any::<String>(),
                "([0-9]{1,21}[kKMGé]?:[0-9]{1,3}:[0-9]{1,3},?){1,3}",
                "([1248]{1,2}[KMG]:[1248]:(16|64),){0,9}1K:1:64",
                "([sEb]=-?[0-9]{0,2},){2}[sEb]=[0-9]{1,21}",
            ]
        ) {
            match text.parse::<CacheSpec>() {
                Ok(spec) => prop_assert_eq!(spec.to_string().parse(), Ok(spec)),
                Err(error) => prop_assert!(!error.to_string().is_empty()),
            }
        }
    }
}
