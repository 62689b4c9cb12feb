//! The run-time sizes that an estimate is a function of.
//!
//! Loops whose bounds differ only by a constant share one *variable*. A choice of values for the
//! variables gives the extent of every counter, and the shape of every array.

use cranelift_entity::{PrimaryMap, SecondaryMap};

use super::access::{advances, flattened};
use crate::isl::{self, Set};
use crate::model::{Aff, ArrayId, Cond, LoopId, Region, Statement, StmtId};
use crate::schedule::trip_count;

/// The iterations of a loop whose bound is known only at run time.
pub const TYPICAL_TRIPS: f64 = 1000.0;
/// The same, in a statement that writes an array of three or more dimensions.
const TYPICAL_EDGE: f64 = 200.0;
/// The same, in an innermost loop that alone moves through the data of all its statements.
const TYPICAL_STREAM: f64 = 1e6;
/// The same, for a sum from `-r` to `r`.
pub const TYPICAL_WINDOW: f64 = 7.0;
/// The same, in a loop that data ends, for an instance that runs long.
const TYPICAL_SEARCH: f64 = 100.0;

/// A number of iterations that is known only at run time.
#[derive(Clone, Debug)]
pub struct Variable {
    /// The shortest of the loops that take this many.
    pub source: LoopId,
    pub typical: f64,
}

/// How many values a counter of a statement takes.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub variable: Option<usize>,
    /// The most, if constants bound it.
    pub most: Option<f64>,
}

/// What a region's sizes depend on.
#[derive(Clone)]
pub struct Unknowns {
    pub variables: Vec<Variable>,
    pub extents: PrimaryMap<StmtId, Vec<Extent>>,
    /// The share of the box around a statement's instances that they fill: a half for a triangle.
    pub fill: PrimaryMap<StmtId, f64>,
    /// For each dimension of each array, the subscripts that tell how long it is.
    spans: SecondaryMap<ArrayId, Vec<Span>>,
}

#[derive(Clone, Default)]
struct Span {
    declared: Option<f64>,
    /// Each subscript as its statement, and its slope along each counter.
    subscripts: Vec<(StmtId, Vec<f64>)>,
}

/// One case of a region's sizes and data.
#[derive(Clone, Debug)]
pub struct Sizes {
    pub extents: PrimaryMap<StmtId, Vec<f64>>,
    /// The cells in each dimension of each array. Rows of an unknown length are taken to be full.
    pub shapes: SecondaryMap<ArrayId, Vec<f64>>,
    /// The share of the instances under a test of data that pass it.
    pub density: f64,
    /// Whether the caches are as large as they may be, and have no conflicts but the known ones. Locality gains least then.
    /// The newest processors, which have such caches, also store quickly under a mask.
    pub is_roomy: bool,
}

impl Unknowns {
    pub fn of(region: &Region) -> isl::Result<Unknowns> {
        let (mut variables, mut lengths) = (Vec::<Variable>::new(), Vec::<Aff>::new());
        let mut of_loop = SecondaryMap::<LoopId, Option<usize>>::new();
        for source in region.loops.keys().filter(|&id| region.loops[id].running.is_none()) {
            let length = trip_count(region, source)?;
            let moving = |aff: &Aff| aff.clone() - aff.constant();
            let known = lengths.iter().position(|other| moving(other) == moving(&length));
            of_loop[source] = known;
            match known {
                _ if length.as_constant().is_some() => {}
                Some(at) if length.constant() < lengths[at].constant() => {
                    (variables[at].source, lengths[at]) = (source, length);
                }
                Some(_) => {}
                None => {
                    of_loop[source] = Some(variables.len());
                    variables.push(Variable { source, typical: TYPICAL_STREAM });
                    lengths.push(length);
                }
            }
        }
        let (mut extents, mut fill) = (PrimaryMap::new(), PrimaryMap::new());
        for statement in region.statements.values() {
            let domain = Set::new(statement.depth(), &statement.domain);
            let within_rows = domain.such_that(&row_bounds(region, statement));
            let (mut own, mut share) = (Vec::new(), 1.0);
            for (counter, &source) in statement.loops.iter().enumerate() {
                let mut extent = extent(&domain, counter, of_loop[source])?;
                if region.loops[source].running.is_some() {
                    extent.most = Some(extent.most.unwrap_or(f64::MAX).min(TYPICAL_SEARCH));
                }
                if let Some(at) = extent.variable {
                    let typical = typical(region, statement, &domain, counter)?;
                    // The rows of an array with a constant shape bound the loops along them.
                    let most =
                        self::extent(&within_rows, counter, None)?.most.filter(|&most| most > 1.0);
                    variables[at].typical =
                        variables[at].typical.min(typical).min(most.unwrap_or(typical));
                }
                let is_slanted = |bound: &&Aff| {
                    bound.uses(counter)
                        && (0..counter).any(|outer| bound.uses(outer))
                        && !(counter + 1..statement.depth()).any(|inner| bound.uses(inner))
                };
                let is_long = extent.variable.is_some() || extent.most > Some(32.0);
                if is_long && statement.domain.expressions().iter().any(is_slanted) {
                    share /= 2.0;
                }
                own.push(extent);
            }
            extents.push(own);
            fill.push(share);
        }
        Ok(Unknowns { variables, extents, fill, spans: spans(region) })
    }

