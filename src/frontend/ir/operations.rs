//! What the model knows about single operations.

use super::binding::Binding;
use crate::llvm::Opcode::*;
use crate::llvm::{Builder, Function, Module, Type, Value};
use crate::model::{
    Access, Action, Factors, NodeId, OpKind, Operation, Part, Reduction, Statement,
};

/// Intrinsics that are overloaded on one type, and give the same bits on vectors.
const LANEWISE: [&str; 21] = [
    "fmuladd",
    "fma",
    "fabs",
    "sqrt",
    "copysign",
    "floor",
    "ceil",
    "trunc",
    "rint",
    "nearbyint",
    "round",
    "roundeven",
    "minnum",
    "maxnum",
    "minimum",
    "maximum",
    "smin",
    "smax",
    "umin",
    "umax",
    "abs",
];

fn short_name(call: Value) -> Option<String> {
    call.intrinsic()?.strip_prefix("llvm.").map(str::to_owned)
}

/// Whether a call is of the C library's `sqrt` or `sqrtf`.
pub fn is_sqrt(call: Value) -> bool {
    let name = call.declared_callee();
    matches!(
        (name.as_deref(), call.ty().float_bytes()),
        (Some("sqrt"), Some(8)) | (Some("sqrtf"), Some(4))
    ) && call.operands().len() == 2
        && call.operand(0).ty() == call.ty()
}

/// Whether a call is of the compiler's own routine for a complex product or quotient. Those only
/// compute, though clang does not say so.
pub fn is_complex_arithmetic(call: Value) -> bool {
    let name = call.declared_callee();
    ComplexPart::of(call).is_some()
        || matches!(name.as_deref(), Some("__mulsc3" | "__muldc3" | "__divsc3" | "__divdc3"))
            && !call.ty().is_void()
}

/// One part of a complex product, as a call that never leaves lxform.
pub struct ComplexPart {
    pub part: Part,
    /// The real and the imaginary part of one factor, and then of the other. They may be vectors.
    pub factors: [Value; 4],
}

impl ComplexPart {
    const PREFIX: &str = "lxform.complex.";

    pub fn of(call: Value) -> Option<Self> {
        let name = call.declared_callee()?;
        let part = if name.strip_prefix(Self::PREFIX)?.starts_with("Real") {
            Part::Real
        } else {
            Part::Imaginary
        };
        Some(Self { part, factors: *call.operands().first_chunk()? })
    }

    pub fn call(&self, module: &Module, builder: &Builder) -> Value {
        let ty = self.factors[0].ty();
        let (element, lanes) = ty.vector_parts().unwrap_or((ty, 0));
        let name = format!(
            "{}{:?}.{lanes}x{}",
            Self::PREFIX,
            self.part,
            element.float_bytes().unwrap_or(0)
        );
        builder.call(module.declare(&name, ty.function(&[ty; 4], false)), &self.factors)
    }
}

/// Whether this is the vector as which x86-64 passes a complex number, or a struct of two `float`s.
pub fn is_pair(ty: Type) -> bool {
    let float = ty.floating_element().filter(|lane| lane.float_bytes() == Some(4));
    float.is_some_and(|lane| ty == lane.vector(2))
}

/// Whether this is an entry of OpenMP's runtime that only the compiler calls.
pub fn is_openmps(function: Function) -> bool {
    function.name().starts_with("__kmpc_")
}

pub fn kind(value: Value) -> OpKind {
    let Some(opcode) = value.opcode() else { return OpKind::Convert("") };
    OpKind::Infix(match opcode {
        LLVMAdd | LLVMFAdd => "+",
        LLVMSub | LLVMFSub | LLVMFNeg => "-",
        LLVMMul | LLVMFMul => "*",
        LLVMSDiv | LLVMUDiv | LLVMFDiv => "/",
        LLVMSRem | LLVMURem | LLVMFRem => "%",
        LLVMShl => "<<",
        LLVMLShr | LLVMAShr => ">>",
        LLVMAnd => "&",
        LLVMOr => "|",
        LLVMXor => "^",
        LLVMICmp | LLVMFCmp => value.comparison_symbol().unwrap_or("<>"),
        LLVMSelect => return OpKind::Select,
        LLVMGetElementPtr => return OpKind::Call("address".into()),
        LLVMCall if let Some(product) = ComplexPart::of(value) => {
            return OpKind::ComplexProduct(product.part);
        }
        LLVMCall => {
            return match short_name(value).or_else(|| Some(value.callee()?.name())) {
                Some(name) if name == "fmuladd" => OpKind::MultiplyAdd,
                name => OpKind::Call(name.unwrap_or_else(|| "call".into())),
            };
        }
        _ => return OpKind::Convert(cast(value)),
    })
}

