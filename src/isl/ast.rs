//! Loops that visit sets of points in lexicographic order, from isl's AST generator.

use std::ffi::{c_char, c_int, c_uint};

use super::object::{IN, OverBudget, Raw, Result, Val, c_text, context, size, truth};
use super::read::numbered;
use super::{Map, Set};
use crate::model::{Aff, Cond, Int, ParamId};

object!(UnionMap, isl_union_map_free, isl_union_map_copy);
object!(Build, isl_ast_build_free);
object!(Node, isl_ast_node_free);
object!(NodeList, isl_ast_node_list_free);
object!(Expr, isl_ast_expr_free);
object!(Id, isl_id_free);

/// Something to run at each point of a set.
pub struct AstInput {
    pub domain: Set,
    /// When a point runs. All inputs have equally many of these.
    pub time: Vec<Aff>,
    /// The dimensions of `time` along which its loops are to be cut where the body changes.
    pub separate: Vec<usize>,
    /// Those along which it is to have one loop.
    pub atomic: Vec<usize>,
}

/// Generated code. `Var(n)` is the loop over dimension `n` of time.
#[derive(Debug)]
pub enum Ast {
    For { var: usize, first: Aff, last: Aff, step: Int, body: Vec<Ast> },
    If { cond: Cond, yes: Vec<Ast>, no: Vec<Ast> },
    Run { input: usize, point: Vec<Aff> },
}

/// Code that runs every point of `inputs` in the order of time, for parameters within `facts`.
pub fn generate(inputs: &[AstInput], facts: &Cond) -> Result<Vec<Ast>> {
    let empty = || UnionMap(isl!(isl_union_map_empty_ctx(context() => Raw) -> Raw));
    let add = |all: UnionMap, map: Raw| {
        UnionMap(isl!(isl_union_map_add_map(all.give() => Raw, map => Raw) -> Raw))
    };
    let (mut schedule, mut options) = (empty(), empty());
    for (index, input) in inputs.iter().enumerate() {
        let map = Map::function(input.domain.dims()?, &input.time).on(&input.domain);
        schedule = add(schedule, named(&map, IN, &format!("S{index}")));
        let places = input.time.iter().enumerate().step_by(2);
        let here = Cond::all(places.map(|(at, place)| Aff::var(at).equals(place.clone())));
        let separate = input.separate.iter().map(|&dim| (dim, "separate"));
        for (dim, how) in separate.chain(input.atomic.iter().map(|&dim| (dim, "atomic"))) {
            let outer = Cond::all(here.conjuncts().iter().take(dim / 2 + 1).cloned());
            let which = Aff::var(input.time.len()).equals(dim as Int);
            let option = Map::new(input.time.len(), 1, &outer.and(which));
            options = add(options, named(&option, super::object::OUT, how));
        }
    }
    let Some(first) = inputs.first() else { return Ok(Vec::new()) };

    isl!(isl_options_set_ast_build_atomic_upper_bound(context() => Raw, 1 => c_int) -> c_int);
    isl!(isl_options_set_ast_build_scale_strides(context() => Raw, 0 => c_int) -> c_int);
    let mut names =
        isl!(isl_id_list_alloc(context() => Raw, first.time.len() as _ => c_int) -> Raw);
    for dim in 0..first.time.len() {
        let name = c_text(&format!("v{dim}"));
        let id = isl!(isl_id_alloc(context() => Raw, name.as_ptr() => *const c_char, std::ptr::null_mut() => Raw) -> Raw);
        names = isl!(isl_id_list_add(names => Raw, id => Raw) -> Raw);
    }
    let facts = isl!(isl_set_params(Set::new(0, facts).give() => Raw) -> Raw);
    let build = isl!(isl_ast_build_from_context(facts => Raw) -> Raw);
    let build = isl!(isl_ast_build_set_iterators(build => Raw, names => Raw) -> Raw);
    let build = Build(isl!(isl_ast_build_set_options(build => Raw, options.give() => Raw) -> Raw));
    Node(isl!(isl_ast_build_node_from_schedule_map(build.0 => Raw, schedule.give() => Raw) -> Raw))
        .read()
}

fn named(map: &Map, tuple: c_int, name: &str) -> Raw {
    let name = c_text(name);
    isl!(isl_map_set_tuple_name(map.give() => Raw, tuple => c_int, name.as_ptr() => *const c_char) -> Raw)
}

