//! The dot-product instructions of a target, which the cost model and the emitter must agree on.

use crate::model::Factors;

/// x86's `pmaddwd`, and perhaps `vpdpbusd`. LLVM's vectoriser finds those of other targets by itself.
#[derive(Clone, Copy, Debug)]
pub struct DotUnit {
    /// The bytes in a vector of factors.
    pub bytes: u32,
    /// Whether it has VNNI, which multiplies bytes, and accumulates in the same instruction.
    pub has_vnni: bool,
}

impl DotUnit {
    /// `features` is a function's `target-features`.
    pub fn of(triple: &str, features: &str) -> Option<DotUnit> {
        let has =
            |feature: &str| features.split(',').any(|flag| flag.strip_prefix('+') == Some(feature));
        let (bytes, has_vnni) = match () {
            _ if has("avx512bw") && has("avx512vl") => (64, has("avx512vnni")),
            _ if has("avx2") => (32, has("avxvnni")),
            _ if has("sse2") => (16, false),
            _ => return None,
        };
        triple.starts_with("x86_64").then_some(DotUnit { bytes, has_vnni })
    }

    /// The same, kept to vectors of at most this many bytes.
    pub fn narrowed(self, bytes: u32) -> DotUnit {
        DotUnit { bytes: self.bytes.min(bytes), ..self }
    }

    /// The narrowest form that it has for all of these factors.
    pub fn factor_bytes(self, factors: impl IntoIterator<Item = Factors>) -> u32 {
        let mut factors = factors.into_iter();
        if self.has_vnni && factors.all(|pair| pair != Factors::Words) { 1 } else { 2 }
    }
}
