//! Making a module into an instrumented program that links against this process.

use super::entry::{Argument, Entry};
use super::error::TraceError;
use super::instrument::{Instrumenter, variable};
use super::placement::PAGE;
use super::probe::{Probe, Probes, Variable};
use super::recorder;
use crate::llvm::run::{self, Event};
use crate::llvm::{Builder, Function, IntPredicate, Module, Opcode, Value, jit, process};

/// A module that is ready to run, and the meaning of its events.
pub struct Program {
    pub module: Module,
    pub probes: Probes,
    pub openmp: bool,
}

/// A copy of `module` for this machine, after `promotion` has put its scalar locals in registers.
pub fn runnable_copy(module: &Module, promotion: &str) -> Result<Module, TraceError> {
    let (target, host) = (module.triple(), jit::host_triple());
    let architecture =
        |triple: &str| triple.split('-').next().map(|arch| arch.replace("arm64", "aarch64"));
    let native = architecture(&target) == architecture(&host) && !target.contains("windows");
    if !(target.is_empty() || native) || module.pointer_bytes() as usize != size_of::<usize>() {
        return Err(TraceError::ForeignTarget { target, host });
    }
    let copy = module.copy("traced").map_err(TraceError::Llvm)?;
    copy.retarget_to_host().map_err(TraceError::Llvm)?;
    copy.functions().into_iter().for_each(|function| function.remove_attribute("optnone"));
    copy.run_passes(promotion).map_err(TraceError::Llvm)?;
    Ok(copy)
}

/// Instruments a [`runnable_copy`], and gives it a start that calls `entry`. Unless it
/// may be `long_running`, time to compile counts for more than time to run.
pub fn build(module: Module, entry: &Entry, long_running: bool) -> Result<Program, TraceError> {
    let functions = module.functions();
    let main = module.function(&entry.function);
    let main = main.ok_or_else(|| TraceError::UnknownEntry(entry.function.clone()))?;
    let mut tool = Instrumenter::new(&module);
    define_globals(&module, entry)?;
    functions
        .iter()
        .filter(|function| function.is_defined())
        .for_each(|&function| tool.function(function));

    let mut openmp = false;
    for &function in functions.iter().filter(|function| function.value().is_imported()) {
        let name = function.name();
        if run::REPLACED.contains(&name.as_str()) {
            function.value().set_name(&format!("lxform.{name}"));
        } else if name.starts_with("__kmpc_") || name.starts_with("omp_") {
            openmp = true;
        } else if let Some(allocator) = Allocator::named(&name) {
            watch_allocator(&tool, function, &allocator);
        } else if !(name.starts_with("llvm.")
            || name.starts_with("__atomic_")
            || process::has_symbol(&name))
        {
            report_when_called(&mut tool, function);
        }
    }
    add_start(&mut tool, main, entry);
    let probes = tool.probes;
    if probes.table.len() >> Event::TAG_BITS > 0 {
        return Err(TraceError::TooLarge);
    }
    recorder::define(&module, long_running).map_err(TraceError::Llvm)?;
    module.verify().map_err(TraceError::Llvm)?;
    Ok(Program { module, probes, openmp })
}

/// Readies `module` to be linked as a program. For a bare function it defines `lxform_call`, which
/// gets its buffers from `lxform_buffer`.
pub fn add_call(module: &Module, entry: &Entry) -> Result<(), TraceError> {
    define_globals(module, entry)?;
    let Some(given) = &entry.arguments else { return Ok(()) };
    let unknown = || TraceError::UnknownEntry(entry.function.clone());
    let function = module.function(&entry.function).ok_or_else(unknown)?;
    module.function("main").inspect(|main| main.value().set_name("lxform.main"));
    function.remove_attribute("alwaysinline");
    function.add_attribute("noinline");
    let (int, pointer) = (module.int(32), module.pointer());
    let call = module.declare("lxform_call", module.void().function(&[], false));
    let (at, mut buffers) = (Builder::at_end(module, call.append_block("")), 0..);
    let argument = |(parameter, given): (Value, &Argument)| match *given {
        Argument::Number(value) => parameter.ty().number(value).unwrap_or(parameter.ty().zero()),
        Argument::Buffer { size, .. } => {
            let find = module.declare("lxform_buffer", pointer.function(&[int], false));
            let buffer = at.call(find, &[int.constant(buffers.next().unwrap_or(0))]);
            size.map(|(bits, value)| at.store(module.int(bits).constant(value.into()), buffer));
            buffer
        }
    };
    let arguments: Vec<_> = function.arguments().into_iter().zip(given).map(argument).collect();
    at.call_by_convention(function, &arguments);
    at.ret(None);
    Ok(())
}

