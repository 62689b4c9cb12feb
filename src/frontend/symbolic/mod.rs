//! Stage 2: reads IR values as polynomials in parameters and iteration numbers.
//!
//! `Var(n)` here is the number, from 0, of the current iteration of the function's `n`th loop.
//! An integer always equals its polynomial modulo 2^bits. Where more is needed, as at an extension
//! or a comparison, and no flag gives it, the reading records a [`Need`].

mod arithmetic;
mod cells;
mod choice;
mod columns;
mod condition;
mod induction;
mod invariant;
mod lengths;
mod padding;
mod parts;
mod triangles;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use cranelift_entity::PrimaryMap;

pub use self::lengths::LengthField;
pub use self::triangles::Triangle;
use crate::frontend::ir::binding::Binding;
use crate::frontend::ir::cfg::Cfg;
use crate::frontend::ir::objects::Cell;
use crate::frontend::ir::span::Span;
use crate::llvm::{GepIndex, Module, Opcode, Value};
use crate::model::{Aff, Atom, Cond, Int, PARAM_LIMIT, Param, ParamId, Poly, Premise};

/// A value as a polynomial.
#[derive(Clone, Default)]
pub struct Sym {
    /// For a pointer, what the polynomial is a byte offset from.
    pub base: Option<Base>,
    pub poly: Poly,
    /// Whether the polynomial is exactly the value read as signed.
    signed: bool,
    /// Whether it is exactly the value read as unsigned.
    unsigned: bool,
    pub needs: Needs,
}

/// The start of an address computation, and what its steps showed.
#[derive(Clone)]
pub struct Base {
    pub pointer: Value,
    /// If set, the start is not `pointer` but a row from the table there.
    pub row: Option<Row>,
    /// The offset of the struct field that was entered before any index.
    pub field: Int,
    /// The sizes of the elements and rows that were indexed.
    pub strides: Vec<Int>,
    pub inbounds: bool,
}

/// A pointer that is loaded from a different place in different iterations.
#[derive(Clone)]
pub struct Row {
    pub load: Value,
    /// The bytes from the table's start.
    pub offset: Poly,
    /// If set, that table is itself a row of another.
    pub outer: Option<Rc<Row>>,
}

/// Something that must be true for a reading to be right.
pub struct Need {
    /// The value to stop reading so if the need cannot be met.
    pub culprit: Value,
    /// The block in every run of which it must be true.
    pub block: usize,
    pub kind: NeedKind,
}

pub enum NeedKind {
    Within(Premise, Poly, Int, Int),
    Holds(Premise, Cond),
    /// It holds whatever the parameters, as a guard for it would fail too often.
    Proved(Cond),
    /// The culprit, which may trap, can be computed before the loops.
    Hoisted,
    /// No store changes what the culprit loads from this base and offset.
    Unchanged(Value, Poly),
    /// Only the stores that name the culprit's cell change it.
    Reloaded,
    /// Two loads from one place in a table give one row. The test of rows shows that, if it is used.
    SameRow([Value; 2]),
    /// The culprit has the same value for every row of a table.
    SameLength(LengthField),
}

#[derive(Clone, Default)]
pub struct Needs(pub Vec<Rc<Need>>);

impl Needs {
    pub fn extend(&mut self, other: &Needs) {
        for need in &other.0 {
            if !self.has(need) {
                self.0.push(need.clone());
            }
        }
    }

    pub fn includes(&self, other: &Needs) -> bool {
        other.0.iter().all(|need| self.has(need))
    }

    fn has(&self, need: &Rc<Need>) -> bool {
        self.0.iter().any(|known| Rc::ptr_eq(known, need))
    }

    pub fn push(&mut self, culprit: Value, block: usize, kind: NeedKind) {
        self.0.push(Rc::new(Need { culprit, block, kind }));
    }
}

