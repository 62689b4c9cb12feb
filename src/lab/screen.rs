//! Accesses that a trace of the IR would miss. Each is made to count, or to end the run.

use std::ops::RangeInclusive;

use itertools::Itertools;

use crate::llvm::{Builder, CallEffect, Function, Module, Opcode, Value};

/// The exit statuses by which the harness says which [`Uncounted`] operation was reached.
const STATUSES: RangeInclusive<i32> = 100..=250;
/// Library functions whose accesses the trace has, that touch neither matrix, or that end the run.
const COUNTED: [&str; 13] = [
    "memcpy",
    "memmove",
    "memset",
    "malloc",
    "calloc",
    "free",
    "abs",
    "labs",
    "exit",
    "_exit",
    "_Exit",
    "abort",
    "__assert_fail",
];
/// The same, where their pointers are to literals and to the standard streams.
const PRINTING: [&str; 8] =
    ["printf", "fprintf", "puts", "fputs", "putchar", "putc", "fputc", "fflush"];
const COUNTED_INTRINSICS: [&str; 7] = [
    "llvm.mem",
    "llvm.lifetime.",
    "llvm.stack",
    "llvm.va_",
    "llvm.masked.",
    "llvm.objectsize",
    "llvm.threadlocal.",
];
/// gcc makes a table of a `switch` with this many cases, unless it would have more entries than
/// this for each.
const TABLE_CASES: usize = 5;
const TABLE_SPREAD: i128 = 8;

/// Something whose accesses cannot be counted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Uncounted {
    #[error("it calls {0}, whose accesses cannot be counted")]
    Call(String),
    #[error("it has inline assembly, whose accesses cannot be counted")]
    Assembly,
    #[error("it calls through a pointer that may lead to {0}, whose accesses cannot be counted")]
    Pointer(String),
    #[error("it uses the harness's own variables")]
    Harness,
}

/// What [`screen`] found.
#[derive(Default)]
pub struct Screened {
    uncounted: Vec<Uncounted>,
    /// The functions that have a jump table.
    pub tables: Vec<String>,
    /// The entries of all tables.
    entries: i128,
}

/// Whether a symbol is the harness's, and not for students.
fn is_private(name: &str) -> bool {
    name.starts_with("lxform_")
}

/// Puts a call of the harness before each such operation in the student's functions.
pub fn screen(module: &Module) -> Screened {
    let is_foreign =
        |function: &Function| !function.is_defined() && !COUNTED.contains(&&*function.name());
    let escapes = |function: &Function| {
        function.value().users().into_iter().any(|user| {
            user.callee() != Some(*function)
                || user.operands().iter().filter(|used| **used == function.value()).count() > 1
        })
    };
    let escaped =
        module.functions().into_iter().filter(is_foreign).find(escapes).map(Function::name);
    let is_students =
        |function: &Function| match function.instructions().into_iter().find_map(Value::location) {
            Some(location) => location.file != super::HARNESS_NAME,
            None => true,
        };
    let mut screened = Screened::default();
    for function in module.functions().into_iter().filter(is_students) {
        for instruction in function.instructions() {
            if let Some(found) = uncounted(instruction, escaped.as_deref()) {
                screened.refuse(module, instruction, found);
            } else if instruction.is_a(Opcode::LLVMSwitch) {
                screened.count_table(module, function, instruction);
            }
        }
    }
    screened
}

fn uncounted(instruction: Value, escaped: Option<&str>) -> Option<Uncounted> {
    let mut operands = instruction.operands();
    let is_harness = |used: &Value| {
        let base = std::iter::successors(Some(*used), |address| {
            (address.is_constant() && address.opcode().is_some()).then(|| address.operand(0))
        });
        base.last().is_some_and(|base| base.is_constant() && is_private(&base.name()))
    };
    if operands.iter().any(|used| used.is_assembly()) {
        return Some(Uncounted::Assembly);
    } else if !instruction.is_a(Opcode::LLVMPHI) && operands.iter().any(is_harness) {
        return Some(Uncounted::Harness);
    } else if !instruction.is_a(Opcode::LLVMCall) && !instruction.is_a(Opcode::LLVMInvoke) {
        return None;
    }
    let Some(callee) = instruction.callee() else {
        return escaped.map(|name| Uncounted::Pointer(name.into()));
    };
    operands.pop();
    let mut pointers = operands.into_iter().filter(|operand| operand.ty().is_pointer());
    let is_text_or_stream = |pointer: Value| {
        pointer.is_read_only_global()
            || pointer.is_a(Opcode::LLVMLoad) && pointer.operand(0).is_imported()
    };
    let name = callee.name();
    let is_counted = match instruction.intrinsic() {
        Some(name) => {
            COUNTED_INTRINSICS.iter().any(|prefix| name.starts_with(prefix))
                || instruction.call_effect() == CallEffect::None
                || pointers.next().is_none()
        }
        None if PRINTING.contains(&&*name) => pointers.all(is_text_or_stream),
        None => callee.is_defined() || COUNTED.contains(&&*name) || is_arithmetic(instruction),
    };
    (!is_counted).then_some(Uncounted::Call(name))
}

/// Whether a call takes and gives only floating-point numbers, as those of `<math.h>` do.
fn is_arithmetic(call: Value) -> bool {
    let operands = call.operands();
    call.ty().is_float()
        && operands[..operands.len() - 1].iter().all(|operand| operand.ty().is_float())
}

impl Screened {
    /// What ended a run with this exit status, if that was one of these operations.
    pub fn cause_of(&self, status: i32) -> Option<Uncounted> {
        self.uncounted.get(usize::try_from(status - STATUSES.start()).ok()?).cloned()
    }

    fn refuse(&mut self, module: &Module, instruction: Value, found: Uncounted) {
        let known = self.uncounted.iter().position(|other| *other == found);
        let at = known.unwrap_or(self.uncounted.len());
        self.uncounted.extend(known.is_none().then_some(found));
        let status = (*STATUSES.start() as usize + at).min(*STATUSES.end() as usize);
        if let Some(refuse) = module.function("lxform_refuse") {
            let status = module.int(32).constant(status as i128);
            Builder::before(module, instruction).call(refuse, &[status]);
        }
    }

    /// Adds the load from the table that gcc would jump through.
    fn count_table(&mut self, module: &Module, function: Function, switch: Value) {
        let cases =
            switch.cases().into_iter().filter_map(Value::as_int).map(i128::from).collect_vec();
        let Some((&least, &most)) = cases.iter().minmax().into_option() else { return };
        let length = most - least + 1;
        let is_dense = cases.len() >= TABLE_CASES && length <= TABLE_SPREAD * cases.len() as i128;
        let Some(jump) = module.function("lxform_jump").filter(|_| is_dense) else { return };
        let (builder, word) = (Builder::before(module, switch), module.int(64));
        let tested = builder.resize(switch.operand(0), word, true);
        let entry = builder.binary(Opcode::LLVMSub, tested, word.constant(least));
        builder.call(jump, &[entry, word.constant(length), word.constant(self.entries)]);
        self.entries += length;
        self.tables.push(function.name());
    }
}