/// Sets the globals that `entry` names. A bare function's undefined globals become zeros.
fn define_globals(module: &Module, entry: &Entry) -> Result<(), TraceError> {
    for global in module.globals() {
        let (name, Some(ty)) = (global.name(), global.global_type()) else { continue };
        let given = entry
            .globals
            .iter()
            .rfind(|given| given.0 == name)
            .and_then(|given| ty.number(given.1));
        if let Some(value) = given {
            global.set_initial_value(value);
        } else if name == "__dso_handle" && global.is_imported() {
            global.set_name("lxform.dso_handle");
            global.set_initial_value(ty.zero());
        } else if global.is_imported() && !global.users().is_empty() {
            // In a bare function, `y1` or `index` is the user's array and not the library's function.
            let librarys = name.starts_with('_') || name.starts_with("std") || name == "environ";
            let bare = entry.arguments.is_some();
            if process::has_symbol(&name) && (librarys || !bare) {
                continue;
            }
            if !bare || module.alloc_size(ty).unwrap_or(0) == 0 {
                return Err(TraceError::MissingSymbol(name));
            }
            global.set_initial_value(ty.zero());
        }
    }
    Ok(())
}

/// A function that nothing defines is an error only if it is reached.
fn report_when_called(tool: &mut Instrumenter, function: Function) {
    let module = tool.module;
    let tag = tool.probes.add(Probe::Missing(function.name()));
    let stub = module.declare(&format!("lxform.missing.{tag}"), module.void().function(&[], false));
    let at = Builder::at_end(module, stub.append_block(""));
    tool.record(&at, tag, module.pointer().zero(), tool.word(0));
    exit(module, &at, module.int(32).constant(1));
    function.value().replace_with(stub.value());
}

/// What a library function does to the heap, in terms of its arguments' positions.
#[derive(Default)]
struct Allocator {
    frees: Option<usize>,
    /// The factors of the new block's size; none if there is no new block.
    size: &'static [usize],
    alignment: Option<usize>,
    page_aligned: bool,
    /// Whether the block is returned through the first argument.
    indirect: bool,
}

impl Allocator {
    fn named(name: &str) -> Option<Self> {
        let sized = |size| Self { size, ..Self::default() };
        let starts = |prefixes: [&str; 2]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        Some(match name {
            "malloc" => sized(&[0]),
            "calloc" => sized(&[0, 1]),
            "realloc" => Self { frees: Some(0), ..sized(&[1]) },
            "reallocarray" => Self { frees: Some(0), ..sized(&[1, 2]) },
            "aligned_alloc" | "memalign" => Self { alignment: Some(0), ..sized(&[1]) },
            "posix_memalign" => Self { alignment: Some(1), indirect: true, ..sized(&[2]) },
            "valloc" => Self { page_aligned: true, ..sized(&[0]) },
            "mmap" | "mmap64" => Self { page_aligned: true, ..sized(&[1]) },
            "free" | "munmap" => Self { frees: Some(0), ..Self::default() },
            // The forms of C++'s `new`, `new[]`, `delete` and `delete[]`.
            _ if starts(["_ZnwmSt11align", "_ZnamSt11align"]) => {
                Self { alignment: Some(1), ..sized(&[0]) }
            }
            _ if starts(["_Znwm", "_Znam"]) => sized(&[0]),
            _ if starts(["_ZdlPv", "_ZdaPv"]) => Self { frees: Some(0), ..Self::default() },
            _ => return None,
        })
    }
}

