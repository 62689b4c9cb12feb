//! Kernels as C. Counters lie in `0..=45` and subscripts in `0..SIDE`; `kernel.h` has the macros.

use itertools::Itertools;

use super::idioms::choose;
use super::kernel::*;

const ATTRIBUTES: [&str; 7] = [
    "",
    "minsize",
    "cold",
    "no_builtin",
    "section(\"own\")",
    "min_vector_width(512)",
    "flatten, hot",
];

/// None of them lets LLVM reorder a sum.
const PRAGMAS: [&str; 6] = [
    "",
    "unroll(disable)",
    "unroll_count(2)",
    "vectorize(disable)",
    "distribute(disable)",
    "distribute(enable)",
];

/// A translation unit whose functions are `k0`, `k1`, …, with the table that `harness.c` runs.
pub fn unit(kernels: &[Kernel]) -> String {
    let (functions, rows): (String, String) =
        kernels.iter().enumerate().map(|(number, kernel)| function(number, kernel)).unzip();
    let header = include_str!("kernel.h");
    format!("{header}\n{functions}const struct entry entries[] = {{\n{rows}}};\n")
}

/// The kernel's steps in the schedule language. Many will be illegal, or not apply.
pub fn steps(kernel: &Kernel) -> Vec<String> {
    let picks = match &kernel.steps {
        Steps::Any(picks) => picks,
        Steps::Aimed(steps, picks) => return vec![choose(steps, picks)],
    };
    let text = function(0, kernel).0;
    let loops: usize = ["for (", "do {", "FOR(", "DOWN("]
        .map(|keyword| text.matches(keyword).count())
        .iter()
        .sum();
    let step = |&[which, at, size]: &[Pick; 3]| {
        let pair = at % loops.saturating_sub(1).max(1);
        let (outer, inner) = (format!("L{}", pair + 1), format!("L{}", pair + 2));
        let any = format!("L{}", at % loops.max(1) + 1);
        let (small, lanes) = (size % 3 + 1, one_of(&[4, 2, 3, 4, 8], size));
        let steps = [
            format!("interchange {inner} {outer}"),
            format!("interchange {inner} {outer}; vectorize {outer}={lanes}"),
            format!("vectorize {any}={lanes}"),
            format!("distribute {outer}; vectorize {inner}={lanes}"),
            format!("unroll-jam {any}={}", small + 1),
            format!("reverse {any}"),
            format!("skew {inner} {outer}={small}"),
            format!("tile {outer}={lanes} {inner}={}", small + 2),
            format!("distribute {any}"),
            format!("fuse {any} L{}", at % loops.max(1) + 1 + small),
            format!("shift {any}={small}"),
            format!("peel {any}={small}"),
            format!("tile {any}={lanes}; pack {any} S{small}.{}", size % 2 + 1),
            format!("interior {any}"),
            format!("collapse {outer} {inner}; vectorize {outer}={lanes}"),
            format!("parallel {any}"),
            format!("distribute {outer}; fuse {outer} {outer}_2; parallel {outer}"),
            format!("stage S{small}={lanes}"),
            format!("vectorize {any}={lanes} except S{small} S{}", small + 1),
            format!("detach S{small}; vectorize {any}={lanes} except S{small}"),
            format!("limit {any}={}", 4 * lanes),
        ];
        one_of(&steps, which)
    };
    picks.iter().map(step).collect()
}

