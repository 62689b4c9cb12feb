//! Groups loads and stores into arrays, and gives each its subscripts.

use std::collections::HashMap;

use cranelift_entity::PrimaryMap;
use itertools::Itertools;

use super::borders;
use super::lengths::Length;
use super::rows;
use super::shape::{self, Touch};
use super::triangles;
use crate::frontend::control::domains::Domains;
use crate::frontend::guard::assumptions::Assumptions;
use crate::frontend::ir::names::{array_in_words, identifier};
use crate::frontend::ir::span::{Role, role};
use crate::frontend::limits;
use crate::frontend::refusal::Obstacle;
use crate::frontend::refusal::{Attempt, Failure};
use crate::frontend::symbolic::{Base, Evaluator, NeedKind, Row, Triangle};
use crate::llvm::{Opcode, Value};
use crate::model::unique;
use crate::model::{
    Aff, Array, ArrayId, ArrayKind, Atom, Int, Memory, Monomial, ParamSource, Poly, Premise,
};

/// An instruction, and which of its operands is the address.
pub type Site = (Value, usize);

/// What a site touches.
#[derive(Clone)]
pub struct Place {
    pub array: ArrayId,
    /// The first cell and the number of cells, if they are affine.
    pub cells: Option<(Vec<Aff>, Aff)>,
}

#[derive(Default)]
pub struct Arrays {
    pub arrays: PrimaryMap<ArrayId, Array>,
    pub places: HashMap<Site, Place>,
    /// In program order, those of rows last.
    pub uses: Vec<Use>,
    pub lengths: Vec<Length>,
}

/// A site as a base, and an offset and length in bytes.
pub struct Use {
    pub site: Site,
    pub block: usize,
    pub base: Base,
    pub bytes: Option<(Poly, Aff)>,
    /// The length, even where the offset is not affine.
    length: Option<Aff>,
    /// In a packed triangle, the offset is this plus the polynomial.
    triangle: Option<(Triangle, Poly)>,
}

impl Use {
    fn address(&self) -> Value {
        self.site.0.operand(self.site.1)
    }

    /// Its block, any triangular number in its offset, the rest of that, and its length.
    fn formula(&self) -> Option<(usize, Option<&Triangle>, &Poly, &Aff)> {
        let (triangle, offset) = match &self.triangle {
            Some((triangle, rest)) => (Some(triangle), rest),
            None => (None, &self.bytes.as_ref()?.0),
        };
        Some((self.block, triangle, offset, self.length.as_ref()?))
    }

    pub fn is_write(&self) -> bool {
        let (instruction, operand) = self.site;
        instruction.is_a(Opcode::LLVMStore) || (instruction.is_a(Opcode::LLVMCall) && operand == 0)
    }
}

impl Arrays {
    pub fn stores(&self) -> impl Iterator<Item = &Use> {
        self.uses.iter().filter(|access| access.is_write())
    }

    pub fn uses_of(&self, array: ArrayId) -> impl Iterator<Item = &Use> {
        self.uses.iter().filter(move |access| self.places[&access.site].array == array)
    }

    pub fn new(
        evaluator: &mut Evaluator,
        domains: &Domains,
        assumptions: &mut Assumptions,
        uses: Uses,
    ) -> Attempt<Arrays> {
        let (in_rows, uses): (Vec<_>, Vec<_>) =
            uses.0.into_iter().partition(|access| access.base.row.is_some());
        let is_used = |load: &Value| {
            in_rows.iter().flat_map(|access| &access.base.row).any(|row| row.load == *load)
        };
        for need in &domains.needs.0 {
            if matches!(&need.kind, NeedKind::SameRow(loads) if !loads.iter().any(is_used)) {
                return Err(Failure::Distrust(need.culprit));
            }
        }
        // Fields that are arrays count as arrays of their own; a run-time test keeps them apart.
        let moves =
            |access: &&Use| access.bytes.as_ref().is_none_or(|(offset, _)| !offset.is_invariant());
        let fields: Vec<_> = uses
            .iter()
            .filter(moves)
            .map(|access| (access.base.pointer, access.base.field))
            .collect();
        let key = |access: &Use| {
            let own = (access.base.pointer, access.base.field);
            let irregular =
                uses.iter().any(|other| other.base.pointer == own.0 && other.bytes.is_none());
            let whole = fields.contains(&(own.0, 0)) && !fields.contains(&own);
            if irregular || whole { (own.0, 0) } else { own }
        };
        let lengths = Length::all(evaluator, domains, &in_rows)?;
        let mut this = Arrays { lengths, ..Arrays::default() };
        let keys: Vec<_> = uses.iter().map(key).collect();
        for wanted in keys.iter().unique() {
            let group: Vec<_> = uses
                .iter()
                .zip(&keys)
                .filter(|keyed| keyed.1 == wanted)
                .map(|keyed| keyed.0)
                .collect();
            this.add(evaluator, domains, assumptions, &group)?;
        }
        let table_of = |access: &Use| {
            (access.base.pointer, access.base.row.as_ref().map(|row| row.path().len()))
        };
        for (table, depth) in in_rows.iter().map(table_of).unique() {
            let group =
                in_rows.iter().filter(|access| table_of(access) == (table, depth)).collect_vec();
            let is_changed = |access: &Use| {
                let (store, _) = access.site;
                access.base.pointer == table
                    && store.is_a(Opcode::LLVMStore)
                    && store.operand(0).ty().is_pointer()
            };
            if group.iter().any(|access| access.bytes.is_none()) || uses.iter().any(is_changed) {
                return Err(Obstacle::MovingBase.at(group[0].site.0));
            }
            this.add(evaluator, domains, assumptions, &group)?;
        }
        this.uses = uses.into_iter().chain(in_rows).collect();
        Ok(this)
    }

