//! The working of `explain --working`: its JSON, and its words.

use itertools::Itertools;
use serde::Serialize;

use super::outline::{Block, table, tuple};
use super::{End, Region};

#[derive(Debug, Serialize)]
pub struct Working {
    pub pairs: Vec<Pair>,
    pub permutations: Vec<Permutation>,
    pub closures: Vec<Closure>,
    pub eliminations: Vec<Elimination>,
}

/// Two references to one array. The second's counters have a prime.
#[derive(Debug, Serialize)]
pub struct Pair {
    pub first: End,
    pub second: End,
    /// Which of them write.
    pub writes: [bool; 2],
    pub equations: Vec<Equation>,
    /// The box that Banerjee's test takes the counters to lie in.
    pub ranges: Vec<String>,
    /// None if the GCD test has settled it.
    pub refinements: Vec<Refinement>,
    pub dependences: Vec<String>,
}

/// That one subscript is the same in both references.
#[derive(Debug, Serialize)]
pub struct Equation {
    pub text: String,
    /// None if it is not linear.
    pub gcd: Option<Gcd>,
}

/// `terms = constant`, which has a solution in integers if `divisor` divides the constant.
#[derive(Debug, Serialize)]
pub struct Gcd {
    pub terms: String,
    pub constant: i128,
    pub divisor: i128,
    pub divides: bool,
}

/// The tests under one direction vector, from the first reference's iteration to the second's.
#[derive(Debug, Serialize)]
pub struct Refinement {
    pub direction: Vec<&'static str>,
    /// For each linear equation, the least and greatest value of its terms. None if no two
    /// iterations have this direction.
    pub bounds: Vec<Option<[Option<i128>; 2]>>,
    /// Whether Banerjee's test allows a solution, and whether there is one.
    pub banerjee: bool,
    pub exact: bool,
    /// Whether the following rows split it further.
    pub refined: bool,
    pub same_instance: bool,
}

#[derive(Debug, Serialize)]
pub struct Permutation {
    pub loops: Vec<String>,
    pub rows: Vec<PermutedRow>,
    pub legal: bool,
}

#[derive(Debug, Serialize)]
pub struct PermutedRow {
    pub direction: Vec<Option<&'static str>>,
    pub dependences: Vec<String>,
    pub sign: Sign,
    /// The loop whose entry gives the sign.
    pub leading: Option<String>,
    /// Whether it is only of reductions, and of scalars that can be expanded.
    pub waived: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sign {
    Positive,
    Zero,
    Negative,
    Unknown,
}

/// Which statements of a loop depend on which, directly or not.
#[derive(Debug, Serialize)]
pub struct Closure {
    #[serde(rename = "loop")]
    pub name: String,
    pub reach: Vec<Reach>,
    /// The loops that `distribute` makes.
    pub groups: Vec<Vec<String>>,
}

#[derive(Debug, Serialize)]
pub struct Reach {
    pub statement: String,
    pub reaches: Vec<String>,
    /// Those that also reach it.
    pub cycle: Vec<String>,
}

/// The bounds of the loops around some statements, after some steps.
#[derive(Debug, Serialize)]
pub struct Elimination {
    pub steps: Vec<String>,
    pub statements: Vec<String>,
    /// Each of the source's counters, and its value in the new ones.
    pub inverse: Vec<[String; 2]>,
    pub inequalities: Vec<String>,
    /// Outermost first, which is eliminated last.
    pub levels: Vec<Level>,
}

#[derive(Debug, Serialize)]
pub struct Level {
    pub counter: String,
    pub lower: Vec<String>,
    pub upper: Vec<String>,
    /// What is new in each lower bound being at most each upper one.
    pub derived: Vec<String>,
}

type Sections = Vec<(String, Vec<Block>)>;

impl Working {
    pub(super) fn tests(&self, region: &Region) -> Sections {
        let section = |pair: &Pair| {
            let [first, second] = pair.writes.map(|writes| if writes { "write" } else { "read" });
            (
                format!("Test of the {first} {} against the {second} {}", pair.first, pair.second),
                pair.blocks(region),
            )
        };
        self.pairs.iter().map(section).collect()
    }

