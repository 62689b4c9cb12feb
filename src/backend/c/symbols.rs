//! Types, constants, globals and callees, and the declarations that they need before the function.

use itertools::Itertools;

use super::expr::{Expr, Length, Level, Shape, Sign, Ty};
use super::{Inexpressible, Writer, Wrote};
use crate::llvm::{Function, SourceType, Type, Value};

/// The functions that the new code may call, each under a line with its name.
const HELPERS: &str = include_str!("helpers.c");

impl Writer<'_> {
    /// Adds a declaration to those before the function, once.
    pub(super) fn needs(&mut self, declaration: String) {
        if !self.prelude.contains(&declaration) {
            self.prelude.push(declaration);
        }
    }

    /// A call of one of the [`HELPERS`].
    pub(super) fn helper(&mut self, name: &str, arguments: &[Expr], ty: Ty) -> Expr {
        let definition =
            HELPERS.split("//: ").find_map(|part| part.strip_prefix(name)?.strip_prefix('\n'));
        definition.into_iter().for_each(|text| self.needs(text.trim_end().into()));
        Expr::call(name, arguments, ty)
    }

    /// The type of a variable for values of this type in the IR.
    pub(super) fn ty(&mut self, ty: Type) -> Wrote<Ty> {
        Ok(match (ty.int_bits(), ty.float_name()) {
            (Some(1), _) => Ty::Bool,
            (Some(bits @ (8 | 16 | 32 | 64 | 128)), _) => Ty::Int(bits, Sign::Signed),
            (_, Some(name)) => Ty::Float(name),
            _ if ty.is_pointer() => Ty::Pointer,
            _ if ty.is_void() => Ty::Void,
            _ => match (ty.vector_parts(), ty.fields()) {
                (Some((lane, count)), _) if count.is_power_of_two() && lane.is_float() => {
                    let bytes = self.bytes(lane)?;
                    let lane = self.ty(lane)?;
                    self.vector_type(&lane, bytes, count)
                }
                (_, Some(fields)) if !fields.is_empty() => {
                    let fields: Vec<_> =
                        fields.into_iter().map(|field| self.ty(field)).try_collect()?;
                    let name = format!("lx_{}_fields", fields.iter().map(word).join("_"));
                    let mut members =
                        fields.iter().zip(0..).map(|(field, at)| field.declare(&format!("f{at};")));
                    self.needs(format!("typedef struct {{ {} }} {name};", members.join(" ")));
                    Ty::Named(name)
                }
                _ => return Err(Inexpressible::new("a value of a type that C lacks")),
            },
        })
    }

    pub(super) fn bytes(&self, ty: Type) -> Wrote<u64> {
        self.module.alloc_size(ty).ok_or(Inexpressible::new("a value without a fixed size"))
    }

    pub(super) fn vector_type(&mut self, lane: &Ty, bytes: u64, count: u32) -> Ty {
        let (name, size) = (format!("lx_{}{count}", word(lane)), bytes * u64::from(count));
        self.needs(format!(
            "typedef {lane} {name} __attribute__((vector_size({size}), aligned(1), may_alias));"
        ));
        Ty::Named(name)
    }

    /// A name for `ty` by which memory of any type and alignment may be accessed.
    pub(super) fn loose_type(&mut self, ty: &Ty) -> String {
        let name = format!("lx_{}", word(ty).trim_start_matches("lx_"));
        let name = if matches!(ty, Ty::Named(_)) { format!("{name}_loose") } else { name };
        let plain = if ty.is_pointer() { &Ty::Pointer } else { ty };
        self.needs(format!(
            "typedef {} __attribute__((aligned(1), may_alias));",
            plain.declare(&name)
        ));
        name
    }

    /// An array of numbers or pointers, or a single one.
    pub(super) fn shape_in_ir(&mut self, ty: Type) -> Option<Shape> {
        let Some((row, length)) = ty.array_parts() else {
            let element = self.ty(Some(ty).filter(|ty| ty.fields().is_none())?).ok()?;
            return Some(Shape::of(element, self.bytes(ty).ok()?));
        };
        let mut shape = self.shape_in_ir(row)?;
        shape.lengths.insert(0, Length::Fixed(length));
        Some(shape)
    }

    pub(super) fn constant(&mut self, value: Value) -> Wrote<Expr> {
        if value.is_global() {
            return self.global(value);
        } else if let Some(function) = value.as_function() {
            let name = self.callee(function, function.ty())?;
            return Ok(Expr::atom(name, Ty::PointerTo(None)));
        } else if value.opcode().is_some() {
            return self.apply(value, &mut |this, at| this.constant(value.operand(at)), false);
        }
        let (ty, is_blank) = (self.ty(value.ty())?, value.is_undefined() || value.is_zero());
        let unknown = || Inexpressible(format!("the constant `{value:?}`"));
        Ok(match &ty {
            Ty::Bool => (!is_blank).into(),
            Ty::Int(bits, sign) if is_blank => Expr::int(0, *bits, *sign),
            Ty::Int(bits, sign) => {
                let wide = || format!("{value:?}").rsplit(' ').next()?.parse().ok();
                Expr::int(
                    value.as_int().map(i128::from).or_else(wide).ok_or_else(unknown)?,
                    *bits,
                    *sign,
                )
            }
            Ty::Float(_) if is_blank => float(0.0, ty),
            Ty::Float(_) => float(value.as_exact_double().ok_or_else(unknown)?, ty),
            Ty::Pointer if is_blank => Expr::new("(void *)0".into(), ty, Level::Prefix),
            Ty::Named(name) if is_blank => Expr::atom(format!("(({name}){{0}})"), ty),
            Ty::Named(name) => Expr::atom(format!("(({name}){})", self.initialiser(value)?), ty),
            _ => return Err(unknown()),
        })
    }

    fn initialiser(&mut self, value: Value) -> Wrote<String> {
        let parts = (0..).map_while(|at| value.element(at)).collect_vec();
        if parts.is_empty() {
            let part = self.constant(value)?;
            return Ok(part.passed_as(&part.ty).text);
        }
        let parts: Vec<_> = parts.into_iter().map(|part| self.initialiser(part)).try_collect()?;
        Ok(format!("{{{}}}", parts.join(", ")))
    }

    /// The address of a global variable.
    fn global(&mut self, global: Value) -> Wrote<Expr> {
        if let Some(known) = self.known.get(&global) {
            return Ok(known.clone());
        }
        let symbol = global.name();
        let is_private = !global.is_exported() && !global.is_imported();
        // A static variable of this function goes with its old body.
        let own = symbol.strip_prefix(&format!("{}.", self.whole.name())).filter(|_| is_private);
        let contents = global
            .initial_value()
            .filter(|_| own.is_some() || is_private && global.is_read_only_global());
        let in_ir = global.global_type().and_then(|ty| self.shape_in_ir(ty));
        let address = if let Some(text) =
            contents.and_then(string).filter(|_| global.is_read_only_global())
        {
            Expr::atom(text, Ty::PointerTo(None))
        } else if self.source.is_some() && is_identifier(&symbol) {
            let declared = global
                .source_type()
                .and_then(|ty| shape_in_source(&ty, &mut std::iter::once(Length::Fixed(0))));
            address_of(&symbol, declared)
        } else {
            let name = if is_identifier(&symbol) && contents.is_none() {
                symbol.clone()
            } else {
                self.fresh(own.unwrap_or("table"))
            };
            let ty = global.global_type().ok_or(Inexpressible::new("a global without a type"))?;
            let shape = in_ir.clone().unwrap_or(self.raw_bytes(ty)?);
            let declarator =
                shape.element.declare(&format!("{name}{}", shape.brackets().unwrap_or_default()));
            let each_thread = if global.is_thread_dependent() { "__thread " } else { "" };
            match contents {
                Some(contents) => {
                    let value = match in_ir {
                        _ if contents.is_zero() || contents.is_undefined() => String::new(),
                        Some(_) => format!(" = {}", self.initialiser(contents)?),
                        None => return Err(Inexpressible(format!("the contents of `{symbol}`"))),
                    };
                    let aligned = global.global_alignment(self.module);
                    self.storage.push(format!(
                        "static {each_thread}_Alignas({aligned}) {declarator}{value};"
                    ));
                }
                None if self.source.is_some() => {
                    return Err(Inexpressible(format!(
                        "`{symbol}`, a static variable of another function"
                    )));
                }
                None => {
                    let label = if name == symbol {
                        String::new()
                    } else {
                        format!(" __asm__({})", quoted(symbol.bytes()))
                    };
                    self.storage.push(format!("extern {each_thread}{declarator}{label};"));
                }
            }
            address_of(&name, Some(shape))
        };
        self.known.insert(global, address.clone());
        Ok(address)
    }

    /// An array of bytes with room for `ty`.
    pub(super) fn raw_bytes(&self, ty: Type) -> Wrote<Shape> {
        Ok(Shape {
            lengths: vec![Length::Fixed(self.bytes(ty)?)],
            ..Shape::of(Ty::Int(8, Sign::Plain), 1)
        })
    }

    /// A name by which `function` can be called with the arguments that it has in the IR.
    pub(super) fn callee(&mut self, function: Function, signature: Type) -> Wrote<String> {
        let (symbol, (_, _, is_variadic)) = (function.name(), signature.signature());
        let is_private = function.is_defined() && !function.value().is_exported();
        let is_plain =
            function.source_signature().is_none_or(|types| !types.iter().any(is_aggregate));
        if let Some(source) = self.source {
            if is_plain
                && is_identifier(&symbol)
                && (is_private || !is_variadic && source.has_word(&symbol))
            {
                return Ok(symbol);
            } else if is_private {
                return Err(Inexpressible(format!(
                    "a call of `{symbol}`, whose arguments the compiler has rearranged"
                )));
            }
        }
        let name = format!("lx_call_{}", identifier(&symbol));
        let declaration = self.prototype(&name, signature)?;
        self.needs(format!("extern {declaration} __asm__({});", quoted(symbol.bytes())));
        Ok(name)
    }

    pub(super) fn prototype(&mut self, name: &str, signature: Type) -> Wrote<String> {
        let (result, parameters, is_variadic) = signature.signature();
        let mut list: Vec<_> =
            parameters.into_iter().map(|ty| self.ty(ty).map(|ty| ty.to_string())).try_collect()?;
        match (list.is_empty(), is_variadic) {
            (true, false) => list.push("void".into()),
            (false, true) => list.push("...".into()),
            _ => {}
        }
        Ok(self.ty(result)?.declare(&format!("{name}({})", list.join(", "))))
    }
}

