//! `y[i + k] += x[i] * h[k]` scatters each term. Taken by `i + k`, it is a filter like any other.

use crate::isl;
use crate::model::Int;
use crate::schedule::{Node, Step};
use crate::search::Mechanism;
use crate::search::cost::pivot;
use crate::search::site::{Proposals, Site};

pub fn propose<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    let Site { draft, node: outer, depth, .. } = *site;
    let [Node::Loop(inner)] = &outer.body[..] else { return Ok(()) };
    let [Node::Leaf(leaf)] = &inner.body[..] else { return Ok(()) };
    let (statement, rows) = (draft.statement(leaf), &leaf.rows[depth..]);
    let (Some(i), Some(k), Some(lanes)) = (pivot(&rows[0]), pivot(&rows[1]), draft.lanes(&[leaf]))
    else {
        return Ok(());
    };
    let target = statement.target();
    if let Some(column) = target.subscripts.last()
        && site.is_plain()
        && statement.reads().any(|read| read.same_cells(target))
        && target.is_contiguous_in(i)
        && target.is_contiguous_in(k)
        && draft.moving(leaf, i).all(|access| access.is_contiguous_in(i))
    {
        let slopes = [(i, &rows[0]), (k, &rows[1])]
            .map(|(at, row)| column.coefficient(at) * row.coefficient(at));
        let sign = (slopes[0] * slopes[1]).signum();
        proposals.add(Mechanism::RegisterTile, outer, |draft| {
            let names = vec![outer.name, inner.name];
            draft
                .apply(Step::Matrix { loops: names, rows: vec![vec![1, sign], vec![0, -sign]] })?;
            draft.apply(Step::Vectorize { name: outer.name, lanes: Int::from(8 * lanes) })
        })?;
    }
    Ok(())
}
