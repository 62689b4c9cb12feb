//! C's statements: where variables are declared, which loops read as `for`, and their text.

use std::collections::HashSet;

use itertools::Itertools;

use super::expr::{Expr, Level, Ty};

#[derive(Clone, Debug)]
pub enum Stmt {
    Line(String),
    Assign(String, Expr),
    If(Expr, Vec<Stmt>, Vec<Stmt>),
    /// The three parts of a `for`, any of which may be empty, a comment, and the body.
    For([String; 3], String, Vec<Stmt>),
    Braces(Vec<Stmt>),
    /// Code that declares its own variables, and the others that it assigns or reads.
    Closed(Vec<Stmt>, Vec<String>),
    Break,
    Continue,
    Goto(usize),
    Label(usize),
}

/// The identifiers and numbers in some text.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|word| !word.is_empty())
}

impl Stmt {
    /// `if (test) yes else no`, without a test whose outcome is known or an empty first arm.
    pub fn branch(test: Expr, yes: Vec<Stmt>, no: Vec<Stmt>) -> Vec<Stmt> {
        match test.constant() {
            Some(0) => no,
            Some(_) => yes,
            None if yes.is_empty() && no.is_empty() => Vec::new(),
            None if yes.is_empty() => vec![Stmt::If(test.negated(), no, yes)],
            None => vec![Stmt::If(test, yes, no)],
        }
    }

    /// Whether it has no body, as a declaration has none.
    pub fn is_simple(&self) -> bool {
        matches!(self, Stmt::Line(_) | Stmt::Assign(..))
    }

    fn bodies(&mut self) -> Vec<&mut Vec<Stmt>> {
        match self {
            Stmt::If(_, yes, no) => vec![yes, no],
            Stmt::For(.., body) | Stmt::Braces(body) => vec![body],
            _ => Vec::new(),
        }
    }

    fn inner(&self) -> impl Iterator<Item = &Stmt> {
        let (first, second): (&[Stmt], &[Stmt]) = match self {
            Stmt::If(_, yes, no) => (yes, no),
            Stmt::For(.., body) | Stmt::Braces(body) => (body, &[]),
            _ => (&[], &[]),
        };
        first.iter().chain(second)
    }

    /// The words of the statement itself, without those of its bodies.
    fn own_words(&self) -> Vec<&str> {
        match self {
            Stmt::Line(text) => words(text).collect(),
            Stmt::Assign(name, value) => words(name).chain(words(&value.text)).collect(),
            Stmt::If(test, ..) => words(&test.text).collect(),
            Stmt::For(head, ..) => head.iter().flat_map(|part| words(part)).collect(),
            Stmt::Closed(_, names) => names.iter().map(String::as_str).collect(),
            _ => Vec::new(),
        }
    }

    fn mentions(&self, name: &str) -> bool {
        self.own_words().contains(&name) || self.inner().any(|inner| inner.mentions(name))
    }

    fn continues(&self) -> bool {
        matches!(self, Stmt::Continue)
            || !matches!(self, Stmt::For(..)) && self.inner().any(Stmt::continues)
    }
}

/// Drops the labels that no `goto` names, and moves tests and steps into the heads of loops.
pub fn tidy(code: &mut Vec<Stmt>, targets: &HashSet<usize>) {
    code.retain(|stmt| !matches!(stmt, Stmt::Label(label) if !targets.contains(label)));
    for mut stmt in std::mem::take(code) {
        stmt.bodies().into_iter().for_each(|body| tidy(body, targets));
        if let Stmt::For([start, test, step], _, body) = &mut stmt
            && step.is_empty()
        {
            match &mut body[..] {
                [Stmt::If(goes_on, rest, end)] if matches!(end[..], [Stmt::Break]) => {
                    (*test, *body) = (goes_on.to_string(), std::mem::take(rest));
                }
                [Stmt::If(stops, end, rest)] if matches!(end[..], [Stmt::Break]) => {
                    (*test, *body) = (stops.negated().to_string(), std::mem::take(rest));
                }
                _ => {}
            }
            let is_counter = |stmt: &Stmt| matches!(stmt, Stmt::Assign(name, _) if words(test).contains(&name.as_str()));
            if !body.iter().any(Stmt::continues)
                && let Some(Stmt::Assign(name, next)) = body.pop_if(|last| is_counter(last))
            {
                *step = if next.text == format!("{name} + 1") {
                    format!("{name}++")
                } else {
                    format!("{name} = {next}")
                };
                let sets_it =
                    |stmt: &mut Stmt| matches!(stmt, Stmt::Assign(set, _) if *set == name);
                if let Some(Stmt::Assign(name, first)) = code.pop_if(sets_it) {
                    *start = format!("{name} = {first}");
                }
            }
        }
        code.push(stmt);
    }
}