/// Reads the values of one span.
pub struct Evaluator<'a> {
    pub module: &'a Module,
    pub cfg: &'a Cfg,
    pub span: &'a Span,
    /// Blocks of earlier regions, whose values can be used but not looked into.
    sealed: &'a HashSet<usize>,
    pub distrusted: &'a HashSet<Value>,
    pub params: PrimaryMap<ParamId, Param>,
    pub binding: Binding,
    known: HashMap<Value, Option<Sym>>,
    invariants: invariant::Table,
    /// The span's stores at constant offsets, once a load has asked for them.
    stores: Option<Vec<(Value, Cell)>>,
    /// How many readings are in progress.
    depth: usize,
    /// While an address is read as one in a packed triangle, the rows of its triangular numbers.
    triangles: Option<Vec<Aff>>,
}

impl<'a> Evaluator<'a> {
    /// Longer chains of operations are not read.
    const DEEPEST: usize = 200;

    pub fn new(
        module: &'a Module,
        cfg: &'a Cfg,
        span: &'a Span,
        sealed: &'a HashSet<usize>,
        distrusted: &'a HashSet<Value>,
    ) -> Self {
        let binding = Binding::new(cfg, span);
        let (params, known, invariants, stores, depth, triangles) = Default::default();
        Self {
            module,
            cfg,
            span,
            sealed,
            distrusted,
            params,
            binding,
            known,
            invariants,
            stores,
            depth,
            triangles,
        }
    }

    /// The block of a value that the span computes.
    pub fn inside(&self, value: Value) -> Option<usize> {
        self.cfg.block_of(value).filter(|&block| self.span.contains(block))
    }

    /// The block whose runs a need of this value concerns.
    fn site(&self, value: Value) -> usize {
        self.inside(value).unwrap_or(self.span.entry)
    }

    /// Whether the value may be read in terms of its operands.
    fn is_transparent(&self, value: Value) -> bool {
        let sealed = self.cfg.block_of(value).is_some_and(|block| self.sealed.contains(&block));
        !sealed && !self.distrusted.contains(&value) && self.depth < Self::DEEPEST
    }

    /// An integer or pointer as a polynomial.
    pub fn read(&mut self, value: Value) -> Option<Sym> {
        if let Some(known) = self.known.get(&value) {
            return known.clone();
        }
        let is_pointer = value.ty().is_pointer();
        if !is_pointer && value.ty().int_bits()? > 64 {
            return None;
        }
        self.depth += 1;
        let read = match value.opcode() {
            _ if value.as_int().is_some() => {
                value.as_int().map(|number| Sym::constant(number.into()))
            }
            _ if !self.is_transparent(value) => None,
            Some(Opcode::LLVMPHI) => self.phi(value),
            Some(Opcode::LLVMGetElementPtr) => self.address(value),
            Some(Opcode::LLVMLoad) if is_pointer => {
                self.row(value).or_else(|| self.reloaded(value))
            }
            Some(Opcode::LLVMLoad) => self.reloaded(value),
            Some(opcode) if !is_pointer => self.arithmetic(value, opcode),
            _ => None,
        };
        let read = read.filter(Sym::is_small).or_else(|| self.opaque(value));
        self.depth -= 1;
        self.known.insert(value, read.clone());
        read
    }

    /// `getelementptr`, as its base plus bytes. Before the span only constant steps are followed:
    /// pointers into one buffer are then separate arrays, which a run-time test tells apart.
    fn address(&mut self, gep: Value) -> Option<Sym> {
        let steps = gep.gep_indices(self.module)?;
        if self.inside(gep).is_none()
            && !gep.operands()[1..].iter().all(|index| index.as_int().is_some())
        {
            return None;
        }
        let mut sum = self.read(gep.operand(0))?;
        let mut base = sum.base.take()?;
        base.inbounds &= gep.is_inbounds();
        for step in steps {
            match step {
                GepIndex::Bytes(bytes) => {
                    sum.poly = sum.poly + Int::from(bytes).into();
                    base.field = sum.poly.as_constant().unwrap_or(base.field);
                }
                GepIndex::Scaled(index, bytes) => {
                    let mut term = self.read(index)?;
                    if index.ty().int_bits()? < 64 {
                        term = self.exact(term, index, gep, true)?;
                    }
                    if !term.poly.is_invariant() {
                        base.strides.push(bytes.into());
                    }
                    sum.needs.extend(&term.needs);
                    sum.poly = sum.poly + term.poly * bytes.into();
                }
            }
        }
        Some(Sym { base: Some(base), ..sum })
    }

