//! Loops that visit sets of points in lexicographic order, from isl's AST generator.

use std::ffi::{c_char, c_int, c_uint};

use super::Set;
use super::context::{Raw, context};
use super::error::{Error, Fault, Result};
use super::object::{OUT, Val, size, truth};
use super::read::numbered;
use super::write::id;
use crate::model::{Aff, Cond, Int, ParamId};

object!(Tree, isl_schedule_free, isl_schedule_copy);
object!(TreeNode, isl_schedule_node_free);
object!(Build, isl_ast_build_free);
object!(Node, isl_ast_node_free);
object!(NodeList, isl_ast_node_list_free);
object!(Expr, isl_ast_expr_free);
object!(Id, isl_id_free);

/// Something to run at each point of a set, whose dimensions are the loops around it.
pub struct AstInput {
    pub domain: Set,
    /// Its position at each level: one more than it has loops. Inputs come in this order.
    pub path: Vec<Int>,
    /// The depths of the loops that must not be cut into several.
    pub whole: Vec<usize>,
    /// The depth of a loop from which no part of an iteration may be moved out.
    pub indivisible: Option<usize>,
}

/// Generated code. `Var(2n + 1)` is the loop at depth `n`.
#[derive(Debug)]
pub enum Ast {
    For { var: usize, first: Aff, last: Aff, step: Int, body: Vec<Ast> },
    If { cond: Cond, yes: Vec<Ast>, no: Vec<Ast> },
    Run { input: usize, point: Vec<Aff> },
}

impl Ast {
    /// All its bounds, tests and coordinates.
    pub fn expressions(&self) -> Vec<&Aff> {
        let (own, inner): (Vec<_>, [&[Ast]; 2]) = match self {
            Ast::For { first, last, body, .. } => (vec![first, last], [body, &[]]),
            Ast::If { cond, yes, no } => (cond.expressions(), [yes, no]),
            Ast::Run { point, .. } => (point.iter().collect(), [&[], &[]]),
        };
        own.into_iter().chain(inner.into_iter().flatten().flat_map(Ast::expressions)).collect()
    }
}

/// Code that runs every point of `inputs` in order, for parameters within `facts`.
pub fn generate(inputs: &[AstInput], facts: &Cond) -> Result<Vec<Ast>> {
    let numbered: Vec<_> = inputs.iter().enumerate().collect();
    let Some(tree) = sequence(&numbered, 0) else { return Ok(Vec::new()) };
    let (tree, depth) =
        (grouped(&tree), inputs.iter().map(|input| input.path.len()).max().unwrap_or(0));

    isl!(isl_options_set_ast_build_atomic_upper_bound(context() => Raw, 1 => c_int) -> c_int);
    isl!(isl_options_set_ast_build_scale_strides(context() => Raw, 0 => c_int) -> c_int);
    let mut names = isl!(isl_id_list_alloc(context() => Raw, depth as _ => c_int) -> Raw);
    for dim in (0..depth).map(|depth| 2 * depth + 1) {
        names = isl!(isl_id_list_add(names => Raw, id(&format!("v{dim}")) => Raw) -> Raw);
    }
    let facts = isl!(isl_set_params(Set::new(0, facts).give() => Raw) -> Raw);
    let build = isl!(isl_ast_build_from_context(facts => Raw) -> Raw);
    let build = Build(isl!(isl_ast_build_set_iterators(build => Raw, names => Raw) -> Raw));
    Node(isl!(isl_ast_build_node_from_schedule(build.0 => Raw, tree.give() => Raw) -> Raw)).read()
}

