//! Where buffers live: in as few plain variables as will do, in arrays, or on the heap.

use itertools::Itertools;

use super::Loops;
use super::index::Index;
use super::variables::Fixed;
use super::vector::lane_type;
use crate::backend::c::Wrote;
use crate::backend::c::expr::{Expr, Length, Shape, Sign, Ty};
use crate::backend::c::symbols::address_of;
use crate::backend::c::syntax::Stmt;
use crate::lower::{BufferId, Code, LANE, Program, Store};
use crate::model::{Action, Aff, Int, Operation};

pub enum Home {
    /// The address of the first cell.
    Array(Expr),
    /// A variable of a vector type, and the shape of a lane.
    Vector(Expr, Shape),
    /// A variable for each cell.
    Variables(Vec<(Vec<Aff>, Expr)>),
    /// Its cells take turns in the variables of the pool with this number.
    Pool(usize),
}

/// Whether a `memset` or `memcpy` touches the buffer.
fn is_in_block(program: &Program, id: BufferId) -> bool {
    program.walk().any(|code| match code {
        Code::Block { target, source, .. } => {
            source.iter().chain([target]).any(|place| place.store == Store::Buffer(id))
        }
        _ => false,
    })
}

impl Loops<'_, '_> {
    /// A cell as its first use has it, or else as bytes.
    fn cell_shape(&mut self, id: BufferId) -> Wrote<Option<Shape>> {
        let (program, mut types) = (self.program, Vec::new());
        for run in program.runs() {
            let statement = program.statement(run);
            let reads = statement.nodes.values().filter_map(|node| match node.operation {
                Operation::Read(access) => Some((access, node)),
                _ => None,
            });
            let stored = match statement.action {
                Action::Assign { target, value } => Some((target, &statement.nodes[value])),
                Action::Fill { .. } | Action::Copy { .. } => None,
            };
            let ours = reads
                .chain(stored)
                .filter(|(access, _)| run.places[*access].store == Store::Buffer(id));
            types.extend(ours.map(|(_, node)| self.binding.values[node.value].ty()));
        }
        let Ok(ty) = types.into_iter().all_equal_value() else { return Ok(None) };
        // A truth's cell may be as wide as a lane, which C has no use for.
        if ty.int_bits() == Some(1) && !is_in_block(program, id) {
            return Ok(Some(Shape::of(Ty::Bool, program.buffers[id].unit as u64)));
        }
        let bytes = self.c.bytes(ty)?;
        let is_one_cell =
            self.c.module.store_size(ty).map(Int::from) == Some(program.buffers[id].unit);
        Ok(Some(Shape::of(self.c.ty(ty)?, bytes)).filter(|_| {
            is_one_cell
                && (Int::from(bytes) == program.buffers[id].unit
                    || program.buffers[id].lengths.is_empty())
        }))
    }