/// The cast that a conversion is written with. C widens small integers to `int` by itself.
fn cast(value: Value) -> &'static str {
    let reads_unsigned = |user: &Value| user.is_a(LLVMZExt) || user.is_a(LLVMUIToFP);
    let is_unsigned = value.is_a(LLVMFPToUI) || value.users().iter().any(reads_unsigned);
    let from = value.operands().first().and_then(|operand| operand.ty().int_bits());
    let from_unsigned = reads_unsigned(&value) && !value.no_unsigned_wrap() && from == Some(32);
    match (value.opcode(), value.ty().int_bits(), value.ty().float_bytes()) {
        (Some(LLVMFreeze | LLVMBitCast | LLVMExtractValue), ..) => "",
        (Some(LLVMZExt | LLVMSExt), Some(..=32), _) => "",
        (_, _, Some(4)) if from_unsigned => "(float)(unsigned)",
        (_, _, Some(4)) => "(float)",
        (_, _, Some(_)) if from_unsigned => "(double)(unsigned)",
        (_, _, Some(_)) => "(double)",
        (_, Some(64), _) if from_unsigned => "(long)(unsigned)",
        (_, Some(bits), _) => match (bits, is_unsigned) {
            (8, false) => "(signed char)",
            (8, true) => "(unsigned char)",
            (16, false) => "(short)",
            (16, true) => "(unsigned short)",
            (32, false) => "(int)",
            (32, true) => "(unsigned)",
            (64, false) => "(long)",
            (64, true) => "(unsigned long)",
            _ => "",
        },
        _ => "",
    }
}

/// The size of a value's type, if it can be a vector's lane and, when `computed`, if the operation
/// has a vector form.
pub fn lane_bytes(value: Value, computed: bool) -> Option<u32> {
    let bytes = match value.ty().int_bits() {
        Some(1) if computed || value.opcode() != Some(LLVMLoad) => 0,
        Some(bits @ (8 | 16 | 32 | 64)) => bits / 8,
        Some(_) => return None,
        None => value.ty().float_bytes()?,
    };
    let lanewise = || match value.opcode() {
        Some(LLVMCall) if ComplexPart::of(value).is_some() => true,
        Some(LLVMCall) => short_name(value).is_some_and(|name| LANEWISE.contains(&&*name)),
        Some(LLVMFRem | LLVMExtractValue | LLVMExtractElement) => false,
        _ => true,
    };
    (!computed || lanewise()).then_some(bytes)
}