/// The definition, and its row of the table.
fn function(number: usize, kernel: &Kernel) -> (String, String) {
    let Kernel { element, layout, has_globals, .. } = *kernel;
    let is_float = ["double", "float"].contains(&element);
    let mut writer = Writer { is_float, has_globals, loops: Vec::new(), wraps: false, labels: 0 };
    let body = writer.block(&kernel.body);
    let (parameters, sizes) = match kernel.sizes {
        Sizes::Int => ("int n, int m, long, long", Vec::new()),
        Sizes::Long => ("int, int, long n, long m", Vec::new()),
        Sizes::Constant(n, m) => ("int, int, long, long", vec![format!("n {n}"), format!("m {m}")]),
        Sizes::Loaded => ("int, int, long, long", vec!["n box->n_".into(), "m box->m_".into()]),
    };
    let field = format!("of_{}", element.replace(' ', "_"));
    let at = match layout {
        Layout::Globals => format!("global_##x.{field}[i][j]"),
        Layout::Restrict | Layout::Pointers => "x[(i) * ld + (j)]".into(),
        Layout::Dense => "x[(i) * m + (j)]".into(),
        Layout::VariableRows => "((T (*)[SIDE + ld % 2])x)[i][j]".into(),
        Layout::ArrayOfStructs => "((struct { T a, b, c; } *)a)[(i) * ld + (j)].x".into(),
        Layout::Loaded => "((T *)box->x)[(i) * box->ld + (j)]".into(),
        Layout::RowPointers => "((T *)box->rows_##x[i])[j]".into(),
        Layout::Planes => "((T *)box->planes_##x[i][0])[j]".into(),
    };
    let restrict = if layout == Layout::Restrict { "restrict " } else { "" };
    let keep = if kernel.keeps_scalars { "  results[0] = s0, results[1] = s1;\n" } else { "" };
    let kind = if is_float { "FLOAT" } else { "INT" };
    let mut macros = vec![
        format!("T {element}"),
        format!("KIND(name) {kind}_##name"),
        format!("AT(x, i, j) {at}"),
        format!("COUNTER {}", if has_globals { "" } else { "int" }),
    ];
    macros.extend(sizes);
    macros.extend((0..3).filter(|_| has_globals).map(|at| format!("s{at} global_s.{field}[{at}]")));
    let name = |text: &String| text.split([' ', '(']).next().unwrap().to_owned();
    let definition = format!(
        "{defined}__attribute__(({attribute})) void k{number}({parameters}, int ld, \
         void *{restrict}a_, void *{restrict}b_, void *{restrict}c_, struct box *box, \
         void *results_) {{\n  T *a = a_, *b = b_, *c = c_, *results = results_;\n  \
         {declared}s0 = results[0], s1 = results[1], s2 = results[2];\n{body}{keep}}}\n{undefined}\n",
        defined = macros.iter().map(|text| format!("#define {text}\n")).join(""),
        undefined = macros.iter().map(|text| format!("#undef {}\n", name(text))).join(""),
        attribute = one_of(&ATTRIBUTES, kernel.attribute),
        declared = if has_globals { "" } else { "T " },
    );
    let flags = [
        is_float,
        layout == Layout::Globals,
        layout != Layout::Restrict,
        // In the last two cases, a negative size would lead to cells before the array.
        writer.wraps || layout == Layout::Dense || body.contains("[n * 100"),
        matches!(kernel.body[..], [Statement::Idiom(..)]),
    ];
    let constants = if let Sizes::Constant(n, m) = kernel.sizes { [n, m] } else { [0, 0] };
    let fields = flags.map(u8::from).iter().chain(&constants).join(", ");
    (definition, format!("  {{k{number}, sizeof({element}), {fields}}},\n"))
}

struct Writer {
    is_float: bool,
    has_globals: bool,
    /// The forms of the loops around the statement being written.
    loops: Vec<Form>,
    /// Whether a negative size would wrap an unsigned counter.
    wraps: bool,
    /// The number of the last `goto`.
    labels: usize,
}

fn one_of<T: Clone>(choices: &[T], pick: Pick) -> T {
    choices[pick % choices.len()].clone()
}

impl Writer {
    fn block(&mut self, statements: &[Statement]) -> String {
        let (mut parts, mut labels) = (Vec::new(), vec![String::new(); statements.len()]);
        for (at, statement) in statements.iter().enumerate() {
            parts.push(self.statement(statement));
            if let Statement::Skip(_, count) = statement {
                labels[(at + 1 + count % 3).min(statements.len() - 1)] +=
                    &format!("\npast{}:;", self.labels);
            }
        }
        let text = parts.into_iter().zip(labels).map(|(part, labels)| part + &labels).join("\n");
        text.lines().map(|line| format!("  {line}\n")).join("")
    }

