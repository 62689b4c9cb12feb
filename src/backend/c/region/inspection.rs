//! The loops of the guard: over the slots of tables, and over arrays of indices.

use itertools::Itertools;

use super::Loops;
use super::guard::Bytes;
use super::index::{Index, choose, range_of};
use crate::backend::c::expr::{Expr, Sign, Ty};
use crate::backend::c::syntax::Stmt;
use crate::backend::c::{Inexpressible, Wrote};
use crate::frontend::{Claim, Inspection, Probe, Slot};
use crate::isl::Ast;
use crate::llvm::Value;
use crate::model::{Aff, ArrayId, Extent, Indices, Int, RowsUsed, Slots};

/// What the rows that are written must spare.
#[derive(Default)]
pub struct Watch {
    /// Where sizes, pointers and tables lie.
    stretches: Vec<Bytes>,
    /// For each array, the bytes from a row's pointer to the first one in use, and past the last.
    rows: Vec<(ArrayId, [Index; 2])>,
}

/// The initialiser of an `lx_rows`. Each level has its first slot, its count and its step.
fn rows(start: &Expr, [from, to]: &[Index; 2], is_written: bool, levels: &[[Index; 3]]) -> String {
    let level =
        |level: &[Index; 3]| format!("{{{}}}", level.iter().map(|part| &part.expr).join(", "));
    let tables = if levels.is_empty() { "{0}".into() } else { levels.iter().map(level).join(", ") };
    let (written, depth) = (u8::from(is_written), levels.len());
    format!("{{{start}, {}, {}, {written}, {depth}, {{{tables}}}}}", from.expr, to.expr)
}

impl Loops<'_, '_> {
    /// Tests that rows have the expected lengths, and that no row, table or other extent overlaps one
    /// that is written.
    pub(super) fn inspect_tables(
        &mut self,
        tables: &[RowsUsed],
        others: &[(Extent, bool)],
    ) -> Wrote<()> {
        let (mut lists, mut watch) = Default::default();
        self.test(|this| {
            let mut written = Vec::new();
            (lists, watch) = (Vec::new(), Watch::default());
            for used in tables {
                lists.extend(this.lists(used, &mut watch)?);
            }
            for (extent, is_written) in others {
                let bytes = this.extent(extent)?;
                lists.push(rows(&bytes.0, &bytes.1, *is_written, &[]));
                match extent {
                    _ if *is_written => written.push(bytes),
                    Extent::Bytes { .. } => watch.stretches.push(bytes),
                    _ => {}
                }
            }
            // Plain arrays that are written come before any table is read, since they may hold one.
            written.retain(|_| this.binding.inspection.is_some());
            Ok(Expr::all(written.iter().map(|bytes| this.spares(bytes, &watch.stretches))))
        })?;
        if let Some(inspection) = &self.binding.inspection {
            self.inspect(inspection, &watch)?;
        }
        if !lists.is_empty() {
            let all =
                Expr::atom(format!("(lx_rows[]){{\n  {}}}", lists.join(",\n  ")), Ty::Pointer);
            let test =
                self.c.helper("lx_rows_apart", &[Expr::atom(lists.len(), Ty::INT), all], Ty::Bool);
            self.guard.tests.push(test);
        }
        Ok(())
    }

    /// The parts of each level of tables that lead to a box of rows, and the rows themselves.
    fn lists(&mut self, used: &RowsUsed, watch: &mut Watch) -> Wrote<Vec<String>> {
        let memory = self.memory(used.array)?;
        let table = memory.table.ok_or(Inexpressible::new("rows without a table"))?;
        let (base, touched) = (self.bound(memory.base)?, self.cond(&used.when)?);
        let (mut lists, mut levels) = (Vec::new(), Vec::new());
        for (Slots { offset, step, .. }, (first, last)) in
            table.levels().zip(used.first.iter().zip(&used.last))
        {
            let from = self.aff(&(first.clone() * step + offset))?;
            let to = choose(&touched, self.aff(&(last.clone() * step + offset + 8))?, from.clone());
            let count = choose(&touched, self.aff(&(last.clone() - first.clone() + 1))?, 0.into());
            let slots = [from.clone(), to];
            lists.push(rows(&base, &slots, false, &levels));
            watch.stretches.extend(levels.is_empty().then(|| (base.clone(), slots)));
            levels.push([from, count, step.into()]);
        }
        let bytes =
            self.byte_range(memory, &used.first[levels.len()..], &used.last[levels.len()..])?;
        lists.push(rows(&base, &bytes, used.is_written, &levels));
        watch.rows.push((used.array, bytes));
        Ok(lists)
    }

    /// Tests that each slot is as its probe claims.
    pub(super) fn inspect(&mut self, inspection: &Inspection, watch: &Watch) -> Wrote<()> {
        let ok = self.passed();
        let code = self.visit(&inspection.code, (inspection, watch), &ok)?;
        self.guard.code.extend(Stmt::branch(ok, code, Vec::new()));
        Ok(())
    }

