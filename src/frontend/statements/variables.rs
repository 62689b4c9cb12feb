//! Undoes SSA form: phis and their inputs that are never live together become one variable.

use std::collections::{HashMap, HashSet};

use itertools::iproduct;

use super::demand::Demand;
use crate::frontend::ir::cfg::Cfg;
use crate::frontend::ir::span::{Role, Span};
use crate::llvm::Value;

/// Maps each value that belongs to a variable to the variable's first value.
pub fn coalesce(cfg: &Cfg, span: &Span, demand: &Demand) -> HashMap<Value, Value> {
    let liveness = |value| Liveness::of(cfg, span, demand, value);
    let mut live: HashMap<Value, Liveness> = HashMap::new();
    let mut leader: HashMap<Value, Value> = HashMap::new();
    let mut members: HashMap<Value, Vec<Value>> = HashMap::new();
    let phis: Vec<_> =
        demand.iter().filter(|(_, needed)| needed.role == Role::Phi && !needed.free).collect();
    for &(phi, _) in &phis {
        leader.insert(phi, phi);
        members.insert(phi, vec![phi]);
    }
    for (phi, input) in
        phis.iter().flat_map(|(phi, needed)| needed.inputs.iter().map(|input| (*phi, *input)))
    {
        // A guard may test its value long after the branch, so no other value may share its cell.
        if demand.is_free(input) || demand.tests.contains(&input) || demand.tests.contains(&phi) {
            continue;
        }
        let (ours, theirs) = (leader[&phi], leader.get(&input).copied().unwrap_or(input));
        let joining = members.get(&theirs).cloned().unwrap_or_else(|| vec![input]);
        for &value in members[&ours].iter().chain(&joining) {
            live.entry(value).or_insert_with(|| liveness(value));
        }
        let clash =
            |(&a, &b): (&Value, &Value)| live[&a].spans(demand, b) || live[&b].spans(demand, a);
        if ours != theirs && !iproduct!(&members[&ours], &joining).any(clash) {
            leader.extend(joining.iter().map(|&value| (value, ours)));
            members.entry(ours).or_default().extend(joining);
        }
    }
    leader
}

/// Where one value is live.
struct Liveness {
    value: Value,
    at_start: HashSet<usize>,
    at_end: HashSet<usize>,
    /// The blocks and positions of the users that are not phis.
    uses: Vec<(usize, usize)>,
}

impl Liveness {
    fn of(cfg: &Cfg, span: &Span, demand: &Demand, value: Value) -> Self {
        let mut this =
            Self { value, at_start: HashSet::new(), at_end: HashSet::new(), uses: Vec::new() };
        if demand.live_out.contains(&value) {
            this.at_end.insert(span.exit);
        }
        for user in value.users() {
            match demand.needed.get(&user).filter(|needed| needed.inputs.contains(&value)) {
                Some(needed) if needed.role == Role::Phi => {
                    let sources = user.incoming().into_iter().filter(|edge| edge.0 == value);
                    this.at_end.extend(sources.filter_map(|(_, from)| cfg.index(from)));
                }
                Some(needed) => this.uses.push((needed.block, demand.position[&user])),
                None => {}
            }
        }
        let home = demand.needed[&value].block;
        let mut work: Vec<_> =
            this.at_end.iter().copied().chain(this.uses.iter().map(|used| used.0)).collect();
        while let Some(block) = work.pop() {
            if block != home && this.at_start.insert(block) {
                this.at_end.extend(&cfg.predecessors[block]);
                work.extend(&cfg.predecessors[block]);
            }
        }
        this
    }

    /// Whether this value is still needed just after `other` is defined.
    fn spans(&self, demand: &Demand, other: Value) -> bool {
        let (ours, theirs) = (&demand.needed[&self.value], &demand.needed[&other]);
        let at = demand.position[&other];
        if ours.block == theirs.block && ours.role == Role::Phi && theirs.role == Role::Phi {
            return true;
        }
        let defined = self.at_start.contains(&theirs.block)
            || (ours.block == theirs.block && demand.position[&self.value] < at);
        defined
            && (self.at_end.contains(&theirs.block)
                || self.uses.iter().any(|&(block, used)| block == theirs.block && used > at))
    }
}
