//! A lowered program as C: its guard as one test, and its loops.

mod buffers;
mod guard;
mod index;
mod inspection;
mod loops;
mod statement;
mod variables;
mod vector;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;

use self::buffers::Home;
use self::guard::Guard;
use self::index::{Arithmetic, Index};
use super::expr::Expr;
use super::syntax::Stmt;
use super::{Inexpressible, Writer, Wrote};
use crate::frontend::Binding;
use crate::llvm::Value;
use crate::lower::{BufferId, Place, Program, Store};
use crate::model::{Atom, Indices, Int, LoopId, ParamId, ValueId};

/// What stands in for a region.
pub struct Version {
    /// Unless this holds, the original loops run.
    pub test: Expr,
    /// The declarations and loops that the test needs.
    pub before: Vec<Stmt>,
    pub code: Stmt,
}

struct Loops<'w, 'a> {
    c: &'w mut Writer<'a>,
    program: &'w Program,
    binding: &'w Binding,
    arithmetic: Arithmetic,
    /// The variables of the open loops.
    vars: HashMap<usize, Index>,
    /// Those whose counter in C has the opposite sign.
    turned: BTreeSet<usize>,
    /// What the tests around this place say of the parameters and counters.
    ranges: HashMap<Atom, [Int; 2]>,
    /// The parameters that the current check has read.
    used: BTreeSet<ParamId>,
    guard: Guard,
    /// The least and greatest of the indices that the guard has read.
    extremes: Vec<(Indices, [Index; 2])>,
    /// For each open loop that data ends, the variable that asks for another iteration.
    again: HashMap<LoopId, String>,
    homes: BTreeMap<BufferId, Home>,
    pools: Vec<variables::Pool>,
    /// The invariants that the original computes within its loops, and their declarations.
    hoisted: HashMap<Value, Expr>,
    declarations: Vec<Stmt>,
    /// The function's variables that the new code uses.
    outside: Vec<String>,
    /// The names that are free again after the new code.
    local: Vec<String>,
}

pub fn version(c: &mut Writer, program: &Program, binding: &Binding) -> Wrote<Version> {
    let (vars, ranges, used, homes, hoisted, declarations, outside, local) = Default::default();
    let (guard, extremes, again, pools, turned) = Default::default();
    let arithmetic = Arithmetic::Checked;
    let mut this = Loops {
        c,
        program,
        binding,
        arithmetic,
        vars,
        turned,
        ranges,
        used,
        guard,
        extremes,
        again,
        homes,
        pools,
        hoisted,
        declarations,
        outside,
        local,
    };
    let outputs: Vec<_> =
        binding.outputs.iter().map(|&(value, _)| this.variable(value)).try_collect()?;
    this.guard()?;
    let after = this.heap_buffers()?;
    this.arithmetic = Arithmetic::Exact;
    this.stack_buffers()?;
    let mut code = this.code(&program.code)?;
    for (output, &(original, scalar)) in outputs.into_iter().zip(&binding.outputs) {
        let value = match program.result_of(scalar) {
            store @ Store::Buffer(id) if this.homes.contains_key(&id) => {
                let place = Place { store, subscripts: Vec::new() };
                let (address, bytes) = (this.address(&place)?, this.c.bytes(original.ty())?);
                this.c.cell(&address, &output.ty, bytes, false).passed_as(&output.ty)
            }
            _ => Expr::atom(format!("({}){{0}}", output.ty), output.ty),
        };
        code.push(Stmt::Assign(output.text, value));
    }
    let Loops { c, guard, declarations, outside, local, .. } = this;
    local.iter().for_each(|name| _ = c.taken.remove(name));
    let (before, test) = guard.finish();
    Ok(Version { test, before, code: Stmt::Closed([declarations, code, after].concat(), outside) })
}

impl Loops<'_, '_> {
    /// A name that is the new code's own.
    fn local_name(&mut self, wanted: &str) -> String {
        let name = self.c.fresh(wanted);
        self.local.push(name.clone());
        name
    }

    /// A value of the function, which must then have a variable.
    fn variable(&mut self, value: Value) -> Wrote<Expr> {
        let expr = self.c.pin(value)?;
        self.outside.extend(super::syntax::words(&expr.text).map(str::to_owned));
        Ok(expr)
    }

    fn bound(&mut self, id: ValueId) -> Wrote<Expr> {
        self.invariant(self.binding.values[id])
    }

    /// The guard computes an invariant afresh wherever it needs it, which is after the tests that
    /// allow that. The loops have it in a variable.
    fn invariant(&mut self, value: Value) -> Wrote<Expr> {
        let value = self.binding.first_equal(value);
        if !value.block().is_some_and(|block| self.binding.blocks.contains(&block)) {
            return self.variable(value);
        } else if let Some(known) = self.hoisted.get(&value) {
            return Ok(known.clone());
        }
        let computed = self.recompute(value)?;
        if self.arithmetic == Arithmetic::Checked || value.gep_indices(self.c.module).is_some() {
            return Ok(computed);
        }
        let (ty, name) = (self.c.ty(value.ty())?, self.local_name(&super::values::name_of(value)));
        self.declarations.push(Stmt::Assign(ty.declare(&name), computed.passed_as(&ty)));
        Ok(self.hoisted.entry(value).or_insert(Expr::atom(name, ty)).clone())
    }

    fn recompute(&mut self, value: Value) -> Wrote<Expr> {
        let binding = self.binding;
        let stage = binding.stages.iter().find(|own| binding.first_equal(own.operation) == value);
        if let Some((operation, field)) =
            stage.and_then(|stage| Some((stage.operation, stage.field.as_ref()?)))
        {
            let field = self.slot_address(field, &[])?;
            return self.length_at(&field, operation);
        }
        let count = value.operands().len() - usize::from(value.callee().is_some());
        let operands: Vec<_> =
            (0..count).map(|at| self.invariant(value.operand(at))).try_collect()?;
        self.apply(value, &operands, true)
    }

    fn apply(&mut self, original: Value, operands: &[Expr], wraps: bool) -> Wrote<Expr> {
        let missing = || Inexpressible::new("a call through a pointer");
        self.c.apply(original, &mut |_, at| operands.get(at).cloned().ok_or_else(missing), wraps)
    }
}