/// isl's schedule tree for inputs that share their first `depth` loops.
fn sequence(inputs: &[(usize, &AstInput)], depth: usize) -> Option<Tree> {
    let nodes = inputs
        .chunk_by(|(_, a), (_, b)| a.path[depth] == b.path[depth] && a.path.len() > depth + 1);
    let trees = nodes.filter_map(|node| match node {
        [(index, input)] if input.path.len() == depth + 1 => {
            let set = isl!(isl_set_set_tuple_id(input.domain.give() => Raw, id(&format!("S{index}")) => Raw) -> Raw);
            let set = isl!(isl_union_set_from_set(set => Raw) -> Raw);
            Some(Tree(isl!(isl_schedule_from_domain(set => Raw) -> Raw)))
        }
        _ => Some(band(node, depth, &sequence(node, depth + 1)?)),
    });
    trees.reduce(|a, b| Tree(isl!(isl_schedule_sequence(a.give() => Raw, b.give() => Raw) -> Raw)))
}

/// An innermost loop is cut where its statements start and stop, which takes the tests out of it.
/// Any other stays one loop, which keeps the code small. So does one whose statements run under many
/// different tests of the parameters, since it would get a copy for each combination.
fn band(inputs: &[(usize, &AstInput)], depth: usize, body: &Tree) -> Tree {
    const ATOMIC: c_int = 1;
    const SEPARATE: c_int = 3;
    let row = |(index, input): &(usize, &AstInput)| {
        let dims = input.path.len() as c_uint - 1;
        let space = isl!(isl_space_set_alloc(context() => Raw, 0 => c_uint, dims => c_uint) -> Raw);
        let space = isl!(isl_space_set_tuple_id(space => Raw, OUT => c_int, id(&format!("S{index}")) => Raw) -> Raw);
        let space = isl!(isl_local_space_from_space(space => Raw) -> Raw);
        isl!(isl_pw_aff_var_on_domain(space => Raw, OUT => c_int, depth as _ => c_uint) -> Raw)
    };
    let none = isl!(isl_union_pw_aff_empty_ctx(context() => Raw) -> Raw);
    let rows = inputs
        .iter()
        .map(row)
        .fold(none, |rows, row| isl!(isl_union_pw_aff_add_pw_aff(rows => Raw, row => Raw) -> Raw));
    let rows = isl!(isl_multi_union_pw_aff_from_union_pw_aff(rows => Raw) -> Raw);
    let tree =
        Tree(isl!(isl_schedule_insert_partial_schedule(body.give() => Raw, rows => Raw) -> Raw));
    let is_cut = inputs
        .iter()
        .all(|(_, input)| input.path.len() == depth + 2 && !input.whole.contains(&depth))
        && !has_many_cases(inputs);
    let root = isl!(isl_schedule_get_root(tree.0 => Raw) -> Raw);
    let node = isl!(isl_schedule_node_child(root => Raw, 0 => c_int) -> Raw);
    let how = if is_cut { SEPARATE } else { ATOMIC };
    let node = isl!(isl_schedule_node_band_member_set_ast_loop_type(node => Raw, 0 => c_int, how => c_int) -> Raw);
    let is_one =
        inputs.len() > 1 && inputs.iter().any(|(_, input)| input.indivisible == Some(depth));
    let node = TreeNode(
        isl!(isl_schedule_node_band_member_set_coincident(node => Raw, 0 => c_int, is_one.into() => c_int) -> Raw),
    );
    Tree(isl!(isl_schedule_node_get_schedule(node.0 => Raw) -> Raw))
}

/// Whether the parameters choose among more sets of inputs than are worth a loop each.
fn has_many_cases(inputs: &[(usize, &AstInput)]) -> bool {
    const MOST_CASES: usize = 8;
    let mut cases = vec![Set::universe(0)];
    inputs.len() > MOST_CASES.ilog2() as usize
        && inputs.iter().any(|(_, input)| {
            let runs = input.domain.params();
            let halves =
                cases.iter().flat_map(|case| [case.intersect(&runs), case.subtract(&runs)]);
            cases = halves.filter(|half| half.is_empty() == Ok(false)).collect();
            cases.len() > MOST_CASES
        })
}