    pub(super) fn stack_buffers(&mut self) -> Wrote<()> {
        let program = self.program;
        let mut fixed = Vec::new();
        for (id, buffer) in program.buffers.iter().filter(|(_, buffer)| !buffer.on_heap) {
            let places = program
                .runs()
                .flat_map(|run| &run.places)
                .filter(|place| place.store == Store::Buffer(id));
            let cells = places.map(|place| place.subscripts.clone()).unique().collect_vec();
            let is_in_block = is_in_block(program, id);
            if cells.is_empty() && !is_in_block {
                continue;
            }
            let is_fixed = buffer.lengths.is_empty()
                || !is_in_block && cells.iter().flatten().all(|at| at.as_constant().is_some());
            let count = buffer.cells().unwrap_or(0) as u128;
            let is_one_vector = cells == [[Aff::var(LANE)]] && count.is_power_of_two();
            let home = match self.cell_shape(id)? {
                Some(Shape { element, .. }) if is_fixed => {
                    fixed.push(Fixed { id, element, cells });
                    continue;
                }
                Some(cell) if is_one_vector && let Some(lane) = lane_type(&cell.element) => {
                    let ty = self.c.vector_type(&lane, cell.bytes, count as u32);
                    let variable = Expr::atom(self.local_name(&buffer.name), ty);
                    self.declarations.push(Stmt::Line(format!(
                        "{} = {{0}};",
                        variable.ty.declare(&variable.text)
                    )));
                    Home::Vector(variable, Shape::of(lane, cell.bytes))
                }
                shape => {
                    let lengths = buffer.lengths.iter().map(|length| length.constant());
                    let lengths = match shape {
                        Some(_) => lengths.collect(),
                        None => vec![lengths.product::<Int>() * buffer.unit],
                    };
                    let lengths =
                        lengths.into_iter().map(|length| Length::Fixed(length as u64)).collect();
                    let shape =
                        Shape { lengths, ..shape.unwrap_or(Shape::of(Ty::Int(8, Sign::Plain), 1)) };
                    let name = self.local_name(&buffer.name);
                    let declarator = format!("{name}{};", shape.brackets().unwrap_or_default());
                    self.declarations.push(Stmt::Line(shape.element.declare(&declarator)));
                    Home::Array(address_of(&name, Some(shape)))
                }
            };
            self.homes.insert(id, home);
        }
        self.give_variables(fixed);
        Ok(())
    }

    /// The names that a buffer goes by.
    pub(super) fn names_of(&self, id: BufferId) -> Vec<&str> {
        let variables = match self.homes.get(&id) {
            Some(Home::Array(first) | Home::Vector(first, _)) => vec![first],
            Some(Home::Variables(cells)) => cells.iter().map(|(_, variable)| variable).collect(),
            Some(Home::Pool(pool)) => self.pools[*pool].variables.iter().collect(),
            None => Vec::new(),
        };
        variables.into_iter().map(|variable| variable.text.trim_start_matches('&')).collect()
    }

    /// Adds the tests that get the memory. Returns what comes after the loops.
    pub(super) fn heap_buffers(&mut self) -> Wrote<Vec<Stmt>> {
        let heap = self.program.buffers.iter().filter(|(_, buffer)| buffer.on_heap).collect_vec();
        if heap.is_empty() {
            return Ok(Default::default());
        }
        // The widest cells come first, so that all are aligned.
        let heap = heap
            .into_iter()
            .sorted_by_key(|(_, buffer)| u32::MAX - buffer.unit.trailing_zeros())
            .collect_vec();
        let mut offsets = Vec::new();
        self.test(|this| {
            offsets = vec![Index::from(0)];
            for (_, buffer) in &heap {
                let bytes = this.product(&[&[buffer.unit.into()], &buffer.lengths[..]].concat())?;
                offsets.push(this.combine(&offsets[offsets.len() - 1], "+", &bytes)?);
            }
            Ok(offsets[heap.len()].at_most(&crate::backend::heap::HEAP_BYTES.into()))
        })?;
        let memory = Expr::atom(self.c.fresh("memory"), Ty::Pointer);
        self.guard.code.push(Stmt::Line(format!("void *{memory} = 0;")));
        self.guard.tests.push(Expr::atom(
            format!("({memory} = __builtin_malloc({}))", offsets[heap.len()].expr),
            Ty::Bool,
        ));
        for ((id, buffer), offset) in heap.into_iter().zip(offsets) {
            let shape = self.cell_shape(id)?.filter(|shape| !shape.element.is_pointer());
            let (ty, name) =
                (shape.map_or(Ty::Pointer, Ty::pointer_to), self.local_name(&buffer.name));
            let start = if offset.expr.constant() == Some(0) {
                memory.clone()
            } else {
                memory.plus_bytes(&offset.expr)
            };
            self.declarations.push(Stmt::Assign(ty.declare(&name), start.passed_as(&ty)));
            self.homes.insert(id, Home::Array(Expr::atom(name, ty)));
        }
        Ok(vec![Stmt::Line(format!("__builtin_free({memory});"))])
    }
}
