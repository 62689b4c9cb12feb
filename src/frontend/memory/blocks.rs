//! Blocks of one matrix that the source gives by their bounds, and not by pointers of their own.
//!
//! In `a[i][j] -= a[i][k] * a[k][j]` with `j` from `j0` to `j1` and `k` from `k0` to `k1`, nothing says
//! where the blocks lie, and callers seldom let them meet. Such a read gets an array of its own, which
//! the guard then keeps apart from the stores.

use itertools::Itertools;

use super::overlap::{accesses, corners};
use crate::isl::{self, Set};
use crate::model::{
    Access, Aff, Array, ArrayId, Atom, Cond, Int, LoopId, Region, Statement, unique,
};

/// The side from which a range of subscripts counts as a block.
const SIDE: Int = 8;

pub fn split(region: &mut Region) -> isl::Result<()> {
    for id in region.arrays.keys().collect_vec() {
        for subscripts in free_blocks(region, id)? {
            let is_taken = |name: &str| region.arrays.values().any(|array| array.name == name);
            let name = unique(format!("{}_block", region.arrays[id].name), is_taken);
            let block = region.arrays.push(Array { name, ..region.arrays[id].clone() });
            let all = region.accesses_mut();
            all.filter(|read| !read.is_write && read.array == id && read.subscripts == subscripts)
                .for_each(|read| read.array = block);
        }
    }
    Ok(())
}

/// The subscripts of the reads that the sizes can put before, after or on the array's stores.
fn free_blocks(region: &Region, id: ArrayId) -> isl::Result<Vec<Vec<Aff>>> {
    let array = &region.arrays[id];
    let (stores, reads): (Vec<_>, Vec<_>) =
        accesses(region, id).partition(|(_, access)| access.is_write);
    let is_plain = |(_, access): (_, &Access)| access.address.is_none() && access.width == 1.into();
    if stores.is_empty()
        || array.rank < 2
        || array.memory().is_none_or(|memory| memory.table.is_some() || !memory.is_rectangle())
        || !accesses(region, id).all(is_plain)
    {
        return Ok(Vec::new());
    }
    let mut found = Vec::new();
    for subscripts in reads.iter().map(|(_, read)| &read.subscripts).unique() {
        let own = reads.iter().copied().filter(|(_, read)| read.subscripts == *subscripts);
        let own = own.collect_vec();
        let is_independent = |&dim: &usize| {
            let [read, stored] = [&own, &stores].map(|users| loops_along(users, dim));
            !read.is_empty() && !stored.is_empty() && !read.iter().any(|id| stored.contains(id))
        };
        let dims = (0..array.rank).filter(is_independent).collect_vec();
        if !dims.is_empty()
            && is_one_sweep(&own, &stores)
            && is_free(array, [&own, &stores], &dims)?
        {
            found.push(subscripts.clone());
        }
    }
    Ok(found)
}

type Users<'a> = [(&'a Statement, &'a Access)];

/// Whether some loop around these reads moves a store. A later nest mostly reads what an earlier one
/// has written, whatever their bounds are called.
fn is_one_sweep(reads: &Users, stores: &Users) -> bool {
    let rank = stores[0].1.subscripts.len();
    let mut moving = (0..rank).flat_map(|dim| loops_along(stores, dim));
    moving.any(|id| reads.iter().any(|(statement, _)| statement.loops.contains(&id)))
}

/// The loops that move these accesses along one dimension.
fn loops_along(users: &Users, dim: usize) -> Vec<LoopId> {
    let each = users.iter().flat_map(|(statement, access)| {
        let moving = (0..statement.depth()).filter(move |&at| access.subscripts[dim].uses(at));
        moving.map(|at| statement.loops[at])
    });
    each.collect()
}

/// Whether a block that is read can meet one that is stored, and can lie wholly before it along one
/// of `dims`. It must also be able to lie after it, or else end at a size of its own.
fn is_free(array: &Array, blocks: [&Users; 2], dims: &[usize]) -> isl::Result<bool> {
    let runs = |users: &Users| Set::new(users[0].0.depth(), &users[0].0.domain).params();
    let sizes = runs(blocks[0]).intersect(&runs(blocks[1]));
    let [a, b] = blocks.map(|users| corners(array, users.iter().copied()));
    let (a, b) = (a?, b?);
    let precedes = |[first, last]: &[Vec<Aff>; 2], [next, end]: &[Vec<Aff>; 2], dim: usize| {
        let starts = [Aff::from(-1), last[dim].clone()].into_iter().zip([first, next]);
        let lengths =
            [(first, last), (next, end)].map(|(from, to)| to[dim].clone() - from[dim].clone());
        let ordered = starts.map(|(before, start)| start[dim].clone().at_least(before + 1));
        sizes.meets(&Cond::all(ordered.chain(lengths.map(|length| length.at_least(SIDE)))))
    };
    let meet = (0..array.rank).flat_map(|dim| {
        [(&a, &b), (&b, &a)]
            .map(|([first, _], [_, last])| first[dim].clone().at_most(last[dim].clone()))
    });
    let meet = Cond::all(meet);
    // A read that ends where the matrix or the stores do is likely to cover them.
    let ends_freely = |dim: usize| {
        let lengths = array.memory().into_iter().flat_map(|memory| &memory.sizes);
        let others = b.iter().flatten().chain(lengths).collect_vec();
        a[1][dim].mentions(&mut |atom| {
            matches!(atom, Atom::Param(_))
                && !others.iter().any(|other| other.mentions(&mut |own| own == atom))
        })
    };
    for &dim in dims {
        if precedes(&a, &b, dim)? && (ends_freely(dim) || precedes(&b, &a, dim)?) {
            return sizes.meets(&meet);
        }
    }
    Ok(false)
}
