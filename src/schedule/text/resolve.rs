//! From the names that a user wrote to the loops, statements, arrays and sizes that they mean.

use itertools::Itertools;

use crate::isl::{self, NamedError, Set};
use crate::model::{Array, ArrayId, Int, LoopLabel, ParamId, StmtLabel};
use crate::schedule::operands::{Spelt, Text};
use crate::schedule::step::{Count, StepOf};
use crate::schedule::steps::{Instances, Move, Sequence, Times};
use crate::schedule::{LoopNode, Schedule, Size, Step, StepError};

type Resolved<T> = Result<T, StepError>;

impl Schedule {
    /// What a written step means if it comes next.
    pub fn resolve(&self, step: &StepOf<Text>) -> Resolved<Step> {
        use StepOf::*;
        let (one, statement) = (|name| self.loop_named(name), |name| self.statement_named(name));
        let loops = |names: &[String]| names.iter().map(|name| self.loop_named(name)).try_collect();
        let in_source =
            |name: &str| self.region.loop_named(name).map(|id| self.region.loops[id].name);
        let copied = |array: &String, name: &String| {
            let why = "there is no such array";
            let found = self.array_named(array, |_| true);
            found.ok_or_else(|| StepError::NotReplaceable(array.clone(), name.clone(), why))
        };
        Ok(match step {
            Interchange(names) => Interchange(loops(names)?),
            Reverse(name) => Reverse(one(name)?),
            Skew { name, by } => Skew { name: one(name)?, by: self.sized(by)? },
            Matrix { loops: names, rows } => Matrix { loops: loops(names)?, rows: rows.clone() },
            Collapse { outer, inner } => Collapse { outer: one(outer)?, inner: one(inner)? },
            Tile(sizes) => Tile(self.sized(sizes)?),
            TileAtRunTime(sizes) => TileAtRunTime(each(sizes, |(name, size)| {
                let tiled = self.loop_named(name)?;
                Ok(match size {
                    Size::Fixed(size) => (tiled, Size::Fixed(*size)),
                    Size::Named(size) => (tiled, Size::Named(self.size_named(size)?)),
                })
            })?),
            Distribute { name, groups } => Distribute {
                name: one(name)?,
                groups: each(groups, |group| self.statements_named(group))?,
            },
            Fuse(names) => Fuse(loops(names)?),
            Shift { name, by } => Shift { name: one(name)?, by: *by },
            Peel { name, count } => Peel { name: one(name)?, count: *count },
            Interior(name) => Interior(one(name)?),
            UnrollJam { name, copies } => UnrollJam { name: one(name)?, copies: *copies },
            Vectorize { name, lanes } => Vectorize { name: one(name)?, lanes: *lanes },
            VectorizeExcept { name, lanes, serial } => VectorizeExcept {
                name: one(name)?,
                lanes: *lanes,
                serial: self.statements_named(serial)?,
            },
            Detach(name) => Detach(statement(name)?),
            Specialize { name, sizes } => Specialize {
                name: one(name)?,
                sizes: each(sizes, |(size, value)| {
                    let of_loop = || self.region.count_operand(self.region.loop_named(size)?);
                    Ok((self.size_named(size).or_else(|error| of_loop().ok_or(error))?, *value))
                })?,
            },
            Privatize { name, array, most } => {
                Privatize { name: one(name)?, array: copied(array, name)?, most: *most }
            }
            Roll { name, array, most } => {
                Roll { name: one(name)?, array: copied(array, name)?, most: *most }
            }
            Speculate(name) => Speculate(statement(name)?),
            Limit { name, most } => Limit { name: one(name)?, most: *most },
            Parallel { name, least_work } => Parallel { name: one(name)?, least_work: *least_work },
            Expand { scalar, home } => Expand {
                scalar: (self.array_named(scalar, Array::is_scalar))
                    .ok_or_else(|| StepError::UnknownScalar(scalar.clone()))?,
                home: home.as_deref().map(statement).transpose()?,
            },
            Pack { name, statement: reader, read } => {
                Pack { name: one(name)?, statement: statement(reader)?, read: *read }
            }
            SplitIteration(name) => SplitIteration(one(name)?),
            SplitBulk { name, statement: moved, side } => {
                SplitBulk { name: one(name)?, statement: statement(moved)?, side: *side }
            }
            Stage { statement: name, group } => {
                Stage { statement: statement(name)?, group: *group }
            }
            StepOf::Sequence { sizes, orders } => StepOf::Sequence {
                sizes: self.sized(sizes)?,
                orders: each(orders, |order| self.order(order, sizes.len()))?,
            },
            Align(name) => Align(one(name)?),
            Dot(name) => Dot(one(name)?),
            Idiom(name) => Idiom(one(name)?),
            Rebuild(name) => Rebuild(one(name)?),
            Cutoff(least) => {
                Cutoff(each(least, |(count, least)| Ok((self.count(count)?, *least)))?)
            }
            Version(names) => Version(each(names, |name| {
                in_source(name).ok_or_else(|| StepError::NoVersion(names.join(" ")))
            })?),
            Otherwise(name) => Otherwise(in_source(name).map_or_else(|| one(name), Ok)?),
            Map(text) => Map(Spelt::new(self.times(text)?, text)),
            Search(algorithm) => Search(*algorithm),
        })
    }