    fn add(
        &mut self,
        evaluator: &mut Evaluator,
        domains: &Domains,
        assumptions: &mut Assumptions,
        group: &[&Use],
    ) -> Attempt<()> {
        let base = group[0].base.pointer;
        let name = identifier(base, evaluator.module).unwrap_or_else(|| "array".into());
        let name = unique(name, |name| self.arrays.values().any(|array| array.name == name));
        let regular = group.iter().filter_map(|access| access.formula()).unique().collect_vec();
        let touches = regular.iter().map(|&(block, _, offset, length)| Touch {
            domain: &domains.blocks[&block].domain,
            offset: offset.clone(),
            length: length.clone(),
        });
        let touches = touches.collect_vec();
        let shape = if let Some(packed) = group.iter().find(|access| access.triangle.is_some()) {
            let numbers = group.iter().map(|access| access.formula()).unique();
            let numbers = numbers.map(|formula| formula?.1).collect::<Option<Vec<_>>>();
            let shape = numbers.map(|all| triangles::shape(evaluator, assumptions, &touches, &all));
            shape.transpose()?.flatten().ok_or(Failure::Distrust(packed.address()))?
        } else {
            let hints = group.iter().flat_map(|access| access.base.strides.clone()).collect_vec();
            if let Some(transfer) = spanning_rows(evaluator, group) {
                return Err(Obstacle::Shape(format!("`{name}`")).at(transfer.site.0));
            }
            let shape = shape::find(evaluator, assumptions, &touches, &hints)?;
            shape.ok_or_else(|| without_shape(evaluator, group, base))?
        };

        let rows = group.iter().filter_map(|access| access.base.row.as_ref()).collect_vec();
        let numbered = (!rows.is_empty()).then(|| {
            rows::number(evaluator, domains, &rows)?.ok_or(Obstacle::MovingBase.at(rows[0].load))
        });
        let (table, numbers) = numbered.transpose()?.unzip();
        let mut numbers = numbers.into_iter().flatten();

        let inbounds = group.iter().all(|access| access.base.inbounds);
        // With only computed addresses, the shape says nothing of the elements.
        let element = group.iter().filter_map(|access| access.length.as_ref()?.as_constant()).min();
        let memory = Memory {
            base: evaluator.binding.id(base),
            unit: element.filter(|&unit| regular.is_empty() && unit > 0).unwrap_or(shape.unit),
            table,
            sizes: shape.sizes,
            has_strides: shape.has_strides,
            inbounds,
            is_column_major: evaluator.module.is_fortran(),
        };
        let array = self.arrays.push(Array {
            name,
            rank: memory.sizes.len() + 1 + table.map_or(0, |table| table.depth()),
            kind: ArrayKind::Memory(memory),
        });
        assumptions.assume(Premise::WithinRows(array), shape.within_rows);
        for remainder in &shape.remainders {
            assumptions.assume_zero(Premise::WithinRows(array), remainder)?;
        }
        for used in group {
            let at = regular.iter().position(|&formula| Some(formula) == used.formula());
            let cells = at.map(|at| {
                let subscripts =
                    numbers.next().into_iter().flatten().chain(shape.subscripts[at].clone());
                (subscripts.collect(), regular[at].3.floor_div(shape.unit))
            });
            self.places.insert(used.site, Place { array, cells });
        }
        Ok(())
    }
}