impl Node {
    fn read(&self) -> Result<Vec<Ast>> {
        const FOR: usize = 1;
        const IF: usize = 2;
        const BLOCK: usize = 3;
        const USER: usize = 5;
        macro_rules! get {
            ($kind:ident, $function:ident) => {
                $kind(isl!($function(self.0 => Raw) -> Raw))
            };
        }
        let ast = match size(isl!(isl_ast_node_get_type(self.0 => Raw) -> c_int))? {
            FOR => {
                let var = get!(Expr, isl_ast_node_for_get_iterator).id()?.1 as usize;
                let first = get!(Expr, isl_ast_node_for_get_init).aff()?;
                let step = get!(Expr, isl_ast_node_for_get_inc).constant()?;
                let last = match get!(Expr, isl_ast_node_for_get_cond).cond()? {
                    Cond::NonNegative(slack) if slack.slope(var) == Some(-1) => {
                        slack + Aff::var(var)
                    }
                    _ => return Err(OverBudget),
                };
                Ast::For {
                    var,
                    first,
                    last,
                    step,
                    body: get!(Node, isl_ast_node_for_get_body).read()?,
                }
            }
            IF => {
                let has_else = truth(isl!(isl_ast_node_if_has_else_node(self.0 => Raw) -> c_int))?;
                let no = has_else.then(|| get!(Node, isl_ast_node_if_get_else_node).read());
                Ast::If {
                    cond: get!(Expr, isl_ast_node_if_get_cond).cond()?,
                    yes: get!(Node, isl_ast_node_if_get_then_node).read()?,
                    no: no.transpose()?.unwrap_or_default(),
                }
            }
            BLOCK => {
                let list = get!(NodeList, isl_ast_node_block_get_children);
                let mut all = Vec::new();
                for at in 0..size(isl!(isl_ast_node_list_size(list.0 => Raw) -> c_int))? {
                    let child =
                        isl!(isl_ast_node_list_get_at(list.0 => Raw, at as _ => c_int) -> Raw);
                    all.extend(Node(child).read()?);
                }
                return Ok(all);
            }
            USER => {
                let (_, arguments) = get!(Expr, isl_ast_node_user_get_expr).operation()?;
                let (callee, point) = arguments.split_first().ok_or(OverBudget)?;
                let point = point.iter().map(Expr::aff).collect::<Result<_>>()?;
                Ast::Run { input: callee.id()?.1 as usize, point }
            }
            _ => return Err(OverBudget),
        };
        Ok(vec![ast])
    }
}

/// isl's operators, in the order of `isl_ast_expr_op_type`.
const OPERATORS: [&str; 23] = [
    "&&", "&&", "||", "||", "max", "min", "neg", "+", "-", "*", "/", "/", "/", "%", "%", "?", "?",
    "==", "<=", "<", ">=", ">", "call",
];

impl Expr {
    fn id(&self) -> Result<(u8, u32)> {
        let id = Id(isl!(isl_ast_expr_get_id(self.0 => Raw) -> Raw));
        numbered(isl!(isl_id_get_name(id.0 => Raw) -> *const c_char))
    }

    fn constant(&self) -> Result<Int> {
        self.aff()?.as_constant().ok_or(OverBudget)
    }

    fn operation(&self) -> Result<(&'static str, Vec<Expr>)> {
        let operator = size(isl!(isl_ast_expr_op_get_type(self.0 => Raw) -> c_int))?;
        let count = size(isl!(isl_ast_expr_op_get_n_arg(self.0 => Raw) -> c_int))? as c_uint;
        let get = |at| Expr(isl!(isl_ast_expr_op_get_arg(self.0 => Raw, at as _ => c_int) -> Raw));
        Ok((OPERATORS.get(operator).ok_or(OverBudget)?, (0..count).map(get).collect()))
    }

    fn aff(&self) -> Result<Aff> {
        const ID: usize = 1;
        const INT: usize = 2;
        match size(isl!(isl_ast_expr_get_type(self.0 => Raw) -> c_int))? {
            INT => return Ok(Val(isl!(isl_ast_expr_get_val(self.0 => Raw) -> Raw)).int()?.into()),
            ID => {
                return Ok(match self.id()? {
                    (b'p', number) => Aff::param(ParamId::from_u32(number)),
                    (_, number) => Aff::var(number as usize),
                });
            }
            _ => {}
        }
        let (operator, arguments) = self.operation()?;
        let fold = |join: fn(Aff, Aff) -> Aff| {
            let all = arguments.iter().map(Expr::aff).collect::<Result<Vec<_>>>()?;
            all.into_iter().reduce(join).ok_or(OverBudget)
        };
        Ok(match (operator, &arguments[..]) {
            ("max", _) => fold(Aff::maximum)?,
            ("min", _) => fold(Aff::minimum)?,
            ("neg", [a]) => -a.aff()?,
            ("+", [a, b]) => a.aff()? + b.aff()?,
            ("-", [a, b]) => a.aff()? - b.aff()?,
            ("*", [a, b]) => match a.constant() {
                Ok(factor) => b.aff()? * factor,
                Err(_) => a.aff()? * b.constant()?,
            },
            ("/", [a, b]) => a.aff()?.floor_div(b.constant()?),
            ("%", [a, b]) => a.aff()?.modulo(b.constant()?),
            ("?", [cond, yes, no]) => Aff::choose(cond.cond()?, yes.aff()?, no.aff()?),
            _ => return Err(OverBudget),
        })
    }

    fn cond(&self) -> Result<Cond> {
        let Ok((operator, arguments)) = self.operation() else {
            return Ok(Cond::from(self.constant()? != 0));
        };
        let [a, b] = &arguments[..] else { return Err(OverBudget) };
        Ok(match operator {
            "&&" => a.cond()?.and(b.cond()?),
            "||" => Cond::any([a.cond()?, b.cond()?]),
            "==" => a.aff()?.equals(b.aff()?),
            "<=" => a.aff()?.at_most(b.aff()?),
            "<" => a.aff()?.at_most(b.aff()? - 1),
            ">=" => a.aff()?.at_least(b.aff()?),
            ">" => a.aff()?.at_least(b.aff()? + 1),
            _ => return Err(OverBudget),
        })
    }
}
