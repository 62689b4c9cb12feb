//! Expressions as text, in the notation of C or of isl.

use itertools::Itertools;

use super::*;

/// How to print expressions.
pub struct Notation<'a> {
    /// Names a `Var` or a `Param`.
    pub name: &'a dyn Fn(&Atom) -> String,
    pub isl: bool,
}

impl Notation<'_> {
    pub fn aff(&self, aff: &Aff) -> String {
        let terms = aff.terms().map(|(atom, factor)| self.term(atom, factor));
        let constant = (aff.constant() != 0).then(|| (aff.constant(), String::new()));
        sum(terms.sorted_by_key(|(factor, _)| *factor < 0).chain(constant))
    }

    fn term(&self, atom: &Atom, factor: Int) -> (Int, String) {
        let list = |pair: &[Aff; 2], sign| {
            pair.iter().map(|side| self.aff(&(side.clone() * sign))).join(", ")
        };
        let text = match atom {
            Atom::Var(_) | Atom::Param(_) => (self.name)(atom),
            Atom::Floor(inner, by) if self.isl => format!("floor(({})/{by})", self.aff(inner)),
            Atom::Floor(inner, by) => format!("floord({}, {by})", self.aff(inner)),
            Atom::Min(pair) if factor < 0 => return (-factor, format!("max({})", list(pair, -1))),
            Atom::Min(pair) => format!("min({})", list(pair, 1)),
            Atom::If(cond, pair) => {
                format!("({} ? {} : {})", self.cond(cond), self.aff(&pair[0]), self.aff(&pair[1]))
            }
        };
        (factor, text)
    }

    pub fn poly(&self, poly: &Poly) -> String {
        if let Some(aff) = poly.as_affine() {
            return self.aff(&aff);
        }
        sum(poly.terms().map(|(monomial, aff)| {
            let params = monomial.iter().map(|&param| (self.name)(&Atom::Param(param)));
            let moving = aff.has_vars().then(|| format!("({})", self.aff(aff)));
            (aff.as_constant().unwrap_or(1), moving.into_iter().chain(params).join("*"))
        }))
    }

    pub fn cond(&self, cond: &Cond) -> String {
        let (and, or) = if self.isl { (" and ", " or ") } else { (" && ", " || ") };
        let nested = |part: &Cond| match part {
            Cond::All(_) | Cond::Any(_) => format!("({})", self.cond(part)),
            _ => self.cond(part),
        };
        match cond {
            _ if cond.as_constant().is_some() => (*cond == Cond::TRUE).to_string(),
            Cond::NonNegative(aff) => self.comparison(aff, ">=", "<="),
            Cond::Zero(aff) if self.isl => self.comparison(aff, "=", "="),
            Cond::Zero(aff) => self.comparison(aff, "==", "=="),
            Cond::All(parts) => parts.iter().map(nested).join(and),
            Cond::Any(parts) => parts.iter().map(nested).join(or),
        }
    }

    /// `aff` against zero, solved for its innermost variable.
    fn comparison(&self, aff: &Aff, symbol: &str, mirrored: &str) -> String {
        let innermost = aff.terms().filter(|(atom, _)| matches!(atom, Atom::Var(_))).last();
        let Some((atom, factor)) = innermost.or(aff.terms().next()) else {
            return format!("{} {symbol} 0", aff.constant());
        };
        let left = Aff::from(atom.clone()) * factor.abs();
        let right = left.clone() - aff.clone() * factor.signum();
        let symbol = if factor > 0 { symbol } else { mirrored };
        format!("{} {symbol} {}", self.aff(&left), self.aff(&right))
    }
}

fn sum(terms: impl Iterator<Item = (Int, String)>) -> String {
    let mut text = String::new();
    for (factor, name) in terms {
        text += match (text.is_empty(), factor < 0) {
            (true, false) => "",
            (true, true) => "-",
            (false, false) => " + ",
            (false, true) => " - ",
        };
        text += &match factor.unsigned_abs() {
            size if name.is_empty() => size.to_string(),
            1 => name,
            size => format!("{size}*{name}"),
        };
    }
    if text.is_empty() { "0".into() } else { text }
}

/// Prints a statement as C, given the text of its counters and of its accesses.
pub struct Source<'a> {
    pub statement: &'a Statement,
    pub poly: &'a dyn Fn(&Poly) -> String,
    pub access: &'a dyn Fn(usize) -> String,
    pub cond: &'a dyn Fn(&Cond) -> String,
}