    /// `table[i]` or `table[i][j]`, as the start of a row.
    fn row(&mut self, load: Value) -> Option<Sym> {
        self.inside(load)?;
        let slot = self.read(load.operand(0))?;
        let table = slot.base?;
        if table.row.as_ref().map_or(slot.poly.is_invariant(), |row| row.outer.is_some()) {
            return None;
        }
        let row = Row { load, offset: slot.poly, outer: table.row.map(Rc::new) };
        let base = Base { row: Some(row), ..Base::new(table.pointer) };
        Some(Sym { base: Some(base), needs: slot.needs, ..Sym::default() })
    }

    /// The pointer that an address is computed from, whatever the indices.
    pub fn base_of(&mut self, address: Value) -> Option<Sym> {
        let step =
            |address: &Value| address.is_a(Opcode::LLVMGetElementPtr).then(|| address.operand(0));
        std::iter::successors(Some(address), step).find_map(|pointer| self.read(pointer))
    }

    /// Makes `sym`, the reading of `value`, exact as signed or unsigned, for the sake of `user`.
    fn exact(&self, mut sym: Sym, value: Value, user: Value, signed: bool) -> Option<Sym> {
        if if signed { sym.signed } else { sym.unsigned } {
            return Some(sym);
        }
        let count: Int = 1 << value.ty().int_bits()?;
        let low = if signed { -count / 2 } else { 0 };
        if let Some(constant) = sym.poly.as_constant() {
            let exact = (constant - low).rem_euclid(count) + low;
            return Some(Sym {
                needs: sym.needs,
                signed: exact < count / 2,
                ..Sym::constant(exact)
            });
        }
        let within = NeedKind::Within(Premise::NoWrap, sym.poly.clone(), low, low + count - 1);
        sym.needs.push(user, self.site(user), within);
        Some(Sym { signed: sym.signed || signed, unsigned: sym.unsigned || !signed, ..sym })
    }

    pub fn read_exact(&mut self, value: Value, user: Value, signed: bool) -> Option<Sym> {
        let sym = self.read(value)?;
        self.exact(sym, value, user, signed)
    }
}

impl Sym {
    pub fn row(&self) -> Option<&Row> {
        self.base.as_ref()?.row.as_ref()
    }

    /// Where its row is in each level of tables; nothing for any other value.
    pub fn row_offsets(&self) -> Vec<&Poly> {
        self.row().map(Row::offsets).unwrap_or_default()
    }

    /// A chain of operations can double a reading's size at each step, and each choice its cases.
    fn is_small(&self) -> bool {
        const ATOMS: usize = 200;
        const CHOICES: usize = 6;
        let count = |counts| self.poly.terms().map(|(_, aff)| aff.count(counts)).sum::<usize>();
        self.poly.terms().all(|(_, aff)| aff.magnitude() <= PARAM_LIMIT)
            && count(|_| true) <= ATOMS
            && count(|atom| matches!(atom, Atom::If(..))) <= CHOICES
    }

    fn constant(value: Int) -> Sym {
        Sym { poly: value.into(), signed: true, unsigned: value >= 0, ..Sym::default() }
    }
}

impl Row {
    /// The loads that lead to it, outermost first.
    pub fn path(&self) -> Vec<&Row> {
        self.outer.as_deref().into_iter().chain([self]).collect()
    }

    pub fn offsets(&self) -> Vec<&Poly> {
        self.path().into_iter().map(|row| &row.offset).collect()
    }
}

impl Base {
    /// Whether both start at one pointer, or at one load of a row.
    fn is_same(&self, other: &Base) -> bool {
        let load = |base: &Base| base.row.as_ref().map(|row| row.load);
        (self.pointer, load(self)) == (other.pointer, load(other))
    }

    fn new(pointer: Value) -> Base {
        Base { pointer, row: None, field: 0, strides: Vec::new(), inbounds: true }
    }
}
