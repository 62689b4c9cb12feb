//! The kernels that can be generated. Every value of these types is a program without undefined
//! behaviour, so any of them may be shrunk: a `Pick` is taken modulo what is in scope.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::hazards::HAZARDS;
use super::idioms::IDIOMS;

/// One of several alternatives, of which the first is the plainest.
pub type Pick = usize;

#[derive(Clone, Debug)]
pub struct Kernel {
    pub element: &'static str,
    pub layout: Layout,
    pub sizes: Sizes,
    /// Whether the scalars are used after the loops.
    pub keeps_scalars: bool,
    /// Whether the scalars and the counters are at file scope.
    pub has_globals: bool,
    pub attribute: Pick,
    pub body: Vec<Statement>,
    pub steps: Steps,
}

/// What is asked for where a kernel gets a schedule.
#[derive(Clone, Debug)]
pub enum Steps {
    /// Each step, the loop that it starts at, and a size.
    Any(Vec<[Pick; 3]>),
    /// Those of one of [`HAZARDS`], with their alternatives chosen.
    Aimed(&'static str, Vec<Pick>),
}

/// How `A(i, j)` finds its element.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Globals,
    Restrict,
    /// Pointers that overlap in some calls, with a row length of their own.
    Pointers,
    /// The same, with `m` as the row length.
    Dense,
    VariableRows,
    ArrayOfStructs,
    /// Pointers and a row length that are loaded from a struct.
    Loaded,
    RowPointers,
    /// Two levels of tables.
    Planes,
}

/// Where `n` and `m` come from.
#[derive(Clone, Copy, Debug)]
pub enum Sizes {
    Int,
    Long,
    Constant(u8, u8),
    Loaded,
}