    pub(super) fn components(&self) -> Sections {
        self.closures
            .iter()
            .map(|closure| (format!("Components of {}", closure.name), closure.blocks()))
            .collect()
    }

    pub(super) fn matrices(&self, region: &Region) -> Sections {
        let section = |order: &Permutation| {
            let names = order.loops.iter().map(|name| region.dimension(name)).collect_vec();
            (format!("Permuted matrix for {}", names.join(" ")), order.blocks(region, &names))
        };
        self.permutations.iter().map(section).collect()
    }

    pub(super) fn bounds(&self) -> Sections {
        let title = |nest: &Elimination| {
            format!("Bounds of {} by Fourier-Motzkin elimination", nest.statements.join(", "))
        };
        self.eliminations.iter().map(|nest| (title(nest), nest.blocks())).collect()
    }
}

impl Pair {
    fn blocks(&self, region: &Region) -> Vec<Block> {
        let equation = |Equation { text, gcd }: &Equation| match gcd {
            None => [text.clone(), String::new(), "does not apply, as it is not linear".into()],
            Some(Gcd { terms, constant, divisor, divides }) => {
                let verdict = match (divisor, divides) {
                    (0, true) => "no counter, and always true".into(),
                    (0, false) => "no counter, and never true: independent".into(),
                    (_, true) => format!("gcd {divisor} divides {constant}: maybe"),
                    (_, false) => format!("gcd {divisor} does not divide {constant}: independent"),
                };
                [text.clone(), format!("{terms} = {constant}"), verdict]
            }
        };
        let mut blocks = vec![table(
            ["subscript equation", "rearranged", "GCD test"],
            self.equations.iter().map(equation),
        )];
        if !self.refinements.is_empty() {
            blocks.push(Block::Line(format!(
                "Banerjee's test bounds each left side, for {}.",
                self.ranges.join(", ")
            )));
            blocks.push(self.hierarchy());
        }
        if self.refinements.iter().any(Refinement::is_too_weak) {
            blocks.push(Block::Line(
                "The tests are too weak here: they take one subscript at a time, and Banerjee's allows fractions and any point of the box.".into(),
            ));
        }
        let found =
            region.dependences.iter().filter(|known| self.dependences.contains(&known.name));
        let lines = found.map(|known| {
            let (name, kind, distance, direction) = (&known.name, known.kind, known.distance_text(), tuple(&known.direction));
            format!("Exactly: {name}, {kind} from {} to {}, distance {distance}, direction {direction}.", known.source, known.sink)
        });
        blocks.extend(lines.map(Block::Line));
        blocks.extend(
            self.dependences.is_empty().then(|| Block::Line("Exactly: no dependence.".into())),
        );
        blocks
    }

