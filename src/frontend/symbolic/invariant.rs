//! Values that do not change within the span: parameters and the bases of arrays.

use std::collections::HashMap;

use itertools::Itertools;

use super::{Base, Evaluator, NeedKind, Needs, Sym};
use crate::frontend::ir::names::identifier;
use crate::frontend::ir::objects::Cell;
use crate::frontend::ir::span::{Role, role};
use crate::llvm::{Opcode, Type, Value};
use crate::model::{Aff, Atom, Int, Notation, PARAM_LIMIT, Param, ParamId, ParamSource, Poly};

/// What makes two computations the same value.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Load(Type, Value, Poly),
    Operation(u32, Type, Vec<Value>),
    /// A field in the elements of a table, or an operation on two.
    Length(u32, Type, Value, Vec<Int>),
}

#[derive(Default)]
pub struct Table {
    /// For each value, the first equal one and what computing it early needs.
    known: HashMap<Value, Option<(Value, Needs)>>,
    first: HashMap<Key, (Value, Needs)>,
    /// The phis whose steps are being worked out, and how many ever were.
    open: Vec<Value>,
    opened: usize,
}

impl Table {
    /// Phis that feed one another make the search exponential, so it is cut off.
    const MOST_OPENED: usize = 2000;

    pub(super) fn open(&mut self, phi: Value) -> bool {
        self.open.push(phi);
        self.opened += 1;
        self.opened < Self::MOST_OPENED
    }

    pub(super) fn close(&mut self) {
        self.open.pop();
    }

    pub(super) fn is_open(&self, value: Value) -> bool {
        self.open.contains(&value)
    }
}