/// The address of the variable `name`.
pub fn address_of(name: &str, shape: Option<Shape>) -> Expr {
    match shape.as_ref().map(Shape::row) {
        Some(Some(row)) => Expr::atom(name, Ty::pointer_to(row)),
        _ => Expr::new(format!("&{name}"), Ty::PointerTo(shape.map(Into::into)), Level::Prefix),
    }
}

/// Whether a compiler may pass it in pieces.
pub fn is_aggregate(ty: &SourceType) -> bool {
    *ty != SourceType::Void && ty_in_source(ty, &mut std::iter::empty()).is_none()
}

/// A number or a pointer. `variable` gives the lengths that are not constant.
pub fn ty_in_source(ty: &SourceType, variable: &mut dyn Iterator<Item = Length>) -> Option<Ty> {
    Some(match ty {
        SourceType::Const(inner) => ty_in_source(inner, variable)?,
        SourceType::Pointer(target) => {
            Ty::PointerTo(shape_in_source(target, variable).map(Into::into))
        }
        SourceType::Basic(name, bits) => match (name.as_str(), *bits as u32) {
            ("float", 32) => Ty::Float("float"),
            ("double", 64) => Ty::Float("double"),
            ("long double", 128) => Ty::Float("long double"),
            ("_Float16", 16) => Ty::Float("_Float16"),
            ("_Bool", 8) => Ty::Int(8, Sign::Unsigned),
            ("char", 8) => Ty::Int(8, Sign::Plain),
            (name, bits) => {
                const WORDS: [&str; 7] =
                    ["signed", "unsigned", "char", "short", "int", "long", "__int128"];
                name.split(' ').all(|word| WORDS.contains(&word)).then_some(())?;
                Ty::Int(bits, if name.contains("unsigned") { Sign::Unsigned } else { Sign::Signed })
            }
        },
        SourceType::Void | SourceType::Array(..) | SourceType::Other => return None,
    })
}