    fn statement(&mut self, statement: &Statement) -> String {
        match statement {
            Statement::Assign(place, how, value) => {
                let (place, value) = (self.place(place), self.expression(value));
                match how % 4 {
                    0 => format!("{place} = {value};"),
                    1 => format!("{place} = MIX({place}, {value});"),
                    2 => format!("{place} += {value};"),
                    _ => format!("{place} -= {value};"),
                }
            }
            Statement::Loop(header, body) => {
                let (text, pragma) = (self.counted(header, body), one_of(&PRAGMAS, header.pragma));
                let start = ["for (", "do {"].into_iter().filter_map(|word| text.find(word)).min();
                let (before, rest) = text.split_at(start.unwrap());
                match pragma {
                    "" => text,
                    _ => format!("{before}_Pragma(\"clang loop {pragma}\") {rest}"),
                }
            }
            Statement::If(test, yes, no) => {
                let (test, yes, no) = (self.condition(test), self.block(yes), self.block(no));
                format!("if ({test}) {{\n{yes}}} else {{\n{no}}}")
            }
            Statement::Leave(test, how) => {
                let ways = ["return", "continue", "continue", "break"];
                let way = if self.loops.is_empty() { "return" } else { one_of(&ways, *how) };
                format!("if ({}) {way};", self.condition(test))
            }
            Statement::Skip(test, _) => {
                self.labels += 1;
                format!("if ({}) goto past{};", self.condition(test), self.labels)
            }
            Statement::Fail(test, body) => {
                format!("if ({}) {{\n{}  stop();\n}}", self.condition(test), self.block(body))
            }
            Statement::Switch(how, cases) => {
                let i = self.counter(0);
                let on = [format!("indices[{i}] % 5"), format!("{i} % 4"), i, "n".into()];
                let labels = ["default:", "case 1: case 9:", "case 0:", "case 2:"];
                let case = |(at, body)| {
                    let end = one_of(&["break;", "break;", ""], how / 4 + at);
                    format!("{} {} {end}\n", labels[at], self.statement(body))
                };
                let cases = cases.iter().enumerate().map(case).join("");
                format!("switch ({}) {{\n{cases}}}", one_of(&on, *how))
            }
            Statement::Block(to, from, length) => {
                let own = self.counter(0);
                let length = one_of(&["3", "8", "(m > 0 ? m : 0)", &own], *length);
                let (to, bytes) = (self.element(to), format!("{length} * sizeof(T)"));
                match from {
                    Some(from) => format!("memmove(&{to}, &{}, {bytes});", self.element(from)),
                    None => format!("memset(&{to}, 0, {bytes});"),
                }
            }
            Statement::Idiom(text, picks) => choose(text, picks),
        }
    }

    fn counted(&mut self, header: &Loop, body: &[Statement]) -> String {
        let Loop { form, counter: ty, step, .. } = *header;
        let (depth, outer, far) = (self.loops.len(), self.counter(0), self.counter(1));
        let is_unsigned = ty.starts_with("unsigned") || ty == "size_t";
        self.wraps |= is_unsigned;
        let size = one_of(&["n", "m"], depth);
        let next = format!("{outer} + 1");
        let first = one_of(&["0", "1", "1", "2", &outer, &next, &far], header.first);
        let less = if is_unsigned { size.into() } else { format!("{size} - 1") };
        let band = format!("((int){outer} + 4 < n ? (int){outer} + 4 : n)");
        let ends = [size, "n", "m", &less, &outer, &next, "4", "13", &band];
        // In the counter's own type, so that a narrow one is compared as C programs do.
        let end = format!("({ty})({})", one_of(&ends, header.end));
        let i = format!("i{depth}");
        self.loops.push(form);
        let body = self.block(body);
        self.loops.pop();
        let declared = if self.has_globals && ty == "int" { "" } else { ty };
        let start = format!("{declared} {i} = {first}");
        match form {
            Form::Inclusive if !is_unsigned => {
                format!("for ({start}; {i} <= {end} - 1; {i} += {step}) {{\n{body}}}")
            }
            Form::Up | Form::Inclusive => {
                format!("for ({start}; {i} < {end}; {i} += {step}) {{\n{body}}}")
            }
            Form::Down if is_unsigned => {
                format!("for ({ty} {i} = {end}; {i}-- > ({ty})({first});) {{\n{body}}}")
            }
            Form::Down => format!(
                "for ({declared} {i} = {end} - 1; {i} >= ({ty})({first}); {i} -= {step}) {{\n{body}}}"
            ),
            Form::Unequal => format!(
                "if (({ty})({first}) <= {end}) for ({start}; {i} != {end}; {i}++) {{\n{body}}}"
            ),
            Form::Do => format!("{{ {start}; do {{\n{body}}} while (({i} += {step}) < {end}); }}"),
            Form::Outlives => format!(
                "{{ {start}; for (; {i} < {end}; {i} += {step}) {{\n{body}}} s1 += (T){i}; }}"
            ),
            Form::Searches => format!(
                "{{ {start}; for (; {i} < {end} && {}; {i} += {step}) {{\n{body}}} \
                 B(SIDE - 1, {outer}) = (T){i}; }}",
                one_of(&["A(#, @) < A(@, 0) + 0.1", "A(#, @) > A(0, 0) / 4"], header.end / 9)
                    .replace('#', &i)
                    .replace('@', &outer)
            ),
            Form::Pointer => format!(
                "{{ {ty} {i} = 0; if ({end} > 0) for (T *p{depth} = &B({outer}, 0), \
                 *end = p{depth} + {end}; p{depth} {} end; p{depth}++, {i}++) {{\n{body}}} }}",
                one_of(&["!=", "<"], header.first)
            ),
        }
    }