    pub fn typical(&self) -> Vec<f64> {
        self.variables.iter().map(|variable| variable.typical).collect()
    }

    /// The sizes for these values of the variables, with every test of data passed.
    pub fn at(&self, values: &[f64]) -> Sizes {
        let value = |extent: &Extent| {
            let free = extent.variable.map(|at| values[at]);
            free.into_iter().chain(extent.most).reduce(f64::min).unwrap_or(1.0)
        };
        let extents: PrimaryMap<StmtId, Vec<f64>> =
            self.extents.values().map(|own| own.iter().map(value).collect()).collect();
        let reach = |(statement, slopes): &(StmtId, Vec<f64>)| {
            let each = slopes.iter().zip(&extents[*statement]);
            1.0 + each.map(|(slope, extent)| slope * (extent - 1.0)).sum::<f64>()
        };
        let length = |span: &Span| {
            span.declared.unwrap_or_else(|| span.subscripts.iter().map(reach).fold(1.0, f64::max))
        };
        let mut shapes = SecondaryMap::new();
        for (array, spans) in self.spans.iter() {
            shapes[array] = spans.iter().map(length).collect();
        }
        Sizes { extents, shapes, density: 1.0, is_roomy: false }
    }
}

/// That each subscript stays within its dimension, where that has a constant length.
fn row_bounds(region: &Region, statement: &Statement) -> Cond {
    let accesses =
        region.in_memory(statement).filter(|access| access.certain && access.address.is_none());
    Cond::all(accesses.flat_map(|access| {
        let sizes = region.arrays[access.array].memory().map_or(&[][..], |memory| &memory.sizes);
        access.subscripts.iter().rev().zip(sizes.iter().rev()).filter_map(|(subscript, size)| {
            Some(
                subscript
                    .clone()
                    .at_most(size.as_constant().filter(|_| subscript.is_linear())? - 1),
            )
        })
    }))
}

fn extent(domain: &Set, counter: usize, variable: Option<usize>) -> isl::Result<Extent> {
    let row = Aff::var(counter);
    let span = domain.greatest(&row)?.zip(domain.least(&row)?);
    let span = span.map(|(last, first)| (last - first + 1) as f64);
    let along = domain.resized(counter + 1).split(counter).fixed_box()?;
    Ok(match along.map(|dims| dims[0].1 as f64) {
        // A window that slides with the outer counters keeps its width.
        Some(width) if span.is_none_or(|span| width < span / 2.0) => {
            Extent { variable: None, most: Some(width) }
        }
        _ => Extent { variable, most: span },
    })
}

fn typical(
    region: &Region,
    statement: &Statement,
    domain: &Set,
    counter: usize,
) -> isl::Result<f64> {
    let target = statement.target();
    let [values, mirrored] = [1, -1].map(|sign| domain.image(&[Aff::var(counter) * sign]));
    if counter > 0 && !target.uses(counter) && values.is_subset(&mirrored)? {
        return Ok(TYPICAL_WINDOW);
    }
    let is_stream = |other: &Statement| {
        let moves_outside = |access| (0..counter).any(|outer| advances(access, outer));
        !other.loops.contains(&statement.loops[counter])
            || other.depth() == counter + 1 && !region.in_memory(other).any(moves_outside)
    };
    let planes = (0..statement.depth()).filter(|&at| target.uses(at) && !advances(target, at));
    let is_solid = region.arrays[target.array].memory().is_some()
        && target.subscripts.iter().filter(|subscript| subscript.has_vars()).count()
            > 2 + planes.count();
    Ok(match () {
        _ if region.statements.values().all(is_stream) => TYPICAL_STREAM,
        _ if is_solid => TYPICAL_EDGE,
        _ => TYPICAL_TRIPS,
    })
}

fn spans(region: &Region) -> SecondaryMap<ArrayId, Vec<Span>> {
    let mut all = SecondaryMap::<ArrayId, Vec<Span>>::new();
    for (id, statement) in &region.statements {
        for access in region.in_memory(statement) {
            let dims = flattened(region, access, statement.depth());
            let spans = &mut all[access.array];
            spans.resize(dims.len().max(spans.len()), Span::default());
            for (span, dim) in spans.iter_mut().zip(dims) {
                let subscript = (id, dim.slopes.iter().map(|slope| slope.abs()).collect());
                span.declared = dim.length;
                if !span.subscripts.contains(&subscript) {
                    span.subscripts.push(subscript);
                }
            }
        }
    }
    all
}