/// A `memcpy` or `memset` of several rows, if the other accesses need their rows. The nests beside it then
/// do better as regions of their own.
fn spanning_rows<'u>(evaluator: &Evaluator, group: &[&'u Use]) -> Option<&'u Use> {
    let is_longer = |length: &Aff, other: &&Use| {
        let Some((offset, element)) = &other.bytes else { return false };
        let mut moving = offset.terms().filter(|(_, aff)| aff.has_vars());
        match length.terms().exactly_one() {
            Ok((Atom::Param(id), _)) => {
                let ParamSource::Derived(product) = &evaluator.params[*id].source else {
                    return false;
                };
                let has_row = |row: &Monomial| {
                    product.terms().any(|(all, _)| {
                        all.len() > row.len() && row.iter().all(|size| all.contains(size))
                    })
                };
                moving.any(|(row, _)| !row.is_empty() && has_row(row))
            }
            // Rows of a constant length can be taken as one, unless they have borders.
            _ => {
                let is_row = |bytes: &Int| {
                    element.constant() < *bytes && Some(*bytes) < length.as_constant()
                };
                other.base.strides.iter().any(is_row) && moving.any(|(_, aff)| !aff.is_linear())
            }
        }
    };
    group.iter().copied().find(|access| {
        access.site.0.is_a(Opcode::LLVMCall)
            && access
                .bytes
                .as_ref()
                .is_some_and(|(_, length)| group.iter().any(|other| is_longer(length, other)))
    })
}

/// An array that is only read needs no shape, as with the strides of `in[(y*s + i)*w + x*s + j]`. Its
/// addresses can be computed as the source computes them.
fn without_shape(evaluator: &Evaluator, group: &[&Use], base: Value) -> Failure {
    let is_plain_read =
        |access: &&Use| access.site.0.is_a(Opcode::LLVMLoad) && access.base.row.is_none();
    let mut addresses =
        group.iter().filter(|access| access.bytes.is_some()).map(|access| access.address());
    match addresses.find(|&address| evaluator.inside(address).is_some()) {
        Some(address) if group.iter().all(is_plain_read) => Failure::Distrust(address),
        _ => Obstacle::Shape(array_in_words(base, evaluator.module)).at(group[0].site.0),
    }
}

/// The sites that statements use.
#[derive(Default)]
pub struct Uses(Vec<Use>);

impl Uses {
    /// Adds the sites of an instruction, and returns the addresses that must be computed as data.
    pub fn add(
        &mut self,
        evaluator: &mut Evaluator,
        domains: &mut Domains,
        instruction: Value,
        block: usize,
    ) -> Attempt<Vec<Value>> {
        let size =
            |data: Value| Some(Aff::from(Int::from(evaluator.module.store_size(data.ty())?)));
        let (operands, length): (&[usize], _) = match role(instruction, evaluator.module)? {
            Role::Load => (&[0], size(instruction)),
            Role::Store => (&[1], size(instruction.operand(0))),
            Role::Fill => (&[0], length(evaluator, domains, instruction)),
            Role::Copy => (&[0, 1], length(evaluator, domains, instruction)),
            _ => (&[], None),
        };
        let mut computed = Vec::new();
        for &operand in operands {
            let address = instruction.operand(operand);
            let affine = evaluator.read(address).zip(length.clone());
            let packed = (affine.is_none() && length.is_some() && operands.len() == 1)
                .then(|| evaluator.read_triangular(address, block))
                .flatten();
            let sym = affine.as_ref().map(|(sym, _)| sym).or(packed.as_ref().map(|(_, sym)| sym));
            let sym = sym.cloned().or_else(|| evaluator.base_of(address));
            let sym = sym.ok_or_else(|| Obstacle::MovingBase.at(instruction))?;
            domains.needs.extend(&sym.needs);
            computed.extend((affine.is_none() && packed.is_none()).then_some(address));
            let triangle = packed.map(|(Triangle { row, growth }, sym)| {
                (Triangle { row: domains.lower_aff(&row), growth }, domains.lower(&sym.poly))
            });
            let bytes = affine.map(|(sym, length)| {
                let offset = domains.lower(&sym.poly);
                borders::unwrap(&offset, &domains.blocks[&block].domain)
                    .map(|cells| (cells, length))
            });
            let bytes = bytes.transpose()?;
            let base = sym.base.ok_or_else(|| Obstacle::MovingBase.at(instruction))?;
            self.0.push(Use {
                site: (instruction, operand),
                block,
                base,
                bytes,
                length: length.clone(),
                triangle,
            });
        }
        Ok(computed)
    }

    /// Puts the sites in program order, and refuses too many.
    pub fn finish(mut self, position: impl Fn(Value) -> usize) -> Attempt<Self> {
        self.0.sort_by_key(|access| (position(access.site.0), access.site.1));
        let distinct = self.0.iter().unique_by(|access| {
            let row = access.base.row.as_ref().map(Row::offsets);
            (
                access.base.pointer,
                row,
                access.block,
                &access.bytes,
                &access.triangle,
                access.site.0.is_a(Opcode::LLVMLoad),
            )
        });
        limits::ACCESSES.check(distinct.count())?;
        Ok(self)
    }
}

/// The length of a `memset` or `memcpy`.
fn length(evaluator: &mut Evaluator, domains: &mut Domains, call: Value) -> Option<Aff> {
    let sym = evaluator.read_exact(call.operand(2), call, false)?;
    let length = evaluator.affine(&domains.lower(&sym.poly))?;
    domains.needs.extend(&sym.needs);
    Some(length)
}
