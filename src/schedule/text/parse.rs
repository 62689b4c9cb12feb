//! Reads the text of schedules.

use std::sync::LazyLock;

use regex::Regex;

use crate::isl::Algorithm;
use crate::model::Int;
use crate::schedule::operands::Text;
use crate::schedule::{Count, Instances, Move, Sequence, Side, Size, StepOf};

type Step = StepOf<Text>;

/// A step, and where it was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    /// The function that the last `NAME:` selected.
    pub function: Option<String>,
    pub step: Step,
    /// The byte at which the step starts.
    pub offset: usize,
}

impl Line {
    pub fn is_for(&self, function: &str) -> bool {
        self.function.as_ref().is_none_or(|name| name == function)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {expected}")]
pub struct SyntaxError {
    pub offset: usize,
    pub expected: &'static str,
}

const VERBS: &str = "a step: interchange, reverse, skew, matrix, collapse, tile, distribute, fuse, align, shift, \
     peel, interior, unroll-jam, vectorize, parallel, expand, privatize, roll, speculate, pack, split, stage, detach, sequence, idiom, dot, rebuild, cutoff, limit, specialize, version, otherwise, map, \
     pluto or feautrier";

/// A comment; a function's name and colon; a map; a word or number; any other sign.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?:#|//)[^\r\n]*|(?:"[^"\n]*"|[\w.$]+)[ \t]*:|(?:\[[^\[\]]*\]\s*->\s*)?\{[^}]*\}|[-+]?\d[\w-]*|[\w$][\w$-]*|[^\s\u{feff}]|[\r\n]"#;
    Regex::new(pattern).expect("the pattern is a constant")
});

pub fn parse(text: &str) -> Result<Vec<Line>, SyntaxError> {
    let (mut tokens, mut brackets) = (Vec::new(), 0);
    for found in TOKEN.find_iter(text) {
        let token = if found.as_str() == "\r" { "\n" } else { found.as_str() };
        brackets += i64::from(token == "[") - i64::from(token == "]");
        // A matrix may go on over several lines.
        if !(token.starts_with('#') || token.starts_with("//") || token == "\n" && brackets > 0) {
            tokens.push((found.start(), token));
        }
    }
    tokens.reverse();
    let (mut parser, mut function, mut lines) =
        (Parser { tokens, end: text.len() }, None, Vec::new());
    while let Some((offset, token)) = parser.tokens.pop() {
        match token.strip_suffix(':') {
            _ if matches!(token, ";" | "\n") => {}
            Some(name) if !name.is_empty() => {
                function = Some(name.trim_end().trim_matches('"').to_owned())
            }
            _ => {
                let step = parser.step(&token.to_ascii_lowercase(), offset)?;
                parser.expect(parser.at_end(), "`;` or the end of the line")?;
                lines.push(Line { function: function.clone(), step, offset });
            }
        }
    }
    Ok(lines)
}

type Parsed<T> = Result<T, SyntaxError>;

struct Parser<'a> {
    /// The next is last.
    tokens: Vec<(usize, &'a str)>,
    end: usize,
}

