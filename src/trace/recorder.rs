//! The function that instrumented code calls with each event.

use itertools::Itertools;

use crate::llvm::run;
use crate::llvm::{Builder, Function, IntPredicate, Module, Opcode, Value};

/// In a larger module, compiling a copy for each access costs more than the calls would.
const MAX_INLINED: usize = 1000;
/// LLVM's optimising code generator takes more than linear time over a block with more accesses.
const MAX_OPTIMISED: usize = 500;

/// `void (ptr address, i64 word)`, which is yet to be defined.
pub fn declare(module: &Module) -> Function {
    let signature = module.void().function(&[module.pointer(), module.int(64)], false);
    module.declare("lxform.event", signature)
}

/// Makes each call append to the batch in place, where that is safe and pays; and otherwise ask the
/// runtime to.
pub fn define(module: &Module, long_running: bool) -> Result<(), String> {
    let event = declare(module);
    let runtime = module.declare(run::RECORD, event.ty());
    let blocks = event.value().users().into_iter().filter_map(Value::block).counts();
    for (block, _) in blocks.into_iter().filter(|&(_, events)| events > MAX_OPTIMISED) {
        compile_quickly(block.function());
    }
    if !long_running || may_start_threads(module) || event.value().users().len() > MAX_INLINED {
        event.value().replace_with(runtime.value());
        return Ok(());
    }
    let [entry, full, room] = ["", "full", "room"].map(|name| event.append_block(name));
    let (at, arguments) = (Builder::at_end(module, entry), event.arguments());
    let (pointer, word) = (module.pointer(), module.int(64));
    let field = |base, index| at.offset(word, base, word.constant(index), false);
    let batch = at.cast(Opcode::LLVMIntToPtr, word.constant(run::main_batch() as i128), pointer);
    let next = at.load(pointer, batch);
    let end = at.load(pointer, field(batch, 1));
    at.branch(at.compare(IntPredicate::LLVMIntEQ, next, end), full, room);

    at.move_to(full);
    runtime.add_attribute("cold");
    at.call(runtime, &arguments);
    at.ret(None);

    at.move_to(room);
    at.store(arguments[0], next);
    at.store(arguments[1], field(next, 1));
    at.store(field(next, 2), batch);
    at.ret(None);

    module.functions().into_iter().for_each(|function| function.remove_attribute("alwaysinline"));
    event.add_attribute("alwaysinline");
    module.run_passes("always-inline")
}

fn compile_quickly(function: Function) {
    for opposite in ["alwaysinline", "optsize", "minsize", "optdebug"] {
        function.remove_attribute(opposite);
    }
    function.add_attribute("noinline");
    function.add_attribute("optnone");
}

fn may_start_threads(module: &Module) -> bool {
    let imports = module.functions().into_iter().filter(|function| !function.is_defined());
    let signs = ["thread", "thrd_", "clone", "timer_create", "aio_", "notify", "dlsym", "syscall"];
    imports.map(Function::name).any(|name| signs.iter().any(|sign| name.contains(sign)))
}