fn shape_in_source(ty: &SourceType, variable: &mut dyn Iterator<Item = Length>) -> Option<Shape> {
    match ty {
        SourceType::Const(inner) => {
            Some(Shape { is_const: true, ..shape_in_source(inner, variable)? })
        }
        SourceType::Array(element, lengths) => {
            let known =
                lengths.iter().map(|length| length.map(Length::Fixed).or_else(|| variable.next()));
            let outer: Vec<_> = known.collect::<Option<_>>()?;
            let inner = shape_in_source(element, variable)?;
            Some(Shape { lengths: [outer, inner.lengths].concat(), ..inner })
        }
        SourceType::Basic(_, bits) => Some(Shape::of(ty_in_source(ty, variable)?, bits / 8)),
        SourceType::Pointer(_) => Some(Shape::of(ty_in_source(ty, &mut std::iter::empty())?, 8)),
        SourceType::Void | SourceType::Other => None,
    }
}

/// A type's name as a part of an identifier.
fn word(ty: &Ty) -> String {
    if ty.is_pointer() { "pointer".into() } else { ty.to_string().replace(' ', "_") }
}

pub fn identifier(name: &str) -> String {
    let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    if name.starts_with(|letter: char| !letter.is_ascii_digit()) {
        name
    } else {
        format!("v{name}")
    }
}

pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|letter: char| !letter.is_numeric())
        && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
}

fn float(value: f64, ty: Ty) -> Expr {
    let (is_single, size) = (ty == Ty::Float("float"), value.abs());
    let suffix = if is_single { "f" } else { "" };
    let text = match size {
        _ if size.is_nan() => {
            let payload = (size.to_bits() & ((1 << 51) - 1)) >> if is_single { 29 } else { 0 };
            let kind = if size.to_bits() >> 51 & 1 == 0 { "nans" } else { "nan" };
            format!("__builtin_{kind}{suffix}(\"{payload:#x}\")")
        }
        f64::INFINITY => format!("__builtin_inf{suffix}()"),
        _ if is_single => format!("{:?}f", size as f32),
        _ => format!("{size:?}"),
    };
    let own = Ty::Float(if is_single { "float" } else { "double" });
    let size = Expr::atom(text, own.clone());
    if value.is_sign_negative() { size.prefixed("-", own) } else { size }.to(&ty)
}

/// An array of bytes that ends in a zero, as a literal.
fn string(contents: Value) -> Option<String> {
    let (byte, length) = contents.ty().array_parts()?;
    let bytes = (0..length as u32).map(|at| Some(contents.element(at)?.as_int()? as u8));
    let bytes: Vec<_> = (byte.int_bits() == Some(8)).then_some(bytes)?.collect::<Option<_>>()?;
    Some(quoted(bytes.strip_suffix(&[0])?.iter().copied()))
}

pub fn quoted(bytes: impl Iterator<Item = u8>) -> String {
    let escaped = bytes.map(|byte| match byte {
        b'\n' => "\\n".into(),
        // A question mark could start a trigraph.
        b'"' | b'\\' | b'?' => format!("\\{}", byte as char),
        b' '..=b'~' => (byte as char).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// Whether this is the definition of a helper whose calls were all folded away, which clang warns of.
pub fn is_idle_helper(text: &str, body: &str) -> bool {
    let mut helpers = HELPERS.split("//: ").filter_map(|part| part.split_once('\n'));
    helpers.any(|(name, definition)| {
        definition.trim_end() == text && !body.contains(&format!("{name}("))
    })
}
