//! The pointers of a function that its source could declare `restrict`.

use crate::frontend::ir::names::identifier;
use crate::frontend::ir::objects::{Captured, object};
use crate::llvm::{Function, Module, Opcode, Value};

/// An argument of a function, or of the function around a parallel region.
pub struct Pointer {
    pub name: String,
    value: Value,
}

impl Pointer {
    /// Makes it so in the copy that it belongs to.
    pub fn restrict(&self, module: &Module) {
        match self.value.as_argument() {
            Some((copy, at)) => copy.add_to_argument(at, "noalias"),
            None => _ = Captured::Restricted.mark(module, self.value),
        }
    }
}

/// Those of the prepared `copy` of `function`, but for any that a caller is seen to pass twice.
pub fn unrestricted(module: &Module, function: Function, copy: Function) -> Vec<Pointer> {
    let instructions = copy.blocks()[0].instructions().into_iter();
    let captured = instructions.filter(|&load| Captured::of(load) == Some(Captured::Argument));
    let is_outlined = function.name().contains(".omp_outlined");
    let arguments = copy.arguments().into_iter().enumerate().filter(|&(at, _)| {
        !is_outlined && !copy.argument_has(at, "noalias") && !is_passed_twice(function, at)
    });
    let values = arguments.map(|(_, argument)| argument).chain(captured);
    let pointers = values.filter(|value| value.ty().is_pointer() && !value.users().is_empty());
    let named =
        pointers.filter_map(|value| Some(Pointer { name: identifier(value, module)?, value }));
    named.filter(|pointer| pointer.name != "this").collect()
}

fn is_passed_twice(function: Function, at: usize) -> bool {
    // Before LLVM's passes, each use of a variable is a load of its own.
    let source = |pointer: Value| match object(pointer) {
        load if load.is_a(Opcode::LLVMLoad) => (load.operand(0), true),
        other => (other, false),
    };
    let calls = function.value().users().into_iter().filter(|call| call.callee() == Some(function));
    calls.map(Value::operands).any(|passed| {
        let sources: Vec<_> = passed.into_iter().map(source).collect();
        sources.iter().filter(|&other| Some(other) == sources.get(at)).count() > 1
    })
}