impl<'a> Parser<'a> {
    fn step(&mut self, verb: &str, offset: usize) -> Parsed<Step> {
        Ok(match verb {
            "interchange" => Step::Interchange(self.names(2)?),
            "reverse" => Step::Reverse(self.name()?),
            "skew" => Step::Skew { name: self.name()?, by: self.sizes()? },
            "matrix" => Step::Matrix { loops: self.names(1)?, rows: self.matrix()? },
            "collapse" => Step::Collapse { outer: self.name()?, inner: self.name()? },
            "tile" => self.tile()?,
            "pluto" => Step::Search(Algorithm::Pluto),
            "feautrier" => Step::Search(Algorithm::Feautrier),
            "distribute" => Step::Distribute { name: self.name()?, groups: self.groups()? },
            "fuse" => Step::Fuse(self.names(2)?),
            "align" => Step::Align(self.name()?),
            "shift" => Step::Shift { name: self.name()?, by: self.value()? },
            "peel" => Step::Peel { name: self.name()?, count: self.value()? },
            "interior" => Step::Interior(self.name()?),
            "unroll-jam" => Step::UnrollJam { name: self.name()?, copies: self.value()? },
            "vectorize" | "vectorise" => self.vectorize()?,
            "detach" => Step::Detach(self.name()?),
            "specialize" => Step::Specialize { name: self.name()?, sizes: self.sizes()? },
            "privatize" | "privatise" => {
                Step::Privatize { name: self.name()?, array: self.name()?, most: self.value()? }
            }
            "roll" => Step::Roll { name: self.name()?, array: self.name()?, most: self.value()? },
            "speculate" => Step::Speculate(self.name()?),
            "limit" => Step::Limit { name: self.name()?, most: self.value()? },
            "parallel" => Step::Parallel {
                name: self.name()?,
                least_work: if self.at_end() { 0 } else { self.value()? },
            },
            "expand" => Step::Expand {
                scalar: self.name()?,
                home: self.accept("into").then(|| self.name()).transpose()?,
            },
            "pack" => {
                let (name, statement) = (self.name()?, self.name()?);
                self.sign(".", "`.` and the number of a read, as in `S1.2`")?;
                Step::Pack { name, statement, read: self.number()?.try_into().unwrap_or(0) }
            }
            "split" => self.split()?,
            "stage" => Step::Stage {
                statement: self.name()?,
                group: (!self.at_end()).then(|| self.value()).transpose()?,
            },
            "sequence" => self.sequence()?,
            "idiom" => Step::Idiom(self.name()?),
            "dot" => Step::Dot(self.name()?),
            "rebuild" => Step::Rebuild(self.name()?),
            "cutoff" => self.cutoff()?,
            "otherwise" => Step::Otherwise(self.name()?),
            "version" => Step::Version(self.names(1)?),
            "map" => Step::Map(
                self.take("a map such as `{ S1[i,j] -> [j,i] }`", |token| {
                    token.len() > 1 && token.ends_with('}')
                })?
                .into(),
            ),
            _ => return Err(SyntaxError { offset, expected: VERBS }),
        })
    }