/// Makes one statement of the body of each loop that is marked as coincident. Even from an atomic
/// loop, isl would else move out the statements that run in only its first or last iteration.
fn grouped(tree: &Tree) -> Tree {
    type Visitor = extern "C" fn(Raw, *mut usize) -> Raw;
    extern "C" fn visit(node: Raw, groups: *mut usize) -> Raw {
        const BAND: c_int = 0;
        if isl!(isl_schedule_node_get_type(node => Raw) -> c_int) != BAND
            || isl!(isl_schedule_node_band_member_get_coincident(node => Raw, 0 => c_int) -> c_int)
                != 1
        {
            return node;
        }
        let level = |node| isl!(isl_schedule_node_get_tree_depth(node => Raw) -> c_int);
        let (own, groups) = (level(node), unsafe { &mut *groups });
        *groups += 1;
        let body = isl!(isl_schedule_node_child(node => Raw, 0 => c_int) -> Raw);
        let body =
            isl!(isl_schedule_node_group(body => Raw, id(&format!("G{groups}")) => Raw) -> Raw);
        isl!(isl_schedule_node_ancestor(body => Raw, level(body) - own => c_int) -> Raw)
    }
    Tree(isl!(isl_schedule_map_schedule_node_bottom_up(
        tree.give() => Raw, visit => Visitor, &mut 0 => *mut usize
    ) -> Raw))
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
                    _ => return Err(Fault::LoopTest.into()),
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
                let (callee, point) = arguments.split_first().ok_or(Fault::UnknownNode)?;
                let point = point.iter().map(Expr::aff).collect::<Result<_>>()?;
                Ast::Run { input: callee.id()?.1 as usize, point }
            }
            _ => return Err(Fault::UnknownNode.into()),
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
        self.aff()?.as_constant().ok_or(Fault::NotAffine.into())
    }

    fn operation(&self) -> Result<(&'static str, Vec<Expr>)> {
        let operator = size(isl!(isl_ast_expr_op_get_type(self.0 => Raw) -> c_int))?;
        let count = size(isl!(isl_ast_expr_op_get_n_arg(self.0 => Raw) -> c_int))? as c_uint;
        let get = |at| Expr(isl!(isl_ast_expr_op_get_arg(self.0 => Raw, at as _ => c_int) -> Raw));
        Ok((OPERATORS.get(operator).ok_or(Fault::NotAffine)?, (0..count).map(get).collect()))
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
            all.into_iter().reduce(join).ok_or(Error::from(Fault::NotAffine))
        };
        Ok(match (operator, &arguments[..]) {
            ("max", _) => fold(Aff::maximum)?,
            ("min", _) => fold(Aff::minimum)?,
            ("neg", [a]) => -a.aff()?,
            ("+", [a, b]) => a.aff()? + b.aff()?,
            ("-", [a, b]) => a.aff()? - b.aff()?,
            ("*", [a, b]) => match a.aff()?.as_constant() {
                Some(factor) => b.aff()? * factor,
                None => a.aff()? * b.constant()?,
            },
            ("/", [a, b]) => a.aff()?.floor_div(b.constant()?),
            ("%", [a, b]) => a.aff()?.modulo(b.constant()?),
            ("?", [cond, yes, no]) => Aff::choose(cond.cond()?, yes.aff()?, no.aff()?),
            _ => return Err(Fault::NotAffine.into()),
        })
    }

    fn cond(&self) -> Result<Cond> {
        const OPERATION: usize = 0;
        if size(isl!(isl_ast_expr_get_type(self.0 => Raw) -> c_int))? != OPERATION {
            return Ok(Cond::from(self.constant()? != 0));
        }
        let (operator, arguments) = self.operation()?;
        let [a, b] = &arguments[..] else { return Err(Fault::UnknownCondition.into()) };
        Ok(match operator {
            "&&" => a.cond()?.and(b.cond()?),
            "||" => Cond::any([a.cond()?, b.cond()?]),
            "==" => a.aff()?.equals(b.aff()?),
            "<=" => a.aff()?.at_most(b.aff()?),
            "<" => a.aff()?.at_most(b.aff()? - 1),
            ">=" => a.aff()?.at_least(b.aff()?),
            ">" => a.aff()?.at_least(b.aff()? + 1),
            _ => return Err(Fault::UnknownCondition.into()),
        })
    }
}