    fn hierarchy(&self) -> Block {
        let linear = self.equations.iter().flat_map(|equation| &equation.gcd);
        let sides = linear.map(|gcd| format!("{} = {}", gcd.terms, gcd.constant));
        let header = ["direction".into()]
            .into_iter()
            .chain(sides)
            .chain(["Banerjee".into(), "exact".into()]);
        let row = |row: &Refinement| {
            let range = |bounds: &Option<[Option<i128>; 2]>| match bounds {
                None => "empty".into(),
                Some([least, greatest]) => {
                    let end = |end: &Option<i128>, far: &str| {
                        end.map_or(far.into(), |end| end.to_string())
                    };
                    format!("[{}, {}]", end(least, "-inf"), end(greatest, "inf"))
                }
            };
            let is_backwards = row.direction.iter().find(|entry| **entry != "=") == Some(&">");
            let exact = match row.exact {
                false if row.is_too_weak() => "no: the tests are too weak",
                false => "no",
                true if row.same_instance => "yes, within one instance: no dependence",
                true if is_backwards && !row.refined => "yes, from the second to the first",
                true => "yes",
            };
            let verdicts = [if row.banerjee { "maybe" } else { "no" }, exact].map(String::from);
            [tuple(&row.direction)]
                .into_iter()
                .chain(row.bounds.iter().map(range))
                .chain(verdicts)
                .collect()
        };
        Block::Table(header.collect(), self.refinements.iter().map(row).collect())
    }
}

impl Refinement {
    fn is_too_weak(&self) -> bool {
        self.banerjee && !self.exact && !self.refined
    }
}

impl Permutation {
    fn blocks(&self, region: &Region, names: &[&str]) -> Vec<Block> {
        let row = |row: &PermutedRow| {
            let leading = row.leading.as_deref().map_or("", |name| region.dimension(name));
            let waiver =
                if row.waived { ", which a reduction or an expanded scalar may" } else { "" };
            let sign = match row.sign {
                Sign::Positive => format!("positive at {leading}"),
                Sign::Zero => "zero, so the statements' order keeps it".into(),
                Sign::Negative => format!("turns negative at {leading}{waiver}"),
                Sign::Unknown => format!("may turn negative at {leading}{waiver}"),
            };
            let entries = row.direction.iter().map(|entry| entry.unwrap_or(".").to_owned());
            entries.chain([row.dependences.join(", "), sign]).collect()
        };
        let has = |sign| self.rows.iter().any(|row| row.sign == sign && !row.waived);
        let verdict = match self.legal {
            false if has(Sign::Negative) => {
                "Illegal: in a negative row the sink runs before the source."
            }
            false => {
                "Illegal: the directions leave it open, and the exact pairs show a sink before its source."
            }
            true if has(Sign::Unknown) => {
                "Legal: the directions leave it open, and the exact pairs all keep their order."
            }
            true => "Legal: no row that must be kept turns negative.",
        };
        let header = names.iter().chain(&["from", "row"]).map(|name| name.to_string()).collect();
        vec![Block::Table(header, self.rows.iter().map(row).collect()), Block::Line(verdict.into())]
    }
}

impl Closure {
    fn blocks(&self) -> Vec<Block> {
        let list =
            |names: &[String]| if names.is_empty() { "none".into() } else { names.join(", ") };
        let row = |row: &Reach| [row.statement.clone(), list(&row.reaches), list(&row.cycle)];
        let mut blocks =
            vec![table(["statement", "reaches", "on a cycle with"], self.reach.iter().map(row))];
        let is_cycle = |group: &[String]| {
            self.reach.iter().any(|row| group.iter().all(|member| row.cycle.contains(member)))
        };
        let tied = self.groups.iter().filter(|group| group.len() > 1 && !is_cycle(group));
        blocks.extend(tied.map(|group| {
            Block::Line(format!(
                "{} stay together until the scalars that they share are expanded.",
                group.join(", ")
            ))
        }));
        let groups = self.groups.iter().map(|group| format!("({})", group.join(" "))).join(" ");
        blocks.push(Block::Line(match self.groups.len() {
            1 => format!("That is one component, so {} cannot be distributed.", self.name),
            _ => format!(
                "Each component gets a loop, in the order of the edges: distribute {} {groups}",
                self.name
            ),
        }));
        blocks
    }
}

impl Elimination {
    fn blocks(&self) -> Vec<Block> {
        let changed = self.inverse.iter().filter(|[old, new]| old != new);
        let changed = changed.map(|[old, new]| format!("{old} = {new}")).join(", ");
        let substitute = if changed.is_empty() { changed } else { format!(", with {changed}") };
        let row = |level: &Level| {
            let derived = if level.derived.is_empty() {
                "nothing new".into()
            } else {
                level.derived.join(", ")
            };
            [level.counter.clone(), level.lower.join(", "), level.upper.join(", "), derived]
        };
        let tightest = |bounds: &[String], how: &str| match bounds {
            [only] => only.clone(),
            _ => format!("{how}({})", bounds.join(", ")),
        };
        let head = |(depth, Level { counter, lower, upper, .. }): (usize, &Level)| {
            format!(
                "{}for {counter} from {} to {}\n",
                "  ".repeat(depth),
                tightest(lower, "max"),
                tightest(upper, "min")
            )
        };
        vec![
            Block::Line(format!("After `{}`{substitute}, the domain is:", self.steps.join("; "))),
            Block::Code(self.inequalities.join(", ")),
            table(
                ["eliminate", "lower bounds", "upper bounds", "pairing them gives"],
                self.levels.iter().rev().map(row),
            ),
            Block::Code(self.levels.iter().enumerate().map(head).collect()),
        ]
    }
}