    fn visit(
        &mut self,
        code: &[Ast],
        task @ (inspection, watch): (&Inspection, &Watch),
        ok: &Expr,
    ) -> Wrote<Vec<Stmt>> {
        let each = code.iter().map(|node| match node {
            Ast::For { var, first, last, step, body } => {
                let (start, end) = (self.aff(first)?, self.aff(last)?);
                let counter = Expr::atom(self.c.fresh("row"), Ty::LONG);
                let range = [start.range[0], end.range[1].max(start.range[0])];
                let range = range.map(|end| end.clamp(i64::MIN.into(), i64::MAX.into()));
                self.vars.insert(*var, Index { expr: counter.clone(), range });
                let body = self.visit(body, task, ok)?;
                self.vars.remove(var);
                self.c.taken.remove(&counter.text);
                Ok(vec![counted(&counter, [start, end], *step, ok, body)])
            }
            Ast::If { cond, yes, no } => {
                let test = self.cond(cond)?;
                Ok(Stmt::branch(test, self.visit(yes, task, ok)?, self.visit(no, task, ok)?))
            }
            Ast::Run { input, point } => {
                let holds = self.probe(&inspection.probes[*input], point, watch)?;
                let update = Stmt::Assign(ok.text.clone(), Expr::all([ok.clone(), holds.clone()]));
                Ok(if holds.constant() == Some(1) { Vec::new() } else { vec![update] })
            }
        });
        each.flatten_ok().collect()
    }

    fn probe(&mut self, probe: &Probe, point: &[Aff], watch: &Watch) -> Wrote<Expr> {
        let slot = self.slot_address(&probe.slot, point)?;
        match probe.claim {
            Claim::Length(length) => {
                let both = [self.length_at(&slot, length)?, self.invariant(length)?];
                let [found, expected] = both.map(|length| length.read_as(Sign::Signed));
                Ok(found.compared("==", &expected))
            }
            Claim::Spares(array) => {
                let own = watch.rows.iter().find(|(id, _)| *id == array);
                let (_, offsets) = own.ok_or(Inexpressible::new("rows without an extent"))?;
                let row = self.c.cell(&slot, &Ty::Pointer, 8, false);
                Ok(self.spares(&(row, offsets.clone()), &watch.stretches))
            }
        }
    }

    /// The address of a slot, with `point` for the dimensions.
    pub(super) fn slot_address(&mut self, slot: &Slot, point: &[Aff]) -> Wrote<Expr> {
        let mut address = self.invariant(slot.table)?;
        for (level, offset) in slot.offsets.iter().enumerate() {
            if level > 0 {
                address = self.c.cell(&address, &Ty::Pointer, 8, false);
            }
            address = address.plus_bytes(&self.aff(&offset.at(point))?.expr);
        }
        Ok(address)
    }

    /// What the instruction `length` gives for the field at this address.
    pub(super) fn length_at(&mut self, field: &Expr, length: Value) -> Wrote<Expr> {
        let (ty, bytes) = (self.c.ty(length.ty())?, self.c.bytes(length.ty())?);
        let Some(&Some(to_end)) = self.binding.lengths.get(&length) else {
            return Ok(self.c.cell(field, &ty, bytes, false));
        };
        let bits = Ty::Int(64, Sign::Unsigned);
        let [start, end] = [0, to_end].map(|bytes| {
            let at = field.plus_bytes(&Index::from(bytes).expr);
            self.c.cell(&at, &Ty::Pointer, 8, false).to(&bits)
        });
        self.apply(length, &[end.to(&ty), start.to(&ty)], true)
    }

    /// The least and the greatest of some indices. Without any, they are in the wrong order.
    pub(super) fn extremes(&mut self, indices: &Indices) -> Wrote<[Index; 2]> {
        if let Some((_, known)) = self.extremes.iter().find(|(other, _)| other == indices) {
            return Ok(known.clone());
        }
        let is_signed = indices.is_signed || indices.bits == 64;
        let (sign, range) = match is_signed {
            true => (Sign::Signed, range_of(indices.bits)),
            false => (Sign::Unsigned, [0, range_of(indices.bits + 1)[1]]),
        };
        let (ok, counter) = (self.passed(), Expr::atom(self.c.fresh("at"), Ty::LONG));
        let address = self.bound(self.memory(indices.array)?.base)?.plus_bytes(&counter);
        let index =
            self.c.cell(&address, &Ty::Int(indices.bits, sign), (indices.bits / 8).into(), false);
        let mut body = Vec::new();
        let found = [("least", "lx_min", range[1]), ("greatest", "lx_max", range[0])].map(
            |(name, pick, start)| {
                let expr = Expr::atom(self.c.fresh(name), Ty::LONG);
                self.guard
                    .code
                    .push(Stmt::Assign(Ty::LONG.declare(&expr.text), Index::from(start).expr));
                let next = self.c.helper(pick, &[expr.clone(), index.read_as(sign)], Ty::LONG);
                body.push(Stmt::Assign(expr.text.clone(), next));
                Index { expr, range }
            },
        );
        let ends = [self.poly(&indices.first)?, self.poly(&indices.last)?];
        let search = counted(&counter, ends, indices.step, &true.into(), body);
        let any = Expr::all([ok, self.cond(&indices.when)?]);
        self.guard.code.extend(Stmt::branch(any, vec![search], Vec::new()));
        self.c.taken.remove(&counter.text);
        self.extremes.push((indices.clone(), found.clone()));
        Ok(found)
    }
}

/// A loop from the first of two bounds to the second, which also stops unless it `goes_on`.
fn counted(
    counter: &Expr,
    [first, last]: [Index; 2],
    step: Int,
    goes_on: &Expr,
    body: Vec<Stmt>,
) -> Stmt {
    let head = [
        format!("long {counter} = {}", first.expr),
        Expr::all([goes_on.clone(), counter.compared("<=", &last.expr)]).text,
        if step == 1 { format!("{counter}++") } else { format!("{counter} += {step}") },
    ];
    Stmt::For(head, String::new(), body)
}
