//! One instance of a statement, and the places that it touches.

use std::collections::HashMap;

use itertools::Itertools;

use super::Loops;
use super::buffers::Home;
use super::index::Index;
use crate::backend::c::addresses::{indexed, moved};
use crate::backend::c::expr::{Expr, Length, Level, Shape, Ty};
use crate::backend::c::operations::transfer;
use crate::backend::c::symbols::address_of;
use crate::backend::c::syntax::Stmt;
use crate::backend::c::values::name_of;
use crate::backend::c::{Inexpressible, Wrote};
use crate::llvm::CallEffect;
use crate::lower::{LANE, Place, Run, Store};
use crate::model::{
    Action, Aff, ArrayId, Guard, Int, Memory, NodeId, OpKind, Operation, ParamSource, Statement,
    Table, vars_from,
};

/// A statement being written.
pub struct Instance<'a> {
    pub run: &'a Run,
    pub statement: &'a Statement,
    /// The nodes that have variables, and the declarations of those. A test of data can have none.
    pub values: HashMap<NodeId, Expr>,
    pub steps: Option<Vec<Stmt>>,
}

impl Instance<'_> {
    /// Whether a node's value is used more than once.
    pub fn is_shared(&self, id: NodeId) -> bool {
        let operands = self.statement.nodes.values().flat_map(|node| match &node.operation {
            Operation::Apply(_, operands) => &operands[..],
            _ => &[],
        });
        operands.filter(|&&operand| operand == id).count() > 1
    }

    /// The action, after the variables that it needs.
    pub fn finish(&mut self, action: String) -> Vec<Stmt> {
        let vector = if self.run.lanes.is_some() { ", vector" } else { "" };
        let mut steps = self.steps.take().unwrap_or_default();
        steps.push(Stmt::Line(format!("{action}; // {}{vector}", self.statement.name)));
        steps
    }
}