impl Source<'_> {
    pub fn statement(&self) -> String {
        let action = match self.statement.action {
            Action::Assign { target, .. } if self.statement.repeats().is_some() => {
                format!("if (!{}) break;", (self.access)(target))
            }
            Action::Assign { target, value } => {
                format!("{} = {};", (self.access)(target), self.node(value, false, 0))
            }
            Action::Fill { target, byte, length } => {
                let (byte, length) = (self.node(byte, false, 0), self.node(length, false, 0));
                format!("memset(&{}, {byte}, {length});", (self.access)(target))
            }
            Action::Copy { target, source, length } => {
                let (target, source) = ((self.access)(target), (self.access)(source));
                format!("memmove(&{target}, &{source}, {});", self.node(length, false, 0))
            }
        };
        match &self.statement.guard {
            guard if guard.is_always() => action,
            guard => format!("if ({}) {action}", self.guard(guard, false)),
        }
    }

    fn guard(&self, guard: &Guard, nested: bool) -> String {
        let list = |parts: &[Guard], by| {
            let text = parts.iter().map(|part| self.guard(part, parts.len() > 1)).join(by);
            if nested { format!("({text})") } else { text }
        };
        match guard {
            Guard::Test(node, true) => self.node(*node, nested, 0),
            Guard::Test(node, false) => format!("!{}", self.node(*node, true, 0)),
            Guard::Within(cond) => (self.cond)(cond),
            Guard::All(parts) => list(parts, " && "),
            Guard::Any(parts) => list(parts, " || "),
        }
    }

    fn node(&self, id: NodeId, nested: bool, depth: usize) -> String {
        /// Shared operands are printed once for each use, so deep ones are cut short.
        const DEEPEST: usize = 12;
        let Node { operation, .. } = &self.statement.nodes[id];
        let enclose =
            |text: String| if nested && text.contains(' ') { format!("({text})") } else { text };
        let (kind, args) = match operation {
            Operation::Read(access) => return (self.access)(*access),
            Operation::Invariant(name) => return name.clone(),
            Operation::Index(poly) => return enclose((self.poly)(poly)),
            Operation::Pointer(base, bytes) => {
                return enclose(format!(
                    "(char *){} + {}",
                    self.node(*base, true, depth),
                    (self.poly)(bytes)
                ));
            }
            Operation::Apply(..) if depth > DEEPEST => return "...".into(),
            Operation::Apply(kind, args) => (kind, args),
        };
        let arg = |at: usize| self.node(args[at], true, depth + 1);
        match (kind, args.len()) {
            (OpKind::Convert(""), 1) => self.node(args[0], nested, depth + 1),
            (OpKind::Convert(cast), 1) => format!("{cast}{}", arg(0)),
            (OpKind::Infix(symbol), 1) => format!("{symbol}{}", arg(0)),
            (OpKind::Infix(symbol), 2) => enclose(format!("{} {symbol} {}", arg(0), arg(1))),
            (OpKind::MultiplyAdd, 3) => enclose(format!("{} * {} + {}", arg(0), arg(1), arg(2))),
            (OpKind::Sqrt, 1) => format!("sqrt({})", self.node(args[0], false, depth + 1)),
            (OpKind::Select, 3) => enclose(format!("{} ? {} : {}", arg(0), arg(1), arg(2))),
            _ => {
                let name = match kind {
                    OpKind::ComplexProduct(Part::Real) => "product_re",
                    OpKind::ComplexProduct(Part::Imaginary) => "product_im",
                    OpKind::Call(name) => name,
                    _ => "op",
                };
                format!(
                    "{name}({})",
                    args.iter().map(|&argument| self.node(argument, false, depth + 1)).join(", ")
                )
            }
        }
    }
}

impl Array {
    /// An element as the source's language spells it: `a[j][i]`, or `a(i + 1, j + 1)` in Fortran.
    pub fn element(&self, subscripts: &[Aff], notation: &Notation) -> String {
        if self.memory().is_some_and(|memory| memory.is_column_major) {
            let from_one = |subscript: &Aff| notation.aff(&(subscript.clone() + 1));
            return format!("{}({})", self.name, subscripts.iter().rev().map(from_one).join(", "));
        }
        let bracketed = subscripts.iter().map(|subscript| format!("[{}]", notation.aff(subscript)));
        self.name.clone() + &bracketed.collect::<String>()
    }

    /// The [`element`](Self::element) at these numbers.
    pub fn cell(&self, subscripts: &[Int]) -> String {
        let subscripts = subscripts.iter().map(|&number| Aff::from(number)).collect_vec();
        self.element(&subscripts, &Notation { name: &|_| String::new(), isl: false })
    }
}

impl Region {
    /// Runs `print` with the source's names for the counters around `statement`.
    pub fn named<T>(&self, statement: &Statement, print: impl FnOnce(&Notation) -> T) -> T {
        self.named_in(&statement.loops, print)
    }

    /// The same for the counters of `loops`.
    pub fn named_in<T>(&self, loops: &[LoopId], print: impl FnOnce(&Notation) -> T) -> T {
        let name = |atom: &Atom| match atom {
            Atom::Var(depth) if let Some(&id) = loops.get(*depth) => self.loops[id].dimension(),
            Atom::Param(param) => self.params[*param].name.clone(),
            _ => String::new(),
        };
        print(&Notation { name: &name, isl: false })
    }

    /// A counter for a new loop: the source's for a loop that continues one, and `it` for
    /// the tiles of `i`.
    pub fn counter_for(&self, label: LoopLabel, source: Option<LoopId>) -> String {
        let source = source.or_else(|| self.loop_labelled(label.origin()));
        let stem =
            source.map_or_else(|| label.anonymous_counter(), |id| self.loops[id].dimension());
        stem + &label.counter_suffix()
    }

    /// An access as the source would write it, such as `a[i][j + 1]`.
    pub fn access_text(&self, statement: &Statement, access: &Access) -> String {
        let array = &self.arrays[access.array];
        match access.address {
            _ if array.memory().is_none() => array.name.clone(),
            Some(_) => format!("{}[?]", array.name),
            None => self.named(statement, |notation| array.element(&access.subscripts, notation)),
        }
    }

    /// A statement as C.
    pub fn statement_text(&self, statement: &Statement) -> String {
        let poly = |poly: &Poly| self.named(statement, |notation| notation.poly(poly));
        let access = |at: usize| self.access_text(statement, &statement.accesses[at]);
        let cond = |cond: &Cond| self.named(statement, |notation| notation.cond(cond));
        Source { statement, poly: &poly, access: &access, cond: &cond }.statement()
    }
}