    /// The loop with this name, or with a counter that no other loop has, or with this name in
    /// another letter case.
    pub fn loop_named(&self, name: &str) -> Resolved<LoopLabel> {
        let loops = self.loops().into_iter().map(|(_, node)| node).collect_vec();
        let counts = |node: &LoopNode| {
            let source = node.source.map(|id| &self.region.loops[id]);
            source.is_some_and(|own| own.name == node.name && own.counter.as_deref() == Some(name))
        };
        let ways: [&dyn Fn(&LoopNode) -> bool; 3] =
            [&|node| node.name.to_string() == name, &counts, &|node| {
                node.name.to_string().eq_ignore_ascii_case(name)
            }];
        let mut found =
            ways.iter().map(|fits| loops.iter().filter(|node| fits(node)).collect_vec());
        match found.find(|found| !found.is_empty()).as_deref() {
            Some([node]) => Ok(node.name),
            Some(_) => Err(StepError::Ambiguous(name.into())),
            None => Err(StepError::UnknownLoop(name.into())),
        }
    }

    pub fn statement_named(&self, name: &str) -> Resolved<StmtLabel> {
        let mut labels = self.region.statements.values().map(|statement| statement.name);
        let found = labels.find(|label| label.to_string().eq_ignore_ascii_case(name));
        found.ok_or_else(|| StepError::UnknownStatement(name.into()))
    }

    fn statements_named(&self, names: &[String]) -> Resolved<Vec<StmtLabel>> {
        each(names, |name| self.statement_named(name))
    }

    fn array_named(&self, name: &str, fits: fn(&Array) -> bool) -> Option<Spelt<ArrayId>> {
        let found = self.region.arrays.iter().find(|(_, array)| array.name == name && fits(array));
        found.map(|(id, _)| self.region.array_operand(id))
    }

    fn size_named(&self, name: &str) -> Resolved<Spelt<ParamId>> {
        let found = self.region.params.iter().find(|(_, param)| param.name == name);
        let found = found.map(|(id, _)| self.region.size_operand(id));
        found.ok_or_else(|| StepError::UnknownSize(name.into()))
    }

    fn sized(&self, sizes: &[(String, Int)]) -> Resolved<Vec<(LoopLabel, Int)>> {
        each(sizes, |(name, size)| Ok((self.loop_named(name)?, *size)))
    }

    /// The parser cannot tell a statement from a product of one loop.
    fn count(&self, count: &Count<Text>) -> Resolved<Count> {
        let names = match count {
            Count::Instances(name) => std::slice::from_ref(name),
            Count::Iterations(names) => names,
        };
        match self.statements_named(names).as_deref() {
            Ok(&[statement]) => Ok(Count::Instances(statement)),
            _ => each(names, |name| self.loop_named(name)).map(Count::Iterations),
        }
    }

    fn order(&self, order: &Sequence<Text>, loops: usize) -> Resolved<Sequence> {
        let tiles = |text: &String| {
            let why = format!("chooses tiles by `{text}`, which is no set of {loops} tile numbers");
            Set::parse(text, loops).map(|set| Spelt::new(set, text)).ok_or(StepError::Sequence(why))
        };
        let instances = |Instances { statements, offsets }: &Instances<Text>| -> Resolved<_> {
            Ok(Instances {
                statements: self.statements_named(statements)?,
                offsets: offsets.clone(),
            })
        };
        let moves = each(&order.moves, |written| {
            Ok(match written {
                Move::Run(run) => Move::Run(instances(run)?),
                Move::Park(values, hosts) => Move::Park(instances(values)?, instances(hosts)?),
                Move::Unpark(values) => Move::Unpark(instances(values)?),
            })
        })?;
        Ok(Sequence { tiles: order.tiles.as_ref().map(tiles).transpose()?, moves })
    }

    fn times(&self, text: &str) -> Resolved<Vec<Times>> {
        let param = |name: &str| self.size_named(name).ok().map(|size| *size);
        let parts = isl::parse_named(text, param)?.map_err(|error| {
            StepError::Map(match error {
                NamedError::Syntax => {
                    "is not in isl's notation; declare sizes first, as in `[n] -> { … }`".into()
                }
                NamedError::UnknownParameter(name) => {
                    format!("declares `{name}`, which is no size of this nest")
                }
            })
        })?;
        each(&parts, |part| {
            let statement = self.statement_named(&part.name)?;
            Ok(Times { statement, counters: part.inputs, map: part.map.clone() })
        })
    }
}

fn each<T, U>(written: &[T], resolve: impl FnMut(&T) -> Resolved<U>) -> Resolved<Vec<U>> {
    written.iter().map(resolve).collect()
}
