//! C's expressions as text, each with the type that C gives it.

use std::fmt;
use std::rc::Rc;

use crate::llvm::Value;
use crate::model::Int;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Signed,
    Unsigned,
    /// That of `char`, which a compiler's flag may change.
    Plain,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ty {
    /// 0 or 1.
    Bool,
    Int(u32, Sign),
    Float(&'static str),
    /// `void *`.
    Pointer,
    /// A pointer of another type, and what it points to if that is known.
    PointerTo(Option<Rc<Shape>>),
    /// A vector or a structure, by its typedef.
    Named(String),
    Void,
}

/// An element, or an array of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shape {
    pub element: Ty,
    /// The bytes in an element.
    pub bytes: u64,
    pub lengths: Vec<Length>,
    pub is_const: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    Fixed(u64),
    /// The value of this argument.
    Variable(Value),
}

/// How loosely an expression binds. The levels are those at which compilers ask for parentheses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Atom,
    Prefix,
    Product,
    Sum,
    Comparison,
    Bits,
    And,
    Or,
    Choice,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub text: String,
    pub ty: Ty,
    pub level: Level,
    pub form: Form,
}

/// What an expression is, where that lets another be written more plainly.
#[derive(Clone, Debug)]
pub enum Form {
    Other,
    Constant(Int),
    /// An integer's conversion to another size or sign.
    Cast(Rc<Expr>),
    /// A test, and its opposite.
    Opposite(Rc<Expr>),
    /// `&base[index]`; or with a number of bytes, `(char *)base + index * bytes`.
    Element(Rc<Expr>, Rc<Expr>, Option<u64>),
}

impl Ty {
    pub const INT: Ty = Ty::Int(32, Sign::Signed);
    pub const LONG: Ty = Ty::Int(64, Sign::Signed);

    pub fn bits(&self) -> Option<u32> {
        if let Ty::Int(bits, _) = self { Some(*bits) } else { None }
    }

    pub fn is_pointer(&self) -> bool {
        matches!(self, Ty::Pointer | Ty::PointerTo(_))
    }

    pub fn shape(&self) -> Option<&Shape> {
        if let Ty::PointerTo(shape) = self { shape.as_deref() } else { None }
    }

    pub fn pointer_to(shape: Shape) -> Ty {
        Ty::PointerTo(Some(shape.into()))
    }

    /// Whether both are the same type in the IR.
    pub fn is_like(&self, other: &Ty) -> bool {
        self == other
            || self.bits().is_some() && self.bits() == other.bits()
            || self.is_pointer() && other.is_pointer()
    }

    /// The declaration of `name`. Lengths that are not constant are left out, with all the others.
    pub fn declare(&self, name: &str) -> String {
        let Some(shape) = self.shape() else {
            return format!("{self}{}{name}", if self.is_pointer() { "" } else { " " });
        };
        match shape.brackets().filter(|brackets| !brackets.is_empty()) {
            Some(brackets) => shape.element.declare(&format!("(*{name}){brackets}")),
            None => shape.element.declare(&format!("*{name}")),
        }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = match self {
            Ty::Bool => "_Bool",
            Ty::Int(8, Sign::Signed) => "signed char",
            Ty::Int(32, Sign::Unsigned) => "unsigned",
            Ty::Int(bits, sign) => {
                f.write_str(if *sign == Sign::Unsigned { "unsigned " } else { "" })?;
                match bits {
                    8 => "char",
                    16 => "short",
                    32 => "int",
                    64 => "long",
                    _ => "__int128",
                }
            }
            Ty::Float(name) => name,
            Ty::Pointer | Ty::PointerTo(_) => "void *",
            Ty::Named(name) => name,
            Ty::Void => "void",
        };
        f.write_str(name)
    }
}

impl Shape {
    pub fn of(element: Ty, bytes: u64) -> Shape {
        Shape { element, bytes, lengths: Vec::new(), is_const: false }
    }

    /// Such as `[8][4]`, if all lengths are constant.
    pub fn brackets(&self) -> Option<String> {
        let bracket = |length: &Length| match length {
            Length::Fixed(count) => Some(format!("[{count}]")),
            Length::Variable(_) => None,
        };
        self.lengths.iter().map(bracket).collect()
    }

