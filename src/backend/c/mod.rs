//! Writes a function as C, with each region's lowered program in its place.
//!
//! The new loops come from the same [`Program`] as the IR does. The code around them, and the original
//! loops that a failed check leads to, come from the function's IR.

mod addresses;
mod expr;
mod file;
mod flow;
mod operations;
mod region;
mod source;
mod symbols;
mod syntax;
mod values;

use std::collections::{HashMap, HashSet};

pub use file::file;
use itertools::Itertools;
pub use source::Source;

use self::expr::{Expr, Length, Shape, Ty};
use self::flow::Graph;
use self::source::Definition;
use self::syntax::Stmt;
use crate::frontend::Binding;
use crate::llvm::{Function, Module, Opcode, Value};
use crate::lower::Program;
use crate::model::unique;

/// What a function has that C cannot say, or that lxform cannot say in C.
#[derive(Clone, Debug, thiserror::Error)]
#[error("it has {0}")]
pub struct Inexpressible(String);

impl Inexpressible {
    fn new(what: &str) -> Self {
        Self(what.into())
    }
}

type Wrote<T> = Result<T, Inexpressible>;

/// One function as C.
#[derive(Clone, Debug)]
pub struct Listing {
    pub function: String,
    /// For each program, its test and its loops as they stand in the function.
    pub regions: Vec<Wrote<String>>,
    whole: Wrote<Whole>,
}

#[derive(Clone, Debug)]
struct Whole {
    /// The typedefs, helpers and declarations that it needs.
    prelude: Vec<String>,
    /// Its place in the source, or else its first line.
    head: Result<Definition, String>,
    body: String,
}

/// The keywords of C23 and GNU C that are not also types, and the lower-case macros of their headers.
const RESERVED: &str = "alignas alignof asm auto bool break case char complex const constexpr continue default do \
    double else enum errno extern false float for goto if imaginary inline int linux long noreturn nullptr register \
    restrict return short signed sizeof static stderr stdin stdout struct switch thread_local true typedef typeof \
    union unix unsigned void volatile while and or xor not compl bitand bitor I";

struct Writer<'a> {
    module: &'a Module,
    /// The function in the module. The values are those of its copy.
    whole: Function,
    source: Option<&'a Source>,
    result: Ty,
    prelude: Vec<String>,
    /// The declarations of arrays and globals, which come first in the body.
    storage: Vec<String>,
    taken: HashSet<String>,
    known: HashMap<Value, Expr>,
    variables: Vec<Expr>,
    live: HashSet<Value>,
    /// The instructions that the new loops read or assign, and those that get no variable.
    pinned: HashSet<Value>,
    folded: HashSet<Value>,
}

/// Whether C's types have the sizes on this target that the text takes them to have.
pub fn suits(module: &Module) -> bool {
    module.pointer_bytes() == 8 && !module.triple().contains("windows")
}

/// `copy` is what the regions describe. With the `source`, the function is written to stand there.
pub fn function(
    module: &Module,
    [whole, copy]: [Function; 2],
    programs: &[(Vec<&Program>, &Binding)],
    source: Option<&Source>,
) -> Listing {
    let definition = source.map(|source| source.definition(whole)).transpose();
    let source = source.filter(|_| definition.is_ok());
    let symbols =
        module.globals().into_iter().chain(module.functions().into_iter().map(Function::value));
    let reserved =
        RESERVED.split_whitespace().chain(source.iter().flat_map(|source| source.macros()));
    let taken = symbols.map(Value::name).chain(reserved.map(str::to_owned)).collect();
    let (prelude, storage, known, variables, live, pinned, folded) = Default::default();
    let mut c = Writer {
        module,
        whole,
        source,
        result: Ty::Void,
        prelude,
        storage,
        taken,
        known,
        variables,
        live,
        pinned,
        folded,
    };

    let parameters =
        c.parameters(copy, definition.as_ref().ok().and_then(Option::as_ref), programs);
    let versions = programs
        .iter()
        .map(|(own, binding)| {
            own.iter().map(|program| region::version(&mut c, program, binding)).try_collect()
        })
        .collect_vec();
    let shown = |versions: &Vec<region::Version>| {
        let original = vec![Stmt::Line("// the original loops".into())];
        let choice = versions.iter().rfold(original, |others, version| {
            let choice = Stmt::branch(version.test.clone(), vec![version.code.clone()], others);
            [version.before.clone(), choice].concat()
        });
        syntax::render(&choice, 0)
    };
    let regions =
        versions.iter().map(|version| version.as_ref().map(shown).map_err(Clone::clone)).collect();
    let written = definition.and_then(|definition| {
        let name = symbols::identifier(&whole.name());
        let head = definition.ok_or(c.result.declare(&format!("{name}({})", parameters?)));
        if head.is_err() && name != whole.name() {
            return Err(Inexpressible::new("a symbol that is no identifier"));
        }
        let versions: Vec<_> = versions.into_iter().try_collect()?;
        let graph =
            Graph::new(copy, programs.iter().map(|(_, binding)| *binding).zip(versions).collect())?;
        let pragma = c.contraction_pragma(copy);
        let body = pragma.to_owned() + &c.body(&graph, head.as_ref().ok())?;
        c.prelude.retain(|text| !symbols::is_idle_helper(text, &body));
        Ok(Whole { prelude: c.prelude, head, body })
    });
    Listing { function: whole.name(), regions, whole: written }
}

