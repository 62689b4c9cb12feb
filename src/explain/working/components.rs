//! From a loop's dependence graph to its strongly connected components.

use itertools::Itertools;
use petgraph::algo::has_path_connecting;
use petgraph::graphmap::DiGraphMap;

use crate::report::explain::Graph;
use crate::report::explain::working::{Closure, Reach};

pub fn closure(graph: &Graph) -> Closure {
    let edges = DiGraphMap::<&str, ()>::from_edges(
        graph.edges.iter().map(|edge| (&*edge.source, &*edge.sink)),
    );
    let leads = |from: &str, to: &str| {
        edges.contains_node(to)
            && edges.neighbors(from).any(|next| has_path_connecting(&edges, next, to, None))
    };
    let groups =
        graph.components.iter().map(|component| component.statements.clone()).collect_vec();
    let statements =
        groups.iter().flatten().sorted_by_key(|name| (name.len(), *name)).collect_vec();
    let reach = |&from: &&String| {
        let those = |test: &dyn Fn(&str) -> bool| {
            statements.iter().filter(|to| test(to)).map(|to| (*to).clone()).collect()
        };
        Reach {
            statement: from.clone(),
            reaches: those(&|to| leads(from, to)),
            cycle: those(&|to| leads(from, to) && leads(to, from)),
        }
    };
    Closure { name: graph.name.clone(), reach: statements.iter().map(reach).collect(), groups }
}