    /// One row of it.
    pub fn row(&self) -> Option<Shape> {
        Some(Shape { lengths: self.lengths.get(1..)?.to_vec(), ..self.clone() })
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl From<bool> for Expr {
    fn from(holds: bool) -> Expr {
        Expr { form: Form::Constant(holds.into()), ..Expr::atom(u8::from(holds), Ty::Bool) }
    }
}

impl Expr {
    pub fn new(text: String, ty: Ty, level: Level) -> Expr {
        Expr { text, ty, level, form: Form::Other }
    }

    pub fn atom(text: impl ToString, ty: Ty) -> Expr {
        Expr::new(text.to_string(), ty, Level::Atom)
    }

    pub fn call(name: &str, arguments: &[Expr], ty: Ty) -> Expr {
        Expr::atom(format!("{name}({})", itertools::join(arguments, ", ")), ty)
    }

    /// The integer of this type that has the low bits of `value`.
    pub fn int(value: Int, bits: u32, sign: Sign) -> Expr {
        let unused = 128 - bits;
        let value = match sign {
            Sign::Unsigned => ((value as u128) << unused >> unused) as Int,
            Sign::Signed | Sign::Plain => value << unused >> unused,
        };
        let ty = Ty::Int(bits, sign);
        let suffix = match (bits, sign == Sign::Unsigned) {
            (32, true) => "u",
            (64, true) => "UL",
            (64, false) => "L",
            _ => "",
        };
        let text = match bits {
            128 if i64::try_from(value).is_ok_and(|small| small > i64::MIN) => {
                format!("({ty}){value}")
            }
            128 if u64::try_from(value).is_ok() => format!("({ty}){value}UL"),
            128 => format!(
                "({ty})((unsigned __int128){}UL << 64 | {}UL)",
                (value >> 64) as u64,
                value as u64
            ),
            32.. if value == -1 << (bits - 1) => format!("({}{suffix} - 1)", value + 1),
            _ => format!("{value}{suffix}"),
        };
        let level = if value < 0 || bits == 128 { Level::Prefix } else { Level::Atom };
        Expr { text, ty, level, form: Form::Constant(value) }
    }

    pub fn constant(&self) -> Option<Int> {
        if let Form::Constant(value) = self.form { Some(value) } else { None }
    }

    /// The text, in parentheses unless it binds at least as tightly as `level`.
    pub fn within(&self, level: Level) -> String {
        if self.level <= level { self.text.clone() } else { format!("({self})") }
    }

    pub fn prefixed(&self, sign: &str, ty: Ty) -> Expr {
        let is_double_minus = sign == "-" && self.text.starts_with('-');
        let operand = self.within(if is_double_minus { Level::Atom } else { Level::Prefix });
        Expr::new(format!("{sign}{operand}"), ty, Level::Prefix)
    }

    pub fn infix(&self, sign: &str, other: &Expr, ty: Ty) -> Expr {
        use Level::*;
        let (level, left, right) = match sign {
            "*" | "/" | "%" => (Product, Product, Prefix),
            "+" | "-" => (Sum, Sum, Product),
            "<<" | ">>" | "&" | "|" | "^" => (Bits, Prefix, Prefix),
            _ => (Comparison, Sum, Sum),
        };
        Expr::new(format!("{} {sign} {}", self.within(left), other.within(right)), ty, level)
    }

    /// A comparison of integers or pointers.
    pub fn compared(&self, sign: &str, other: &Expr) -> Expr {
        const PAIRS: [[&str; 2]; 3] = [["==", "!="], ["<", ">="], [">", "<="]];
        let pair = PAIRS.iter().find(|pair| pair.contains(&sign));
        let opposite =
            pair.map(|pair| self.infix(pair[usize::from(pair[0] == sign)], other, Ty::Bool));
        Expr {
            form: opposite.map_or(Form::Other, |test| Form::Opposite(test.into())),
            ..self.infix(sign, other, Ty::Bool)
        }
    }

    pub fn negated(&self) -> Expr {
        let opposite = match &self.form {
            Form::Constant(value) => return (*value == 0).into(),
            Form::Opposite(test) => (**test).clone(),
            _ => self.prefixed("!", Ty::Bool),
        };
        Expr { form: Form::Opposite(Expr { form: Form::Other, ..self.clone() }.into()), ..opposite }
    }

    pub fn all(tests: impl IntoIterator<Item = Expr>) -> Expr {
        Self::joined(tests, Level::And)
    }

    pub fn any(tests: impl IntoIterator<Item = Expr>) -> Expr {
        Self::joined(tests, Level::Or)
    }

    fn joined(tests: impl IntoIterator<Item = Expr>, level: Level) -> Expr {
        let is_all = level == Level::And;
        let mut tests: Vec<_> =
            tests.into_iter().filter(|test| test.constant() != Some(is_all.into())).collect();
        if tests.iter().any(|test| test.constant().is_some()) {
            return (!is_all).into();
        } else if tests.len() < 2 {
            return tests.pop().unwrap_or(is_all.into());
        }
        let part =
            |test: &Expr| test.within(if test.level == level { level } else { Level::Comparison });
        let text = itertools::join(tests.iter().map(part), if is_all { " && " } else { " || " });
        Expr::new(text, Ty::Bool, level)
    }

    pub fn choice(&self, yes: &Expr, no: &Expr, ty: Ty) -> Expr {
        let [test, yes, no] = [self, yes, no].map(|part| part.within(Level::Comparison));
        Expr::new(format!("{test} ? {yes} : {no}"), ty, Level::Choice)
    }

    /// The value as C converts it to `ty`.
    pub fn to(&self, ty: &Ty) -> Expr {
        match (&self.form, ty) {
            _ if self.ty == *ty => self.clone(),
            (Form::Constant(value), Ty::Int(bits, sign)) => Expr::int(*value, *bits, *sign),
            // The earlier cast dropped no bit that this one keeps.
            (Form::Cast(origin), Ty::Int(bits, _)) if self.ty.bits() >= Some(*bits) => {
                origin.to(ty)
            }
            (_, Ty::Int(..)) if self.ty.bits().is_some() => {
                let is_promotion = *ty == Ty::INT && self.ty.bits() < Some(32);
                let cast = if is_promotion {
                    self.clone()
                } else {
                    self.prefixed(&format!("({ty})"), ty.clone())
                };
                Expr { form: Form::Cast(self.clone().into()), ty: ty.clone(), ..cast }
            }
            _ => self.prefixed(&format!("({ty})"), ty.clone()),
        }
    }

    /// The same bits, read with this sign.
    pub fn read_as(&self, sign: Sign) -> Expr {
        match self.ty {
            Ty::Int(bits, _) => self.to(&Ty::Int(bits, sign)),
            Ty::Bool if sign == Sign::Signed => self.prefixed("-", Ty::INT),
            Ty::Bool => self.to(&Ty::INT),
            _ => self.clone(),
        }
    }

    /// The value for an assignment or argument of type `ty`, without the casts that C makes anyway.
    pub fn passed_as(&self, ty: &Ty) -> Expr {
        match (&self.form, ty) {
            (Form::Constant(_), Ty::Int(..)) => self.to(ty).bare(),
            (_, Ty::Pointer | Ty::PointerTo(_)) => self.to(&Ty::Pointer),
            _ => self.clone(),
        }
    }

    /// An integer for a place where only its value counts, and not its type.
    pub fn bare(&self) -> Expr {
        match &self.form {
            Form::Constant(value) if i32::try_from(*value).is_ok() => {
                Expr::int(*value, 32, Sign::Signed)
            }
            Form::Cast(origin) if matches!(self.ty, Ty::Int(bits, Sign::Signed) if origin.ty.bits() < Some(bits)) => {
                origin.bare()
            }
            _ => self.clone(),
        }
    }

    /// `self[index]`, for a pointer whose shape is known. A row decays to a pointer.
    pub fn at(&self, index: &Expr) -> Option<Expr> {
        let shape = self.ty.shape()?;
        let ty = shape.row().map_or(shape.element.clone(), Ty::pointer_to);
        Some(Expr::atom(format!("{}[{}]", self.within(Level::Atom), index.bare()), ty))
    }

    /// The pointer as `char *`, moved by a number of bytes.
    pub fn plus_bytes(&self, bytes: &Expr) -> Expr {
        let start = self.prefixed("(char *)", Ty::PointerTo(None));
        if bytes.constant() == Some(0) {
            start
        } else {
            start.infix("+", &bytes.bare(), Ty::PointerTo(None))
        }
    }
}