#[derive(Clone, Debug)]
pub enum Statement {
    Assign(Place, Pick, Expression),
    Loop(Loop, Vec<Statement>),
    If(Condition, Vec<Statement>, Vec<Statement>),
    /// On a counter or on data, with a statement for each case.
    Switch(Pick, Vec<Statement>),
    /// `continue`, `break` or `return`.
    Leave(Condition, Pick),
    /// A `goto` past some of the following statements.
    Skip(Condition, Pick),
    /// The statements, and then a call that does not return.
    Fail(Condition, Vec<Statement>),
    /// `memset` or `memmove` of part of a row.
    Block(Element, Option<Element>, Pick),
    /// One of [`IDIOMS`] or [`HAZARDS`], with its alternatives chosen.
    Idiom(&'static str, Vec<Pick>),
}

#[derive(Clone, Debug)]
pub struct Loop {
    pub form: Form,
    pub counter: &'static str,
    pub first: Pick,
    pub end: Pick,
    pub step: usize,
    pub pragma: Pick,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Up,
    Inclusive,
    Down,
    Unequal,
    Do,
    /// The counter is used after the loop.
    Outlives,
    /// A test of data ends it too, and the counter is used after it.
    Searches,
    /// A pointer runs along a row.
    Pointer,
}

#[derive(Clone, Debug)]
pub enum Place {
    Element(Element),
    Scalar(Pick),
}

#[derive(Clone, Debug)]
pub struct Element {
    pub array: Pick,
    pub row: Subscript,
    pub column: Subscript,
}

#[derive(Clone, Debug)]
pub struct Subscript {
    /// Counted from the innermost loop.
    pub counter: Pick,
    pub form: Pick,
    pub offset: i8,
}

#[derive(Clone, Debug)]
pub enum Expression {
    Read(Place),
    Counter(Pick),
    Constant(Pick),
    Apply(Pick, Box<Expression>, Box<Expression>),
}

#[derive(Clone, Debug)]
pub enum Condition {
    Counters(Pick, Pick, Pick),
    Data(Place, Place),
    Both(Box<Condition>, Box<Condition>),
    Either(Box<Condition>, Box<Condition>),
}

/// Mostly the plainest alternative, `plain` times as often as all others.
fn seldom(plain: u32) -> impl Strategy<Value = Pick> {
    prop_oneof![plain => Just(0), 1 => pick()]
}

fn pick() -> impl Strategy<Value = Pick> {
    0..840_usize
}

fn element() -> BoxedStrategy<Element> {
    let subscript = |counter| {
        let offset = prop_oneof![3 => Just(0), 1 => -2..=2_i8];
        (seldom(5), offset).prop_map(move |(form, offset)| Subscript { counter, form, offset })
    };
    let ordered = |(row, column)| (subscript(row), subscript(column));
    let subscripts = prop_oneof![
        5 => ordered((0, 1)),
        2 => ordered((1, 0)),
        1 => ordered((0, 2)),
        1 => ordered((2, 1)),
        1 => ordered((2, 0)),
    ];
    (select(&[0, 0, 0, 1, 1, 1, 2][..]), subscripts)
        .prop_map(|(array, (row, column))| Element { array, row, column })
        .boxed()
}

fn place() -> BoxedStrategy<Place> {
    prop_oneof![6 => element().prop_map(Place::Element), 1 => pick().prop_map(Place::Scalar)]
        .boxed()
}

fn expression() -> impl Strategy<Value = Expression> {
    let leaf = prop_oneof![
        7 => place().prop_map(Expression::Read),
        1 => pick().prop_map(Expression::Counter),
        1 => pick().prop_map(Expression::Constant),
    ];
    leaf.prop_recursive(2, 4, 2, |part| {
        (seldom(1), part.clone(), part)
            .prop_map(|(how, a, b)| Expression::Apply(how, a.into(), b.into()))
    })
}

fn condition() -> BoxedStrategy<Condition> {
    let simple = prop_oneof![
        (pick(), pick(), pick()).prop_map(|(how, a, b)| Condition::Counters(how, a, b)),
        (place(), place()).prop_map(|(a, b)| Condition::Data(a, b)),
    ];
    let pair = || (simple.clone().prop_map(Box::new), simple.clone().prop_map(Box::new));
    prop_oneof![
        6 => simple.clone(),
        1 => pair().prop_map(|(a, b)| Condition::Both(a, b)),
        1 => pair().prop_map(|(a, b)| Condition::Either(a, b)),
    ]
    .boxed()
}

fn header() -> impl Strategy<Value = Loop> {
    use Form::*;
    let form = prop_oneof![
        3 => Just(Up),
        2 => select(&[Inclusive, Down, Down, Unequal, Do, Outlives, Searches, Searches, Pointer][..]),
    ];
    let others = &["long", "unsigned", "size_t", "short", "unsigned char", "signed char"][..];
    let counter = prop_oneof![3 => Just("int"), 1 => select(others)];
    let step = prop_oneof![7 => Just(1), 1 => 2..=3_usize];
    (form, counter, seldom(2), seldom(1), step, seldom(15)).prop_map(
        |(form, counter, first, end, step, pragma)| Loop {
            form,
            counter,
            first,
            end,
            step,
            pragma,
        },
    )
}

fn simple() -> BoxedStrategy<Statement> {
    // Most stores go to the array that is read least, or few nests could be reordered.
    let apart = element().prop_map(|element| Place::Element(Element { array: 2, ..element }));
    let assign = (prop_oneof![place(), apart], seldom(1), expression())
        .prop_map(|(place, how, value)| Statement::Assign(place, how, value))
        .boxed();
    let branch = (condition(), vec(assign.clone(), 1..3), vec(assign.clone(), 0..2));
    let block = (element(), proptest::option::of(element()), pick());
    prop_oneof![
        40 => assign.clone(),
        7 => branch.prop_map(|(test, yes, no)| Statement::If(test, yes, no)),
        2 => (condition(), pick()).prop_map(|(test, how)| Statement::Leave(test, how)),
        1 => (pick(), vec(assign.clone(), 2..5)).prop_map(|(how, cases)| Statement::Switch(how, cases)),
        2 => block.prop_map(|(to, from, length)| Statement::Block(to, from, length)),
    ]
    .boxed()
}

/// Control flow of any shape among statements and loops.
fn tangle(part: BoxedStrategy<Statement>) -> BoxedStrategy<Vec<Statement>> {
    let test = || {
        let either = |(a, b): (_, _)| Condition::Either(Box::new(a), Box::new(b));
        prop_oneof![condition(), (condition(), condition()).prop_map(either)]
    };
    let some = || vec(part.clone(), 0..2);
    let one = prop_oneof![
        6 => part.clone(),
        4 => (test(), some(), some()).prop_map(|(test, yes, no)| Statement::If(test, yes, no)),
        3 => (test(), pick()).prop_map(|(test, count)| Statement::Skip(test, count)),
        1 => (condition(), some()).prop_map(|(test, body)| Statement::Fail(test, body)),
    ];
    vec(one, 2..5).boxed()
}

/// A nest of at most `depth` loops.
fn nest(depth: u32) -> BoxedStrategy<Statement> {
    let body = match depth {
        1 => vec(simple(), 1..3).boxed(),
        _ => {
            let inner = nest(depth - 1);
            let guarded = (condition(), inner.clone())
                .prop_map(|(test, body)| Statement::If(test, vec![body], Vec::new()));
            let part = prop_oneof![4 => simple(), 5 => inner.clone(), 1 => guarded];
            prop_oneof![3 => vec(inner, 1), 2 => vec(part, 1..4)].boxed()
        }
    };
    (header(), body).prop_map(|(header, body)| Statement::Loop(header, body)).boxed()
}

fn choices() -> impl Strategy<Value = Vec<Pick>> {
    vec(seldom(1), 20)
}

fn kernel() -> impl Strategy<Value = Kernel> {
    use Layout::*;
    let idiom = (select(IDIOMS), choices()).prop_map(|(text, picks)| Statement::Idiom(text, picks));
    let top = prop_oneof![1 => simple(), 2 => nest(1), 10 => nest(2), 2 => nest(3)];
    let inside = (header(), tangle(prop_oneof![simple(), nest(1)].boxed()))
        .prop_map(|(header, body)| Statement::Loop(header, body));
    let body = prop_oneof![
        4 => vec(nest(1), 1),
        14 => vec(nest(2), 1),
        2 => vec(nest(3), 1),
        2 => vec(top, 2..4),
        3 => vec(inside, 1),
        1 => tangle(prop_oneof![1 => simple(), 3 => nest(2)].boxed()),
        24 => vec(idiom, 1),
    ];
    let element = select(&["unsigned", "double", "double", "float", "size_t", "unsigned char"][..]);
    let layout = prop_oneof![
        2 => select(&[Globals, Restrict, Pointers][..]),
        1 => select(&[Dense, VariableRows, ArrayOfStructs, Loaded, RowPointers, Planes][..]),
    ];
    let sizes = prop_oneof![
        4 => Just(Sizes::Int),
        1 => Just(Sizes::Long),
        2 => (1..=40_u8, 1..=40_u8).prop_map(|(n, m)| Sizes::Constant(n, m)),
        1 => Just(Sizes::Loaded),
    ];
    let steps = vec([pick(), pick(), pick()], 1..4).prop_map(Steps::Any);
    let variables = (any::<bool>(), proptest::bool::weighted(0.15));
    (element, layout, sizes, variables, seldom(9), body, steps).prop_map(
        |(element, layout, sizes, (keeps_scalars, has_globals), attribute, body, steps)| Kernel {
            element,
            layout,
            sizes,
            keeps_scalars,
            has_globals,
            attribute,
            body,
            steps,
        },
    )
}

fn hazard() -> impl Strategy<Value = Kernel> {
    (kernel(), select(HAZARDS), choices(), choices()).prop_map(
        |(kernel, (text, steps), picks, sizes)| Kernel {
            body: vec![Statement::Idiom(text, picks)],
            steps: Steps::Aimed(steps, sizes),
            ..kernel
        },
    )
}

pub fn any_kind() -> BoxedStrategy<Kernel> {
    prop_oneof![5 => kernel(), 1 => hazard()].boxed()
}

/// Kernels for their own steps.
pub fn scheduled() -> BoxedStrategy<Kernel> {
    prop_oneof![1 => kernel(), 3 => hazard()].boxed()
}

/// Kernels that are small enough to simulate.
pub fn tunable() -> BoxedStrategy<Kernel> {
    (kernel(), nest(2), 4..=16_u8, 4..=16_u8)
        .prop_map(|(kernel, nest, n, m)| Kernel {
            layout: Layout::Globals,
            sizes: Sizes::Constant(n, m),
            body: vec![nest],
            ..kernel
        })
        .boxed()
}