    fn peek(&self) -> &'a str {
        self.tokens.last().map_or(";", |token| token.1)
    }

    fn at_end(&self) -> bool {
        matches!(self.peek(), ";" | "\n")
    }

    fn expect(&self, holds: bool, expected: &'static str) -> Parsed<()> {
        let offset = self.tokens.last().map_or(self.end, |token| token.0);
        if holds { Ok(()) } else { Err(SyntaxError { offset, expected }) }
    }

    fn take(&mut self, expected: &'static str, fits: impl Fn(&str) -> bool) -> Parsed<&'a str> {
        self.expect(fits(self.peek()), expected)?;
        Ok(self.tokens.pop().map_or("", |token| token.1))
    }

    fn accept(&mut self, token: &str) -> bool {
        self.take("", |word| word.eq_ignore_ascii_case(token)).is_ok()
    }

    fn sign(&mut self, sign: &str, expected: &'static str) -> Parsed<()> {
        self.take(expected, |token| token == sign).map(drop)
    }

    fn name(&mut self) -> Parsed<String> {
        let name = self.take("a name, such as L1", is_name)?.into();
        self.accept(",");
        Ok(name)
    }

    fn names(&mut self, least: usize) -> Parsed<Vec<String>> {
        let mut names = Vec::new();
        while names.len() < least || is_name(self.peek()) {
            names.push(self.name()?);
        }
        Ok(names)
    }

    fn number(&mut self) -> Parsed<Int> {
        let digits =
            self.take("a whole number below 2^63", |token| token.parse::<i64>().is_ok())?;
        self.accept(",");
        Ok(digits.parse().unwrap_or(0))
    }

    fn value(&mut self) -> Parsed<Int> {
        self.sign("=", "`=` and a number")?;
        self.number()
    }

    fn sizes(&mut self) -> Parsed<Vec<(String, Int)>> {
        let mut sizes = Vec::new();
        while sizes.is_empty() || !self.at_end() {
            sizes.push((self.name()?, self.value()?));
        }
        Ok(sizes)
    }

    fn vectorize(&mut self) -> Parsed<Step> {
        let (name, count) = (self.name()?, self.value()?);
        Ok(match self.accept("except") {
            true => Step::VectorizeExcept { name, lanes: count, serial: self.names(1)? },
            false => Step::Vectorize { name, lanes: count },
        })
    }

    fn cutoff(&mut self) -> Parsed<Step> {
        let mut least = Vec::new();
        while least.is_empty() || !self.at_end() {
            let mut factors = vec![self.name()?];
            while self.accept("*") {
                factors.push(self.name()?);
            }
            least.push((Count::Iterations(factors), self.value()?));
        }
        Ok(Step::Cutoff(least))
    }

    fn tile(&mut self) -> Parsed<Step> {
        let mut sizes = Vec::new();
        while sizes.is_empty() || !self.at_end() {
            let name = self.name()?;
            self.sign("=", "`=` and a size")?;
            let is_named = is_name(self.peek());
            let size =
                if is_named { Size::Named(self.name()?) } else { Size::Fixed(self.number()?) };
            sizes.push((name, size));
        }
        let fixed = sizes.iter().map(|(name, size)| match size {
            Size::Fixed(size) => Some((name.clone(), *size)),
            Size::Named(_) => None,
        });
        Ok(fixed.collect::<Option<_>>().map_or(Step::TileAtRunTime(sizes), Step::Tile))
    }

    fn groups(&mut self) -> Parsed<Vec<Vec<String>>> {
        let mut groups = Vec::new();
        while self.accept("(") {
            groups.push(self.names(1)?);
            self.sign(")", "`)`")?;
        }
        Ok(groups)
    }

    fn matrix(&mut self) -> Parsed<Vec<Vec<Int>>> {
        const EXPECTED: &str = "a matrix, as in `= [[1,0],[1,1]]`";
        self.sign("=", EXPECTED)?;
        self.sign("[", EXPECTED)?;
        let mut rows = Vec::new();
        while !self.accept("]") {
            self.sign("[", EXPECTED)?;
            let mut row = Vec::new();
            while !self.accept("]") {
                row.push(self.number()?);
            }
            self.accept(",");
            rows.push(row);
        }
        Ok(rows)
    }

    fn sequence(&mut self) -> Parsed<Step> {
        let (mut sizes, mut sequences) = (Vec::new(), Vec::new());
        while sizes.is_empty() || is_name(self.peek()) {
            sizes.push((self.name()?, self.value()?));
        }
        while sequences.is_empty() || self.accept("else") {
            let tiles = self.take("", |token| token.len() > 1 && token.ends_with('}')).ok();
            self.sign("(", "moves in brackets, as in `(S1a[0,0-7] S1[0,0-7])`")?;
            let mut moves = Vec::new();
            while !self.accept(")") {
                if !self.accept("\n") {
                    moves.push(self.one_move()?);
                }
            }
            sequences.push(Sequence { tiles: tiles.map(str::to_owned), moves });
        }
        Ok(Step::Sequence { sizes, orders: sequences })
    }

    fn one_move(&mut self) -> Parsed<Move<Text>> {
        if self.accept("unpark") {
            return self.instances().map(Move::Unpark);
        } else if !self.accept("park") {
            return self.instances().map(Move::Run);
        }
        let values = self.instances()?;
        self.sign("in", "`in`, as in `park S1a[0,1] in S1[1,0]`")?;
        Ok(Move::Park(values, self.instances()?))
    }

    fn instances(&mut self) -> Parsed<Instances<Text>> {
        const EXPECTED: &str = "offsets in the tile, as in `[0,4-7]`";
        let range = |text: &str| {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            Some(first.parse().ok()?..=last.parse().ok()?)
        };
        let (mut statements, mut offsets) = (vec![self.name()?], Vec::new());
        while self.accept("+") {
            statements.push(self.name()?);
        }
        self.sign("[", EXPECTED)?;
        while !self.accept("]") {
            offsets.extend(range(self.take(EXPECTED, |token| range(token).is_some())?));
            self.accept(",");
        }
        Ok(Instances { statements, offsets })
    }

    fn split(&mut self) -> Parsed<Step> {
        let name = self.name()?;
        if self.at_end() {
            return Ok(Step::SplitIteration(name));
        }
        let (statement, first) = (self.name()?, self.accept("first"));
        let last = !first && self.accept("last");
        self.expect(first || last, "`first` or `last`")?;
        Ok(Step::SplitBulk { name, statement, side: if first { Side::First } else { Side::Last } })
    }
}

/// Whether a schedule can have this name as an operand.
pub fn is_word(name: &str) -> bool {
    is_name(name) && TOKEN.find(name).is_some_and(|token| token.as_str() == name)
}

fn is_name(token: &str) -> bool {
    token.starts_with(|letter: char| letter.is_alphabetic() || "_$".contains(letter))
        && !token.ends_with(':')
}