/// Declares a variable just before its first use, in the innermost block that holds all its uses.
pub fn declare(code: &mut Vec<Stmt>, name: &str, ty: &Ty, attribute: &str) {
    let users = code.iter().positions(|stmt| stmt.mentions(name)).collect_vec();
    let Some(&first) = users.first() else { return };
    let is_alone = users.len() == 1;
    let declared = format!("{attribute}{}", ty.declare(name));
    let is_in_head = code[first].own_words().contains(&name);
    let mut bodies = code[first].bodies();
    bodies.retain(|body| body.iter().any(|stmt| stmt.mentions(name)));
    if let ([body], true) = (&mut bodies[..], is_alone && !is_in_head) {
        return declare(body, name, ty, attribute);
    }
    match &mut code[first] {
        Stmt::Assign(target, _) if target == name => *target = declared,
        Stmt::For([start, ..], ..) if is_alone && start.starts_with(&format!("{name} = ")) => {
            *start = start.replacen(name, &declared, 1);
        }
        _ => code.insert(first, Stmt::Line(format!("{declared};"))),
    }
}

/// The names that some text reads, and does not only assign.
pub fn names_read(text: &str) -> HashSet<&str> {
    let is_read = |word: &&str| {
        let end = word.as_ptr() as usize - text.as_ptr() as usize + word.len();
        !text[end..].starts_with(" = ")
    };
    words(text).filter(is_read).collect()
}

pub fn render(code: &[Stmt], depth: usize) -> String {
    let indent = "  ".repeat(depth);
    let inside = |body: &[Stmt]| render(body, depth + 1) + &indent;
    let one = |stmt: &Stmt| match stmt {
        Stmt::Line(text) if text.starts_with('#') => format!("{text}\n"),
        Stmt::Line(text) => format!("{indent}{text}\n"),
        Stmt::Assign(name, value) => {
            let value = value.text.replace('\n', &format!("\n{indent}    "));
            format!("{indent}{name} = {value};\n")
        }
        Stmt::If(test, yes, no) => {
            let test = test.within(Level::Choice).replace('\n', &format!("\n{indent}    "));
            let otherwise =
                if no.is_empty() { String::new() } else { format!(" else {{\n{}}}", inside(no)) };
            format!("{indent}if ({test}) {{\n{}}}{otherwise}\n", inside(yes))
        }
        Stmt::For([start, test, step], comment, body) => {
            let head = match (start.is_empty() && step.is_empty(), test.is_empty()) {
                (true, true) => "for (;;)".into(),
                (true, false) => format!("while ({test})"),
                (false, _) => format!("for ({start}; {test}; {step})"),
            };
            format!("{indent}{head} {{{comment}\n{}}}\n", inside(body))
        }
        Stmt::Braces(body) => format!("{indent}{{\n{}}}\n", inside(body)),
        Stmt::Closed(body, _) => render(body, depth),
        Stmt::Break => format!("{indent}break;\n"),
        Stmt::Continue => format!("{indent}continue;\n"),
        Stmt::Goto(label) => format!("{indent}goto block{label};\n"),
        Stmt::Label(label) => format!("{indent}block{label}:;\n"),
    };
    code.iter().map(one).collect()
}
