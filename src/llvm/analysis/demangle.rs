//! Symbols as the source spells them.

use itertools::Itertools;

use crate::llvm::host::remarks::{TextSink, collect};

unsafe extern "C" {
    fn lxform_demangle(data: *const u8, size: usize, sink: TextSink, to: *mut std::ffi::c_void);
}

/// The C++, Rust or Fortran name behind a symbol, or else the symbol.
pub fn demangle(symbol: &str) -> String {
    let rust = || rustc_demangle::try_demangle(symbol).ok().map(|name| format!("{name:#}"));
    // Rust's older scheme is a part of C++'s, and is told apart by the hash at its end.
    let is_rust = symbol.starts_with("_R") || symbol.contains("17h");
    fortran(symbol).or_else(|| rust().filter(|_| is_rust)).unwrap_or_else(|| {
        let name =
            collect(|sink, to| unsafe { lxform_demangle(symbol.as_ptr(), symbol.len(), sink, to) });
        String::from_utf8_lossy(&name).into_owned()
    })
}

/// flang writes `_Q`, and then each scope's name in lower case after a capital for its kind.
fn fortran(symbol: &str) -> Option<String> {
    let scopes = symbol.strip_prefix("_Q").filter(|rest| rest.starts_with(['M', 'F', 'P']))?;
    let names = scopes.split(|letter: char| letter.is_ascii_uppercase());
    Some(names.filter(|name| name.starts_with(|first: char| first.is_ascii_lowercase())).join("::"))
}

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn each_language_is_read() {
        assert_eq!(demangle("_ZN4grid5visitEi"), "grid::visit(int)");
        assert_eq!(demangle("_ZN4grid5visit17h0123456789abcdefE"), "grid::visit");
        assert_eq!(demangle("_QMgridFsolvePvisit"), "grid::solve::visit");
        assert_eq!(demangle("visit"), "visit");
    }
}
