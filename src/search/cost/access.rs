//! How an access moves through its array as the counters do.

use crate::model::{Access, Aff, Int, Region, Statement, one_var};

/// Rows of a constant length up to this many bytes count as part of the row around them, as a
/// pixel's channels do.
const SHORT_ROW: f64 = 256.0;

/// One dimension of an access.
pub struct Dimension {
    /// The cells that a step of each counter moves, away from any border.
    pub slopes: Vec<f64>,
    /// The cells in the dimension, if that is a constant.
    pub length: Option<f64>,
}

/// The dimensions of an access in a statement of this depth, outermost first.
pub fn flattened(region: &Region, access: &Access, depth: usize) -> Vec<Dimension> {
    if access.address.is_some() {
        // Where data chooses the address, each step is taken to lead to another row.
        let dimension = |slope: &dyn Fn(Option<Int>) -> f64| Dimension {
            slopes: (0..depth).map(|counter| slope(access.computed_stride(counter))).collect(),
            length: None,
        };
        let rows = dimension(&|stride| f64::from(stride.is_none()));
        return vec![rows, dimension(&|stride| stride.unwrap_or(0) as f64)];
    }
    let array = &region.arrays[access.array];
    let sizes = array.memory().map_or(&[][..], |memory| &memory.sizes);
    let dimension = |(dim, subscript): (usize, &Aff)| {
        let size = (dim + sizes.len()).checked_sub(array.rank).and_then(|at| sizes.get(at));
        Dimension {
            slopes: (0..depth).map(|counter| slope(subscript, counter)).collect(),
            length: size.and_then(Aff::as_constant).map(|cells| cells as f64),
        }
    };
    let mut dims: Vec<_> = access.subscripts.iter().enumerate().map(dimension).collect();
    while let [.., outer, inner] = &mut dims[..]
        && let Some(cells) = inner.length.filter(|cells| cells * array.unit() as f64 <= SHORT_ROW)
    {
        for (far, near) in outer.slopes.iter_mut().zip(&inner.slopes) {
            *far = *far * cells + near;
        }
        outer.length = outer.length.map(|rows| rows * cells);
        dims.pop();
    }
    dims
}

/// A subscript that only goes round a few values does not move at all.
fn slope(subscript: &Aff, counter: usize) -> f64 {
    let straight =
        subscript.slope(counter).or_else(|| subscript.interior(counter).0.slope(counter));
    straight.map_or_else(|| f64::from(!returns(subscript, counter)), |cells| cells as f64)
}

fn returns(subscript: &Aff, counter: usize) -> bool {
    const PERIODS: Int = 12;
    let later = [vec![0; counter], vec![PERIODS]].concat();
    subscript.evaluate(&later, &[]) == subscript.evaluate(&[], &[])
}

/// Whether a counter takes an access ever further, and not only round a few planes, as in `u[t % 2]`.
pub fn advances(access: &Access, counter: usize) -> bool {
    let stays = |subscript: &Aff| slope(subscript, counter) == 0.0;
    access.address.is_some() && access.uses(counter) || !access.subscripts.iter().all(stays)
}

/// The fewest steps of `counter` after which `read` comes to the cells that another read of its statement
/// has loaded, as a stencil's upper row does to those of its middle one.
pub fn lag(statement: &Statement, read: &Access, counter: usize) -> Option<Int> {
    const MOST: Int = 3;
    let is_steady = |own: &Access| own.certain && own.address.is_none() && own.array == read.array;
    if !is_steady(read) || !read.uses(counter) || statement.target().array == read.array {
        return None;
    }
    (1..=MOST).find(|&steps| {
        let later = one_var(counter, Aff::var(counter) + steps);
        let cells: Vec<_> = read.subscripts.iter().map(|own| own.substitute(&later)).collect();
        statement.reads().any(|other| is_steady(other) && other.subscripts == cells)
    })
}