/// Statements become parts of one expression, within which clang would fuse a product into a sum.
const NO_CONTRACTION: &str = "#ifdef __clang__\n#pragma clang fp contract(off)\n#endif\n";
/// For a target that cannot fuse them, LLVM still does once they are constants, as in a loop that it has
/// written out. If the C is compiled for one that can, they are fused as the source's would be.
const NO_FOLDING: &str =
    "#if defined(__clang__) && !defined(__FMA__)\n#pragma clang fp contract(off)\n#endif\n";

impl Writer<'_> {
    /// What keeps a function's products and sums apart, if it has any that are rounded apart.
    fn contraction_pragma(&self, function: Function) -> &'static str {
        let all = function.instructions();
        let adds =
            all.iter().any(|value| value.is_a(Opcode::LLVMFAdd) || value.is_a(Opcode::LLVMFSub));
        let is_product = |value: &Value| adds && value.is_a(Opcode::LLVMFMul);
        let is_unfused = |value: &Value| value.is_intrinsic("llvm.fmuladd") && !self.fuses(*value);
        if all.iter().any(|value| is_product(value) && self.fuses(*value)) {
            NO_CONTRACTION
        } else if all.iter().any(|value| is_product(value) || is_unfused(value)) {
            NO_FOLDING
        } else {
            ""
        }
    }

    fn fresh(&mut self, wanted: &str) -> String {
        let wanted = if symbols::is_identifier(wanted) && !wanted.starts_with("lx_") {
            wanted.into()
        } else {
            format!("v{}", symbols::identifier(wanted))
        };
        let name = unique(wanted, |name| self.taken.contains(name));
        self.taken.insert(name.clone());
        name
    }

    fn errno(&mut self) -> Expr {
        let symbol = super::libc::errno_function(self.module);
        self.needs(format!("extern int *lx_errno(void) __asm__(\"{symbol}\");"));
        Expr::call("lx_errno", &[], Ty::PointerTo(None))
    }

    /// Names the arguments and gives them their types. Returns their declarations.
    fn parameters(
        &mut self,
        copy: Function,
        definition: Option<&Definition>,
        programs: &[(Vec<&Program>, &Binding)],
    ) -> Wrote<String> {
        let (arguments, (result, _, is_variadic)) = (copy.arguments(), copy.ty().signature());
        let declared = self.whole.source_signature();
        let declared = declared.filter(|types| {
            types.len() == arguments.len() + 1 && !types.iter().any(symbols::is_aggregate)
        });
        let own_name = |argument: Value| {
            Some(argument.name())
                .filter(|name| symbols::is_identifier(name))
                .or(argument.variable_name())
        };
        let mut list = Vec::new();
        for (at, &argument) in arguments.iter().enumerate() {
            let wanted = own_name(argument).unwrap_or(format!("arg{}", at + 1));
            let name = if definition.is_some() { wanted } else { self.fresh(&wanted) };
            let named = |length: &String| {
                arguments.iter().find(|&&other| own_name(other).as_ref() == Some(length)).copied()
            };
            let lengths =
                definition.map(|definition| definition.row_lengths(&name)).unwrap_or_default();
            let lengths: Vec<_> = lengths
                .iter()
                .map(|length| named(length).map(Length::Variable))
                .collect::<Option<_>>()
                .unwrap_or_default();
            let in_source = declared
                .as_ref()
                .and_then(|types| symbols::ty_in_source(&types[at + 1], &mut lengths.into_iter()));
            let in_ir = self.ty(argument.ty())?;
            let ty = match in_source.filter(|ty| ty.is_like(&in_ir)) {
                Some(Ty::PointerTo(None)) | None if definition.is_none() && in_ir.is_pointer() => {
                    self.shape_in_use(argument, programs).map_or(Ty::Pointer, Ty::pointer_to)
                }
                ty => ty.unwrap_or(in_ir),
            };
            list.push(ty.declare(&name));
            self.taken.insert(name.clone());
            self.known.insert(argument, Expr::atom(name, ty));
        }
        let (in_ir, in_source) = (
            self.ty(result)?,
            declared
                .as_ref()
                .and_then(|types| symbols::ty_in_source(&types[0], &mut std::iter::empty())),
        );
        self.result =
            in_source.filter(|ty| ty.bits().is_some() && ty.is_like(&in_ir)).unwrap_or(in_ir);
        let in_memory = (0..arguments.len())
            .any(|at| ["byval", "sret"].iter().any(|how| copy.argument_has(at, how)));
        if is_variadic || in_memory || definition.is_some() && declared.is_none() {
            return Err(Inexpressible::new(
                "a structure or complex number as a parameter or result, or variable arguments",
            ));
        }
        Ok(if list.is_empty() { "void".into() } else { list.join(", ") })
    }

    /// What an argument points to, by the array that the loops take it for.
    fn shape_in_use(
        &mut self,
        argument: Value,
        programs: &[(Vec<&Program>, &Binding)],
    ) -> Option<Shape> {
        let (memory, access) = programs.iter().find_map(|(versions, binding)| {
            let program = versions.last()?;
            program.region.arrays.iter().find_map(|(id, array)| {
                let memory = array.memory().filter(|memory| {
                    memory.table.is_none() && binding.values[memory.base] == argument
                })?;
                let accesses = program.region.accesses();
                Some((
                    memory,
                    binding.values[accesses
                        .filter(|access| access.array == id)
                        .find_map(|access| access.origin)?],
                ))
            })
        })?;
        let ty = if access.ty().is_void() { access.operands().first()?.ty() } else { access.ty() };
        let cell = self
            .shape_in_ir(ty)
            .filter(|cell| i128::from(cell.bytes) == memory.unit && !cell.element.is_pointer())?;
        let lengths = memory
            .sizes
            .iter()
            .map(|size| Some(Length::Fixed(size.as_constant()?.try_into().ok()?)));
        Some(Shape { lengths: lengths.collect::<Option<_>>().unwrap_or_default(), ..cell })
    }

    /// The text between the function's braces.
    fn body(&mut self, graph: &Graph, definition: Option<&Definition>) -> Wrote<String> {
        self.fold(graph);
        let mut code = flow::body(self, graph)?;
        let bare = syntax::render(&code, 1);
        let read = syntax::names_read(&bare);
        for variable in &self.variables {
            let attribute =
                if read.contains(&*variable.text) { "" } else { "__attribute__((unused)) " };
            syntax::declare(&mut code, &variable.text, &variable.ty, attribute);
        }
        // What only the old body used would now be warned of.
        let operands = self.whole.instructions().into_iter().flat_map(Value::operands);
        let operands = operands.flat_map(|operand| {
            [operand].into_iter().chain(
                operand
                    .operands()
                    .into_iter()
                    .filter(move |_| operand.is_constant() && !operand.is_global()),
            )
        });
        let is_private = |symbol: &Value| {
            (symbol.is_global() || symbol.as_function().is_some_and(Function::is_defined))
                && !symbol.is_exported()
                && !symbol.is_imported()
        };
        let symbols = operands
            .filter(is_private)
            .map(Value::name)
            .filter(|name| symbols::is_identifier(name));
        let constants =
            self.source.zip(definition).map(|(source, definition)| source.statics_in(definition));
        let orphans = constants
            .into_iter()
            .flatten()
            .chain(symbols.filter(|_| definition.is_some()))
            .unique();
        let kept =
            orphans.filter(|name| !read.contains(&**name)).map(|name| format!("(void){name};"));
        let first = kept.chain(self.storage.iter().cloned()).map(Stmt::Line).collect_vec();
        Ok(syntax::render(&[first, code].concat(), 1))
    }
}