    /// The counter of an enclosing loop, counted from the innermost.
    fn counter(&self, pick: Pick) -> String {
        match self.loops.len() {
            0 => "1".into(),
            depth => format!("i{}", depth - 1 - pick % depth),
        }
    }

    fn subscript(&self, subscript: &Subscript) -> String {
        let (i, j) = (self.counter(subscript.counter), self.counter(subscript.counter + 1));
        let forms = [
            i.clone(),
            "0".into(),
            "0".into(),
            format!("2 * {i}"),
            format!("{i} + {j}"),
            format!("45 + {i} - {j}"),
            format!("45 - {i}"),
            format!("48 + n - {i}"),
            format!("{i} / 2"),
            format!("{i} % 4"),
            format!("(unsigned char)({i} + 240) / 4"),
            format!("indices[{i}]"),
            format!("(indices[{i}] & 7) + {j}"),
            format!("({i} + 31) % 32"),
            format!("({i} < 2 ? 0 : {i} - 2)"),
            format!("({i} + {j} > 30 ? 30 : {i} + {j})"),
            format!("({i} == 0 ? 9 : {i} - 1)"),
        ];
        format!("{} + {}", one_of(&forms, subscript.form), subscript.offset + 2)
    }

    fn element(&self, element: &Element) -> String {
        let depth = self.loops.iter().rposition(|&form| form == Form::Pointer);
        match depth.filter(|_| element.array == 1 && element.row.offset == 0) {
            Some(depth) => format!("p{depth}[{}]", element.column.offset.abs()),
            None => {
                let [row, column] =
                    [&element.row, &element.column].map(|subscript| self.subscript(subscript));
                format!("{}({row}, {column})", one_of(&["A", "B", "C"], element.array))
            }
        }
    }

    fn place(&self, place: &Place) -> String {
        match place {
            Place::Element(element) => self.element(element),
            Place::Scalar(pick) => format!("s{}", one_of(&[0, 0, 1, 2], *pick)),
        }
    }

    fn expression(&self, expression: &Expression) -> String {
        match expression {
            Expression::Read(place) => self.place(place),
            Expression::Counter(pick) => format!("(T){}", self.counter(*pick)),
            Expression::Constant(pick) => format!("(T){}", one_of(&["0", "1", "n", "ld"], *pick)),
            Expression::Apply(how, a, b) => {
                let (a, b) = (self.expression(a), self.expression(b));
                match how % 10 {
                    0 | 1 => format!("MIX({a}, {b})"),
                    2 => format!("(T)({a} - {b})"),
                    3 => format!("(T)({a} * {b})"),
                    4 => format!("({a} < {b} ? {a} : {b})"),
                    5 => format!("OVER({a}, {b})"),
                    6 if self.is_float => format!("(T)(sqrt({a}) > {b})"),
                    6 => format!("(T)({a} ^ {b})"),
                    7 => format!("MIX(WAVE({a}), {b})"),
                    8 => format!("(T)((T)0.7 * {a} + (T)1.1 * {b})"),
                    _ => format!("(T)(m ? {a} + (T)(ld / m) : {b})"),
                }
            }
        }
    }

    fn condition(&self, condition: &Condition) -> String {
        match condition {
            Condition::Counters(how, a, b) => {
                let (i, j) = (self.counter(*a), self.counter(a + 1));
                let other = one_of(&[&*j, &j, "0", "5", "n - 2", "m / 2"], *b);
                match how % 8 {
                    0 => format!("{i} < {other}"),
                    1 => format!("{i} >= {other}"),
                    2 => format!("{i} == {other}"),
                    3 => format!("{i} != {other}"),
                    4 => format!("({i} + {j}) % 2"),
                    5 => format!("{i} * {j} < 20"),
                    6 => "(ld & 1)".into(),
                    _ => "n > m".into(),
                }
            }
            Condition::Data(a, b) => format!("{} < {}", self.place(a), self.place(b)),
            Condition::Both(a, b) => format!("{} && {}", self.condition(a), self.condition(b)),
            Condition::Either(a, b) => format!("{} || {}", self.condition(a), self.condition(b)),
        }
    }
}