/// Recognises `x = x op e`, where `op` is associative and commutative and nothing else in the
/// statement depends on `x`. A floating-point sum counts only if the source lets it be regrouped.
pub fn reduction(statement: &Statement, binding: &Binding, module: &Module) -> Option<Reduction> {
    let Action::Assign { target, value } = statement.action else { return None };
    let bits = binding.values[statement.nodes[value].value].ty().int_bits();
    let written = &statement.accesses[target];
    // Aligned elements at computed addresses, as in a histogram, are one element or share no byte.
    let alignment = written.origin.map(|store| binding.values[store].alignment());
    let is_aligned = alignment.zip(bits).is_some_and(|(bytes, bits)| 8 * bytes >= bits);
    let is_counted = |access: &Access| {
        is_aligned && access.address.is_some() && access.address == written.address
    };
    let is_target =
        |access: &Access| !access.is_write && (access.same_cells(written) || is_counted(access));
    let read = statement.accesses.iter().position(is_target)?;
    let mut reads =
        statement.nodes.iter().filter(|(_, node)| node.operation == Operation::Read(read));
    let (mut current, None) = (reads.next()?.0, reads.next()) else { return None };

    let (mut chain, mut operator) = (Vec::new(), None);
    while current != value {
        let (user, position) = only_user(statement, current)?;
        let instruction = binding.values[statement.nodes[user].value];
        let name = match (instruction.opcode()?, short_name(instruction)) {
            (_, Some(name)) if name == "maxnum" && instruction.has_plain_numbers() => name,
            _ if bits.is_none() && !instruction.may_reassociate() => return None,
            (LLVMFAdd, _) => "+".into(),
            (LLVMFSub, _) if position == 0 => "+".into(),
            (_, Some(name)) if name == "fmuladd" && position == 2 => "+".into(),
            (LLVMAdd, _) => "+".into(),
            (LLVMSub, _) if position == 0 => "+".into(),
            (opcode @ (LLVMMul | LLVMAnd | LLVMOr | LLVMXor), _) => format!("{opcode:?}"),
            (_, Some(name)) if ["smin", "smax", "umin", "umax"].contains(&&*name) => name,
            _ => return None,
        };
        if *operator.get_or_insert_with(|| name.clone()) != name {
            return None;
        }
        chain.push(user);
        current = user;
    }
    let last = statement
        .guard
        .tests()
        .into_iter()
        .all(|&test| test < chain.first().copied().unwrap_or(value));
    let addressed = statement
        .accesses
        .iter()
        .any(|access| access.address.is_some_and(|address| address >= value));
    let operator =
        format!("{} {}", operator?, bits.map_or("float".into(), |bits| format!("i{bits}")));
    let product = statement.only_product(&chain).filter(|_| operator == "+ i32");
    let values = product.map(|(_, pair)| pair.map(|id| binding.values[statement.nodes[id].value]));
    let factors = values.and_then(|values| narrowest(values, module));
    (last && !addressed).then_some(Reduction { operator, read, chain, factors })
}

fn narrowest(factors: [Value; 2], module: &Module) -> Option<Factors> {
    let ranges = [range(factors[0], module, 3)?, range(factors[1], module, 3)?];
    let fits = |at: usize, least: i64, most: i64| least <= ranges[at][0] && ranges[at][1] <= most;
    let are_bytes = |&unsigned: &usize| fits(unsigned, 0, 255) && fits(1 - unsigned, -128, 127);
    let are_words = (0..2).all(|at| fits(at, i16::MIN.into(), i16::MAX.into()));
    let bytes = (0..2).find(are_bytes).map(|unsigned| Factors::Bytes { unsigned });
    bytes.or(are_words.then_some(Factors::Words))
}

/// Bounds on a 32-bit integer. LLVM's own do not see through a sign's extension or a difference.
fn range(value: Value, module: &Module, depth: usize) -> Option<[i64; 2]> {
    let operand = |at| range(value.operand(at), module, depth.checked_sub(1)?);
    let own = || match value.opcode()? {
        LLVMSExt => value.operand(0).range(module),
        LLVMAdd => operand(0).zip(operand(1)).map(|(a, b)| [a[0] + b[0], a[1] + b[1]]),
        LLVMSub => operand(0).zip(operand(1)).map(|(a, b)| [a[0] - b[1], a[1] - b[0]]),
        _ => None,
    };
    own().filter(|ends| ends.iter().all(|&end| i32::try_from(end).is_ok())).or(value.range(module))
}

/// The one node that uses `node`, and which of its operands that is.
fn only_user(statement: &Statement, node: NodeId) -> Option<(NodeId, usize)> {
    let mut uses = statement.nodes.iter().flat_map(|(user, described)| {
        let operands = if let Operation::Apply(_, operands) = &described.operation {
            &operands[..]
        } else {
            &[]
        };
        operands
            .iter()
            .enumerate()
            .filter(move |operand| *operand.1 == node)
            .map(move |operand| (user, operand.0))
    });
    let first = uses.next().filter(|_| !statement.guard.tests().contains(&&node));
    first.filter(|_| uses.next().is_none())
}

/// Whether a statement updates its target in floating point, by an operation that may be regrouped.
pub fn reassociates(statement: &Statement, binding: &Binding) -> bool {
    let Action::Assign { target, value } = statement.action else { return false };
    binding.values[statement.nodes[value].value].may_reassociate()
        && statement.reads().any(|read| read.same_cells(&statement.accesses[target]))
}