/// Sends every use of `real` through a wrapper that records what it did.
fn watch_allocator(tool: &Instrumenter, real: Function, allocator: &Allocator) {
    let module = tool.module;
    let types: Vec<_> = real.arguments().into_iter().map(Value::ty).collect();
    let mut integers = allocator.size.iter().chain(&allocator.alignment);
    let pointer = allocator.frees.or(allocator.indirect.then_some(0));
    if !integers.all(|&at| types.get(at).is_some_and(|ty| ty.int_bits().is_some()))
        || !pointer.is_none_or(|at| types.get(at).is_some_and(|ty| ty.is_pointer()))
    {
        return;
    }
    let wrapper = module.declare(&format!("lxform.{}", real.name()), real.ty());
    real.value().replace_with(wrapper.value());
    let (at, arguments) = (Builder::at_end(module, wrapper.append_block("")), wrapper.arguments());
    let result = at.call(real, &arguments);
    let null = module.pointer().zero();
    let (block, succeeded) = if allocator.indirect && result.ty().int_bits().is_some() {
        let succeeded = at.compare(IntPredicate::LLVMIntEQ, result, result.ty().zero());
        (at.load(module.pointer(), arguments[0]), succeeded)
    } else if result.ty().is_pointer() {
        // Failure is null, or -1 from `mmap`.
        (result, at.compare(IntPredicate::LLVMIntSGT, result, null))
    } else {
        (null, module.int(1).constant(allocator.size.is_empty().into()))
    };
    if let Some(old) = allocator.frees {
        tool.record_if(&at, succeeded, Probes::FREE, arguments[old], tool.word(0));
    }
    let factors = allocator
        .size
        .iter()
        .map(|&position| at.resize(arguments[position], module.int(64), false));
    if let Some(size) = factors.reduce(|a, b| at.binary(Opcode::LLVMMul, a, b)) {
        let page = allocator.page_aligned.then(|| tool.word(PAGE));
        if let Some(alignment) = allocator.alignment.map(|position| arguments[position]).or(page) {
            tool.record_if(&at, succeeded, Probes::ALIGNMENT, null, alignment);
        }
        tool.record_if(&at, succeeded, Probes::ALLOCATE, block, size);
    }
    at.ret((!result.ty().is_void()).then_some(result));
}

/// Defines the function that announces the globals, runs the constructors, and calls `main`.
fn add_start(tool: &mut Instrumenter, main: Function, entry: &Entry) {
    let module = tool.module;
    let (int, pointer) = (module.int(32), module.pointer());
    let start = module.declare(run::START, module.void().function(&[int, pointer, pointer], false));
    let at = Builder::at_end(module, start.append_block(""));

    let mut buffers = 0..;
    let argument = |(position, parameter): (usize, Value)| {
        let ty = parameter.ty();
        let value = match entry.arguments.as_ref().map(|arguments| arguments.get(position)) {
            None => start.arguments().get(position).copied().filter(|argument| argument.ty() == ty),
            Some(Some(Argument::Number(value))) => ty.number(*value),
            Some(Some(Argument::Buffer { name, size })) => {
                let variable = Variable { name: name.clone(), shape: Vec::new() };
                let tag = tool.probes.add(Probe::Buffer(variable, buffers.next().unwrap_or(0)));
                let map = module.declare(run::BUFFER, pointer.function(&[int], false));
                let buffer = at.call(map, &[int.constant(tag.into())]);
                if let Some((bits, value)) = *size {
                    at.store(module.int(bits).constant(value.into()), buffer);
                }
                Some(buffer)
            }
            Some(None) => None,
        };
        value.unwrap_or_else(|| ty.zero())
    };
    let arguments: Vec<_> = main.arguments().into_iter().enumerate().map(argument).collect();

    for global in module.globals().into_iter().filter(|global| !global.name().starts_with("llvm."))
    {
        let Some(ty) = global.initial_value().map(Value::ty) else { continue };
        let tag = tool.probes.add(Probe::Global {
            variable: variable(global, ty, "(unnamed)"),
            alignment: global.global_alignment(module),
            writable_array: ty.array_parts().is_some() && !global.is_read_only_global(),
        });
        tool.record(&at, tag, global, tool.word(module.alloc_size(ty).unwrap_or(0)));
    }
    for destructor in by_priority(module, "llvm.global_dtors") {
        let atexit = module.declare("lxform.atexit", int.function(&[pointer], false));
        at.call_as(int.function(&[pointer], false), atexit.value(), &[destructor]);
    }
    for constructor in by_priority(module, "llvm.global_ctors") {
        at.call_as(module.void().function(&[], false), constructor, &[]);
    }
    let result = at.call_by_convention(main, &arguments);
    let is_status = entry.arguments.is_none() && result.ty() == int;
    exit(module, &at, if is_status { result } else { int.zero() });
}

/// Ends a function that returns nothing with a call of `exit`.
fn exit(module: &Module, at: &Builder, status: Value) {
    let signature = module.void().function(&[status.ty()], false);
    at.call_as(signature, module.declare(run::EXIT, signature).value(), &[status]);
    at.ret(None);
}

/// The functions in one of LLVM's lists of constructors, lowest priority number first.
fn by_priority(module: &Module, list: &str) -> Vec<Value> {
    let list = module.globals().into_iter().find(|global| global.name() == list);
    let entries = list.and_then(Value::initial_value).map(Value::operands).unwrap_or_default();
    let mut entries: Vec<_> = entries.into_iter().map(Value::operands).collect();
    entries.retain(|fields| fields.get(1).is_some_and(|field| field.as_function().is_some()));
    entries.sort_by_key(|fields| fields[0].as_int());
    entries.into_iter().map(|fields| fields[1]).collect()
}