impl Evaluator<'_> {
    /// An invariant value as a parameter or a base of its own.
    pub(super) fn opaque(&mut self, value: Value) -> Option<Sym> {
        if value.is_undefined() || value.is_a(Opcode::LLVMPtrToInt) || value.as_int().is_some() {
            return None;
        }
        let (value, needs) = self.invariant(value)?;
        let Some(bits) = value.ty().int_bits() else {
            return Some(Sym { base: Some(Base::new(value)), needs, ..Sym::default() });
        };
        let half: Int = 1 << (bits - 1);
        let source = ParamSource::Value(self.binding.id(value));
        let name =
            identifier(value, self.module).unwrap_or_else(|| format!("p{}", self.params.len() + 1));
        let param = self.param(source, name, (bits <= 32).then_some((-half, half - 1)));
        Some(Sym { poly: param.into(), signed: true, needs, ..Sym::default() })
    }

    pub(super) fn param(
        &mut self,
        source: ParamSource,
        mut name: String,
        range: Option<(Int, Int)>,
    ) -> Aff {
        let known = self.params.iter().find(|(_, param)| param.source == source).map(|(id, _)| id);
        Aff::param(known.unwrap_or_else(|| {
            if self.params.values().any(|param| param.name == name) {
                name = format!("{name}_{}", self.params.len() + 1);
            }
            self.params.push(Param { name, source, range })
        }))
    }

    /// The offset of a parameter in the struct that holds it, or its place among the arguments.
    pub fn declared_at(&mut self, param: ParamId) -> Option<Int> {
        let ParamSource::Value(id) = self.params[param].source else { return None };
        let mut value = self.binding.values[id];
        if value.is_a(Opcode::LLVMSDiv) {
            // A stride in bytes has been converted to elements.
            value = value.operand(0);
        }
        if value.is_a(Opcode::LLVMLoad) {
            return self.read(value.operand(0))?.poly.as_constant();
        }
        value.as_argument().map(|(_, at)| at as Int)
    }

    /// The bound of the loops that only data ends.
    pub fn unbounded(&mut self) -> Aff {
        self.param(ParamSource::Unbounded, "many".into(), Some((-PARAM_LIMIT, PARAM_LIMIT)))
    }

    /// One parameter that equals an invariant polynomial.
    pub fn derived(&mut self, poly: Poly) -> Aff {
        if let Some(aff) = poly.as_affine().filter(|_| poly.terms().count() < 2) {
            return aff;
        }
        let name = |atom: &Atom| {
            if let Atom::Param(id) = atom { self.params[*id].name.clone() } else { String::new() }
        };
        let name = format!("({})", Notation { name: &name, isl: false }.poly(&poly));
        self.param(ParamSource::Derived(poly), name, None)
    }

    /// One parameter that is the quotient of two others.
    pub fn quotient(&mut self, dividend: ParamId, divisor: ParamId) -> Aff {
        let name = format!("({}/{})", self.params[dividend].name, self.params[divisor].name);
        self.param(ParamSource::Quotient(dividend, divisor), name, None)
    }

    /// The first value known to equal this one throughout the span, if it is invariant.
    pub(super) fn invariant(&mut self, value: Value) -> Option<(Value, Needs)> {
        let Some(block) = self.inside(value) else { return Some((value, Needs::default())) };
        if let Some(known) = self.invariants.known.get(&value) {
            return known.clone();
        }
        self.depth += 1;
        let found =
            (self.depth < Self::DEEPEST).then(|| self.compute_invariant(value, block)).flatten();
        self.depth -= 1;
        if let Some((first, _)) = found.as_ref().filter(|(first, _)| *first != value) {
            self.binding.same.insert(value, *first);
        }
        self.invariants.known.insert(value, found.clone());
        found
    }

    /// An invariant instruction, and those that equal it if all of `needs` are met.
    pub fn equals_given(&self, first: Value, needs: &Needs) -> Vec<Value> {
        let is_equal = |equal: &Value| match self.invariants.known.get(equal) {
            Some(Some((_, own))) => needs.includes(own),
            _ => false,
        };
        self.binding.equals(first).filter(|equal| *equal == first || is_equal(equal)).collect()
    }

    /// Leaves an invariant call that may set `errno` to the guard, which tests that it does not.
    pub fn call_once(&mut self, call: Value, needs: &mut Needs) -> bool {
        let Some((first, more)) = self.invariant(call) else { return false };
        needs.extend(&more);
        if !self.binding.quiet.contains(&first) {
            self.binding.quiet.push(first);
        }
        true
    }

    fn may_call_once(&self, block: usize) -> bool {
        self.module.has_errno_location() && self.cfg.loop_of[block] != self.span.outer
    }

    fn compute_invariant(&mut self, value: Value, block: usize) -> Option<(Value, Needs)> {
        let role = role(value, self.module).ok()?;
        if role == Role::Phi {
            return self.invariant(value.operands().into_iter().all_equal_value().ok()?);
        }
        let risky = role == Role::Load || !value.is_speculatable();
        let is_quiet = role == Role::Errno && self.may_call_once(block);
        if !(matches!(role, Role::Pure | Role::Load) || is_quiet)
            || (risky && self.distrusted.contains(&value))
        {
            return None;
        }
        if Cell::of(value, self.module).is_some_and(|cell| self.stores_to(&cell).is_some()) {
            return None;
        }
        if let Some((field, needs)) = self.length_field(value) {
            self.binding.lengths.insert(value, field.loads.get(1).map(|&(_, to_end)| to_end));
            let mut own = Needs::default();
            own.push(value, block, NeedKind::Hoisted);
            let key = Key::Length(value.opcode()? as u32, value.ty(), field.table, field.shape());
            return Some(self.first_with(Some(key), value, own, &needs));
        }
        let (mut needs, mut operands) = (Needs::default(), Vec::new());
        for operand in value.operands() {
            let (first, more) = self.invariant(operand)?;
            needs.extend(&more);
            operands.push(first);
        }
        let mut own = Needs::default();
        if self.binding.may_trap(value) {
            own.push(value, block, NeedKind::Hoisted);
        }
        let key = match value.opcode()? {
            Opcode::LLVMLoad => {
                let address = self.read(value.operand(0)).filter(|sym| sym.poly.is_invariant())?;
                let base = address.base?.pointer;
                needs.extend(&address.needs);
                own.push(value, block, NeedKind::Unchanged(base, address.poly.clone()));
                Some(Key::Load(value.ty(), base, address.poly))
            }
            // These have more to them than an opcode and operands.
            Opcode::LLVMGetElementPtr
            | Opcode::LLVMICmp
            | Opcode::LLVMFCmp
            | Opcode::LLVMExtractValue
            | Opcode::LLVMInsertValue
            | Opcode::LLVMShuffleVector
            | Opcode::LLVMFreeze => None,
            opcode => Some(Key::Operation(opcode as u32, value.ty(), operands)),
        };
        Some(self.first_with(key, value, own, &needs))
    }

    /// The first value with this key. If that is another, it has no use for the `own` needs of this.
    fn first_with(
        &mut self,
        key: Option<Key>,
        value: Value,
        mut own: Needs,
        of_operands: &Needs,
    ) -> (Value, Needs) {
        own.extend(of_operands);
        let (first, mut all) = match key {
            Some(key) => self.invariants.first.entry(key).or_insert((value, own)).clone(),
            None => (value, own),
        };
        // An earlier value is equal only if this one's operands are what they were read as.
        all.extend(of_operands);
        (first, all)
    }
}