impl<'w> Loops<'w, '_> {
    pub(super) fn run(&mut self, run: &Run) -> Wrote<Vec<Stmt>> {
        let Run {
            statement,
            lanes,
            mask,
            counters: _,
            places: _,
            reordered: _,
            private_from: _,
            fetch_along: _,
            // The mask is tested, so each instance that runs has its own places.
            stand_ins: _,
        } = run;
        let statement = &self.program.region.statements[*statement];
        let mut instance = Instance { run, statement, values: HashMap::new(), steps: None };
        let Some(count) = *lanes else {
            return self.branch(mask, |this| this.guarded(&mut instance), &[]);
        };
        if let Some(written) = self.vector_run(&mut instance, count)? {
            return Ok(written);
        }
        // Lanes do not depend on one another, so they may also run in turn.
        let lane = self.c.fresh("v");
        self.vars.insert(
            LANE,
            Index { expr: Expr::atom(&lane, Ty::INT), range: [0, Int::from(count) - 1] },
        );
        let body = self.branch(mask, |this| this.guarded(&mut instance), &[])?;
        self.vars.remove(&LANE);
        self.c.taken.remove(&lane);
        Ok(vec![Stmt::For(
            [format!("int {lane} = 0"), format!("{lane} < {count}"), format!("{lane}++")],
            String::new(),
            body,
        )])
    }

    fn guarded(&mut self, instance: &mut Instance) -> Wrote<Vec<Stmt>> {
        let passes = self.passes(instance, &instance.statement.guard)?;
        instance.steps = Some(Vec::new());
        let action = match instance.statement.action {
            Action::Assign { target, value } => {
                let (stored, cell) =
                    (self.node(instance, value)?, self.accessed(instance, target, value, true)?);
                format!("{cell} = {}", stored.passed_as(&cell.ty))
            }
            Action::Fill { target, byte, length } => {
                let (byte, length) = (self.node(instance, byte)?, self.node(instance, length)?);
                transfer("memset", &self.target(instance, target)?, &byte, &length).text
            }
            Action::Copy { target, source, length } => {
                let (from, length) = (self.target(instance, source)?, self.node(instance, length)?);
                transfer("memmove", &self.target(instance, target)?, &from, &length).text
            }
        };
        let written = instance.finish(action);
        let written = self.scoped(instance, written, passes.constant().is_some());
        Ok(Stmt::branch(passes, written, Vec::new()))
    }

    /// Frees the names of an instance's variables, with braces if it `needs_them`.
    pub(super) fn scoped(
        &mut self,
        instance: &Instance,
        written: Vec<Stmt>,
        needs_them: bool,
    ) -> Vec<Stmt> {
        instance.values.values().for_each(|variable| _ = self.c.taken.remove(&variable.text));
        if needs_them && !instance.values.is_empty() {
            vec![Stmt::Braces(written)]
        } else {
            written
        }
    }

    pub(super) fn passes(&mut self, instance: &mut Instance, guard: &Guard) -> Wrote<Expr> {
        let mut each = |parts: &[Guard]| {
            parts.iter().map(|part| self.passes(instance, part)).collect::<Wrote<Vec<_>>>()
        };
        Ok(match guard {
            Guard::All(parts) => Expr::all(each(parts)?),
            Guard::Any(parts) => Expr::any(each(parts)?),
            Guard::Test(node, true) => self.node(instance, *node)?,
            Guard::Test(node, false) => self.node(instance, *node)?.negated(),
            Guard::Within(cond) => self.cond(&cond.at(&instance.run.counters))?,
        })
    }

    pub(super) fn node(&mut self, instance: &mut Instance, id: NodeId) -> Wrote<Expr> {
        if let Some(known) = instance.values.get(&id) {
            return Ok(known.clone());
        }
        let (run, statement) = (instance.run, instance.statement);
        let original = self.binding.values[statement.nodes[id].value];
        let counted = |this: &mut Self, poly: &crate::model::Poly| {
            this.wrapping(&poly.substitute(&vars_from(&run.counters)))
        };
        match &statement.nodes[id].operation {
            Operation::Invariant(_) => self.invariant(original),
            Operation::Read(access) => self.accessed(instance, *access, id, false),
            Operation::Index(poly) => {
                Ok(match (counted(self, poly)?.expr, self.c.ty(original.ty())?) {
                    (value, Ty::Bool) => {
                        value.infix("&", &true.into(), Ty::LONG).compared("!=", &false.into())
                    }
                    (value, ty) => value.to(&ty),
                })
            }
            Operation::Pointer(base, bytes) => {
                Ok(self.node(instance, *base)?.plus_bytes(&counted(self, bytes)?.expr))
            }
            Operation::Apply(kind, operands) => {
                let operands: Vec<_> =
                    operands.iter().map(|&operand| self.node(instance, operand)).try_collect()?;
                let wraps = run.reordered
                    && !statement.reassociates
                    && statement.reduction.as_ref().is_some_and(|sum| sum.chain.contains(&id));
                let value = match kind {
                    OpKind::Repeat => return self.ask_again(instance, &operands[0]),
                    OpKind::Infix(_)
                    | OpKind::Convert(_)
                    | OpKind::MultiplyAdd
                    | OpKind::Select
                    | OpKind::Sqrt
                    | OpKind::ComplexProduct(_)
                    | OpKind::Call(_) => self.apply(original, &operands, wraps)?,
                };
                // `?:` and `&&` would skip a call that sets `errno`.
                let may_be_skipped = statement.nodes.values().any(|node| {
                    matches!(
                        node.operation,
                        Operation::Apply(OpKind::Select | OpKind::Infix("&" | "|"), _)
                    )
                });
                let is_kept = instance.is_shared(id)
                    || may_be_skipped && original.call_effect() == CallEffect::Errno;
                Ok(if is_kept { self.keep(instance, id, value) } else { value })
            }
        }
    }

    /// Asks for another iteration of the loop that the statement repeats, if the flag is set.
    fn ask_again(&mut self, instance: &mut Instance, flag: &Expr) -> Wrote<Expr> {
        if let Some(again) = instance.statement.repeats().and_then(|id| self.again.get(&id)) {
            let steps =
                instance.steps.as_mut().ok_or(Inexpressible::new("a test that ends a loop"))?;
            steps.push(Stmt::Line(format!("{again} |= {flag};")));
        }
        Ok(flag.clone())
    }

    /// Gives a node a variable, if that is possible here.
    pub(super) fn keep(&mut self, instance: &mut Instance, id: NodeId, value: Expr) -> Expr {
        let Some(steps) = instance.steps.as_mut().filter(|_| !value.ty.is_pointer()) else {
            return value;
        };
        let name = self.c.fresh(&name_of(self.binding.values[instance.statement.nodes[id].value]));
        steps.push(Stmt::Assign(value.ty.declare(&name), value.clone()));
        instance.values.entry(id).or_insert(Expr::atom(name, value.ty)).clone()
    }

    /// The cell of an access, with the type of the node `like`.
    fn accessed(
        &mut self,
        instance: &mut Instance,
        access: usize,
        like: NodeId,
        is_store: bool,
    ) -> Wrote<Expr> {
        let ty = self.binding.values[instance.statement.nodes[like].value].ty();
        let (address, bytes, ty) =
            (self.target(instance, access)?, self.c.bytes(ty)?, self.c.ty(ty)?);
        Ok(self.c.cell(&address, &ty, bytes, is_store))
    }

    fn target(&mut self, instance: &mut Instance, access: usize) -> Wrote<Expr> {
        match instance.statement.accesses[access].address {
            Some(computed) => self.node(instance, computed),
            None => self.address(&instance.run.places[access]),
        }
    }

    pub(super) fn memory(&self, id: ArrayId) -> Wrote<&'w Memory> {
        self.program.region.arrays[id]
            .memory()
            .ok_or(Inexpressible::new("a scalar without a buffer"))
    }

    pub(super) fn address(&mut self, place: &Place) -> Wrote<Expr> {
        let (mut subscripts, unit) = (&place.subscripts[..], self.program.unit(place.store) as u64);
        let (mut start, lengths) = match place.store {
            Store::Buffer(id) => match &self.homes[&id] {
                Home::Array(start) => {
                    (start.clone(), self.program.buffers[id].lengths.get(1..).unwrap_or_default())
                }
                Home::Vector(variable, _) if !place.uses(LANE) => {
                    return Ok(address_of(&variable.text, None));
                }
                Home::Vector(variable, lane) => {
                    (Expr::atom(variable, Ty::pointer_to(lane.clone())), &[][..])
                }
                Home::Variables(cells) => {
                    let own = cells.iter().find(|(cell, _)| cell == subscripts);
                    return in_variable(own.map(|(_, variable)| variable), unit);
                }
                Home::Pool(pool) => return in_variable(self.pools[*pool].variable(place), unit),
            },
            Store::Array(id) => {
                let memory = self.memory(id)?;
                let mut start = self.bound(memory.base)?;
                for table in memory.table.iter().flat_map(Table::levels) {
                    let row = subscripts
                        .split_off_first()
                        .ok_or(Inexpressible::new("a table without rows"))?;
                    let slot = match (table.offset, table.step) {
                        (0, 8) => step(&start, &self.aff(row)?.expr, 8),
                        _ => start.plus_bytes(
                            &self.aff(&(row.clone() * table.step + table.offset))?.expr,
                        ),
                    };
                    start = self.c.cell(&slot, &Ty::Pointer, 8, false);
                }
                (start, &memory.sizes[..])
            }
        };
        let is_declared_so = start.ty.shape().is_some_and(|shape| {
            let agree = |(declared, size): (&Length, &Aff)| self.is_length(*declared, size);
            shape.bytes == unit
                && shape.lengths.len() == lengths.len()
                && shape.lengths.iter().zip(lengths).all(agree)
        });
        let Some((last, outer)) = subscripts.split_last() else { return Ok(start) };
        if !is_declared_so {
            return Ok(step(&start, &self.row_major(subscripts, lengths)?.expr, unit));
        }
        for subscript in outer {
            start = start.at(&self.aff(subscript)?.expr).unwrap_or(start);
        }
        Ok(step(&start, &self.aff(last)?.expr, unit))
    }

    fn is_length(&self, declared: Length, size: &Aff) -> bool {
        match declared {
            Length::Fixed(count) => size.as_constant() == Some(count.into()),
            Length::Variable(argument) => self.program.region.params.iter().any(|(id, param)| {
                *size == Aff::param(id) && matches!(param.source, ParamSource::Value(value) if self.binding.values[value] == argument)
            }),
        }
    }
}

fn in_variable(variable: Option<&Expr>, bytes: u64) -> Wrote<Expr> {
    let variable = variable.ok_or(Inexpressible::new("a held value without a variable"))?;
    Ok(address_of(&variable.text, Some(Shape::of(variable.ty.clone(), bytes))))
}

/// The address of the element `index`, among those of this many bytes.
fn step(start: &Expr, index: &Expr, bytes: u64) -> Expr {
    let is_variable = start.level == Level::Prefix && start.text.starts_with('&');
    match start.ty.shape().filter(|shape| shape.lengths.is_empty() && shape.bytes == bytes) {
        Some(_) if is_variable && index.constant() == Some(0) => start.clone(),
        Some(_) => indexed(start, index),
        None => moved(start, index, bytes),
    }
}
