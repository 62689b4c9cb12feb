//! What the planner knows about the target.

use crate::cache::CacheSpec;
use crate::llvm::VectorUnit;
use crate::lower::DotUnit;

/// What one core can expect of a shared last level.
const SHARED_CACHE: u64 = 16 << 20;
const NEWEST_CACHES: [f64; 3] = [48.0 * 1024.0, 1024.0 * 1024.0, 0.0];

/// A processor, as the IR's target and `--cache` describe it; never the one that lxform runs on.
#[derive(Clone, Debug)]
pub struct Machine {
    pub vector_bytes: u32,
    /// The bytes in a vector that LLVM's own vectoriser makes.
    pub automatic_bytes: u32,
    /// What LLVM says that operations on vectors cost.
    pub unit: VectorUnit,
    /// Whether the target is a level of the instruction set, such as `x86-64-v3`, and not one processor.
    pub is_level: bool,
    pub has_slow_masked_stores: bool,
    /// Whether one instruction puts bytes in any order.
    pub shuffles_bytes: bool,
    pub dot_unit: Option<DotUnit>,
    pub registers: u32,
    /// Whether a multiply and an add are one instruction, which needs no spare register.
    pub fused: bool,
    pub line: f64,
    /// The bytes in each of three levels of cache. With fewer levels, the last is repeated.
    pub caches: [f64; 3],
    /// The same, on the newest processors that run such code.
    pub largest_caches: [f64; 3],
    /// Whether the C library's `malloc` may be called.
    pub has_heap: bool,
}

impl Machine {
    /// `cpu` and `features` are a function's `target-cpu` and `target-features`.
    pub fn new(
        triple: &str,
        (cpu, features): (&str, &str),
        unit: VectorUnit,
        cache: Option<&CacheSpec>,
    ) -> Machine {
        let has =
            |feature: &str| features.split(',').any(|flag| flag.strip_prefix('+') == Some(feature));
        let is_arm = triple.starts_with("aarch64") || triple.starts_with("arm64");
        // LLVM prefers half the width on some processors that have AVX-512.
        let vector_bytes = if has("avx512f") { 64 } else { unit.preferred_bytes.clamp(16, 64) };
        let typical = CacheSpec::for_target(triple);
        let levels = cache.unwrap_or(&typical).levels();
        // Intel's cores since Ice Lake, and AMD's since Zen 5.
        let is_recent = has("gfni") && cpu != "znver4" && cpu != "tremont";
        let first = if cache.is_none() && is_recent { 48 << 10 } else { levels[0].size() };
        let second = match cpu {
            _ if cache.is_some() || is_arm => levels.get(1).unwrap_or(&levels[0]).size(),
            "haswell" | "broadwell" | "skylake" | "ivybridge" | "sandybridge" => 256 << 10,
            _ if has("avx512f") => 1 << 20,
            _ => 512 << 10,
        };
        let third =
            cache.map_or(SHARED_CACHE, |_| levels.get(2).map_or(second, |level| level.size()));
        let caches = [first, second, third].map(|bytes| bytes as f64);
        let newest = if cache.is_some() { [0.0; 3] } else { NEWEST_CACHES };
        Machine {
            vector_bytes,
            automatic_bytes: unit.preferred_bytes.min(vector_bytes),
            unit,
            is_level: cpu.starts_with("x86-64"),
            // Code for a level of the instruction set must also suit AMD's cores before Zen 4.
            has_slow_masked_stores: !has("avx512f")
                && ["znver", "x86-64", "bdver", "btver"]
                    .iter()
                    .any(|family| cpu.starts_with(family)),
            shuffles_bytes: has("ssse3") || !has("sse2"),
            dot_unit: DotUnit::of(triple, features),
            registers: unit.registers.clamp(8, 32),
            has_heap: true,
            fused: is_arm || has("fma"),
            line: levels[0].line_bytes() as f64,
            largest_caches: std::array::from_fn(|level| caches[level].max(newest[level])),
            caches,
        }
    }

    /// The same processor, kept to vectors of at most this many bytes.
    pub fn narrowed(self, bytes: u32) -> Machine {
        let vector_bytes = self.vector_bytes.min(bytes);
        let dot_unit = self.dot_unit.map(|unit| unit.narrowed(bytes));
        Machine { vector_bytes, automatic_bytes: vector_bytes, dot_unit, ..self }
    }

    /// The elements of this size in one vector.
    pub fn lanes(&self, bytes: u32) -> u32 {
        (self.vector_bytes / bytes.max(1)).max(1)
    }
}
