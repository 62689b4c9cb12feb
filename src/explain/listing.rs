//! The new loops as C, with `min`, `max` and `floord` in their bounds.

use itertools::Itertools;

use crate::lower::{Buffer, Code, For, LANE, Place, Program, Run, Store};
use crate::model::unique;
use crate::model::{Atom, Cond, Notation, Poly, Source, vars_from};

struct Listing<'a> {
    program: &'a Program,
    /// The variables of the open loops.
    scope: Vec<(usize, String)>,
    depth: usize,
    text: String,
}

pub fn of(program: &Program) -> String {
    let mut listing = Listing { program, scope: Vec::new(), depth: 0, text: String::new() };
    listing.buffers();
    listing.block(&program.code);
    listing.text
}

impl Listing<'_> {
    fn line(&mut self, text: &str) {
        self.text += &format!("{}{text}\n", "  ".repeat(self.depth));
    }

    fn named<T>(&self, print: impl FnOnce(&Notation) -> T) -> T {
        let name = |atom: &Atom| match atom {
            Atom::Var(var) => self
                .scope
                .iter()
                .rfind(|binding| binding.0 == *var)
                .map(|binding| binding.1.clone()),
            Atom::Param(param) => Some(self.program.region.params[*param].name.clone()),
            _ => None,
        };
        print(&Notation { name: &|atom| name(atom).unwrap_or_default(), isl: false })
    }

    /// Brings a variable into scope, under a name that hides no other.
    fn open(&mut self, var: usize, wanted: String) -> String {
        let region = &self.program.region;
        let name = unique(wanted, |name| {
            self.scope.iter().any(|binding| binding.1 == name)
                || region.params.values().any(|param| param.name == name)
                || region.arrays.values().any(|array| array.name == name)
        });
        self.scope.push((var, name.clone()));
        name
    }

    fn buffers(&mut self) {
        let shape = |buffer: &Buffer| (buffer.unit, buffer.on_heap, buffer.lengths.clone());
        for alike in
            self.program.buffers.values().collect_vec().chunk_by(|a, b| shape(a) == shape(b))
        {
            let (first, last) = (alike[0], alike[alike.len() - 1]);
            let lengths = self.named(|names| {
                first.lengths.iter().map(|length| format!("[{}]", names.aff(length))).join("")
            });
            let names = match alike {
                [_, _, _, ..] => format!("{}{lengths}, ..., {}{lengths}", first.name, last.name),
                _ => alike.iter().map(|buffer| format!("{}{lengths}", buffer.name)).join(", "),
            };
            let home = if first.on_heap { "on the heap" } else { "local" };
            self.line(&format!("// {names}: {}-byte cells, {home}", first.unit));
        }
    }

    fn block(&mut self, code: &[Code]) {
        for part in code {
            match part {
                Code::For(for_loop) => self.repeat(for_loop),
                Code::If { cond, yes, no } => {
                    self.line(&format!("if ({}) {{", self.named(|notation| notation.cond(cond))));
                    self.nested(yes);
                    if !no.is_empty() {
                        self.line("} else {");
                        self.nested(no);
                    }
                    self.line("}");
                }
                Code::Run(run) => self.run(run),
                Code::Block { statement, target, source, count, .. } => {
                    let statement = &self.program.region.statements[*statement];
                    let bytes = self.named(|notation| {
                        notation.aff(&(count.clone() * self.program.unit(target.store)))
                    });
                    let (call, from) = match source {
                        Some(source) => ("memcpy", format!("&{}", self.place(source))),
                        None => ("memset", statement.fill.unwrap_or(0).to_string()),
                    };
                    self.line(&format!(
                        "{call}(&{}, {from}, {bytes}); // {}",
                        self.place(target),
                        statement.name
                    ));
                }
            }
        }
    }

    fn nested(&mut self, code: &[Code]) {
        self.depth += 1;
        self.block(code);
        self.depth -= 1;
    }

    fn repeat(&mut self, for_loop: &For) {
        let [mut first, last] =
            self.named(|names| [&for_loop.first, &for_loop.last].map(|bound| names.aff(bound)));
        let name = self.open(for_loop.var, for_loop.counter(&self.program.region));
        let mut step =
            if for_loop.step == 1 { "++".into() } else { format!(" += {}", for_loop.step) };
        if let Some(id) = for_loop.multiples_of {
            let size = &self.program.region.params[id].name;
            step = format!(" += {size}");
            first = match for_loop.first.as_constant() {
                Some(..=0) => "0".into(),
                _ => format!("(max({first}, 0) + {size} - 1) / {size} * {size}"),
            };
        }
        let marks = [
            (true, &*for_loop.name.to_string()),
            (for_loop.parallel, "on threads"),
            (for_loop.independent, "independent"),
        ];
        let marks = marks
            .into_iter()
            .filter(|mark| mark.0 && !mark.1.is_empty())
            .map(|mark| mark.1)
            .join(", ");
        let comment = if marks.is_empty() { marks } else { format!(" // {marks}") };
        self.line(&format!(
            "for (long {name} = {first}; {name} <= {last}; {name}{step}) {{{comment}"
        ));
        self.nested(&for_loop.body);
        self.line("}");
        self.scope.pop();
    }

    fn place(&self, place: &Place) -> String {
        let name = match place.store {
            Store::Array(id) => &self.program.region.arrays[id].name,
            Store::Buffer(id) => &self.program.buffers[id].name,
        };
        self.named(|names| {
            place
                .subscripts
                .iter()
                .fold(name.clone(), |text, subscript| format!("{text}[{}]", names.aff(subscript)))
        })
    }

    fn run(&mut self, run: &Run) {
        let (statement, lane) = (self.program.statement(run), self.open(LANE, "v".into()));
        let text = self.named(|names| {
            let access = |at: usize| match statement.accesses[at].address {
                Some(_) => self.program.region.access_text(statement, &statement.accesses[at]),
                None => self.place(&run.places[at]),
            };
            let poly = |poly: &Poly| names.poly(&poly.substitute(&vars_from(&run.counters)));
            let cond = |cond: &Cond| names.cond(&cond.at(&run.counters));
            let lanes =
                run.lanes.map(|count| format!("for (int {lane} = 0; {lane} < {count}; {lane}++) "));
            let mask = (run.mask != Cond::TRUE).then(|| format!("if ({}) ", names.cond(&run.mask)));
            let action =
                Source { statement, poly: &poly, access: &access, cond: &cond }.statement();
            [lanes, mask, Some(action)].into_iter().flatten().join("")
        });
        self.line(&format!(
            "{text} // {}{}",
            statement.name,
            if run.lanes.is_some() { ", vector" } else { "" }
        ));
        self.scope.pop();
    }
}
