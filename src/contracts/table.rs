//! What each attribute and each kind of metadata of LLVM 22 means for lxform.
//!
//! A row is a meaning and the names that have it. A name that ends in `*` stands for all that start
//! so. Whatever has no row makes lxform decline.

/// What an attribute means on a function that has loops, or on a call in a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attribute {
    /// It governs how code is made, so functions that are split off get it too.
    Copied,
    /// It is copied, and `contracts::limits` or the planner's machine reads it.
    Obeyed,
    /// It is about the function's entry, exit or callers, so no part that is split off gets it.
    Own,
    /// As `Own`, but a call of a run-time library may falsify it, and it is then withdrawn.
    Promise,
    /// It describes an argument or a result. A copy of a call keeps it unless it is speculated.
    Value,
    /// It is copied, but a call that has it may be neither moved nor repeated.
    Pins,
    /// The function is left alone, for this reason, unless the user insists. It is then copied.
    Spares(&'static str),
    /// The function is left alone, for this reason, and so is a loop with such a call.
    Declines(&'static str),
}

/// What metadata means on an instruction in a loop, or on a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metadata {
    /// It stays true of a copy of the operation, and stays on a function.
    Kept,
    /// A new access gets it if all the accesses of its array had the same.
    Shared,
    /// It held only in the old place or order. New instructions do without it.
    Dropped,
    /// New code could not honour it, for this reason.
    Declines(&'static str),
}

/// What an entry of `llvm.loop` metadata means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hint {
    /// It stays with its loop. Those that forbid something bind lxform too.
    Kept,
    /// It is a switch or a count. Off, it is kept and obeyed. On, it asks LLVM for a transformation
    /// of the loop as it was written, and LLVM warns if it fails, so new loops do not repeat it.
    Request,
    /// It holds further hints, for the loop that a request makes.
    Followup,
    /// It describes the old order or trip count.
    Dropped,
}

const SMALL: &str = "the function is compiled for size, and new loops would add to its code";
const SANITIZED: &str = "a sanitizer checks the function's accesses as they are written";
const HANDLER: &str = "the function is an interrupt handler, or must save every register it uses";

pub const ATTRIBUTES: &[(Attribute, &str)] = &[
    (
        Attribute::Copied,
        "cold hot disable_sanitizer_instrumentation fn_ret_thunk_extern mustprogress noprofile \
         noredzone nosanitize_bounds nosanitize_coverage nounwind null_pointer_is_valid safestack \
         sanitize_alloc_token shadowcallstack skipprofile \
         speculative_load_hardening ssp sspreq sspstrong uwtable vscale_range",
    ),
    // The target, and its floating point.
    (
        Attribute::Copied,
        "target-cpu target-features tune-cpu target-abi min-legal-vector-width use-soft-float \
         mips16 nomips16 micromips nomicromips denormal-fp-math denormal-fp-math-f32 \
         less-precise-fpmad no-infs-fp-math no-nans-fp-math no-signed-zeros-fp-math \
         no-trapping-math approx-func-fp-math unsafe-fp-math reciprocal-estimates \
         correctly-rounded-divide-sqrt-fp-math prefer-no-gather prefer-no-scatter",
    ),
    // Frames, hardening and debugging.
    (
        Attribute::Copied,
        "frame-pointer no-frame-pointer-elim* backchain packed-stack stackrealign no-realign-stack \
         split-stack probe-stack stack-probe-size no-stack-arg-probe stack-protector-buffer-size \
         branch-target-enforcement branch-protection-pauth-lr guarded-control-stack \
         sign-return-address sign-return-address-key ptrauth-* aarch64-jump-table-hardening \
         hw-shadow-stack indirect-tls-seg-refs zero-call-used-regs disable-tail-calls \
         no-jump-tables no-inline-line-tables trap-func-name guard_nocf implicit-section-name \
         profile-sample-accurate use-sample-profile sample-profile-suffix-elision-policy \
         sanitize_thread_no_checking_at_run_time nooutline allow_direct_access_in_hot_patch_function",
    ),
    (
        Attribute::Obeyed,
        "noimplicitfloat prefer-vector-width warn-stack-size no-builtins no-builtin-* sanitize_thread",
    ),
    (
        Attribute::Own,
        "alignstack allockind allocsize alwaysinline builtin coro_elide_safe \
         coro_only_destroy_when_complete hybrid_patchable inlinehint jumptable nobuiltin nocf_check \
         nocreateundeforpoison nodivergencesource noinline nomerge nonlazybind noreturn optnone \
         preallocated presplitcoroutine sanitize_realtime sanitize_realtime_blocking",
    ),
    // Hooks that count or patch the source's functions, and what names them to others.
    (
        Attribute::Own,
        "instrument-function-* counting-function fentry-call mnop-mcount mrecord-mcount xray-* \
         function-instrument patchable-function* marked_for_windows_hot_patching ms-hotpatch \
         loader-replaceable profile-checksum-mismatch cfi-canonical-jump-table cfi_salt \
         cmse_nonsecure_entry cmse_nonsecure_call alloc-family alloc-variant-zeroed dontcall-* \
         modular-format vector-function-abi-variant _ZGV* fmv-features long-call short-call \
         wasm-export-name wasm-import-* function-inline-* call-inline-cost call-threshold-bonus \
         inline-max-stacksize inline-remark llvm.assume omp_target_thread_limit enqueued-block \
         uniform-work-group-size",
    ),
    (Attribute::Promise, "memory nocallback nofree norecurse nosync speculatable willreturn"),
    (
        Attribute::Value,
        "align allocalign allocptr byref byval captures dead_on_return dead_on_unwind \
         dereferenceable dereferenceable_or_null elementtype immarg inalloca initializes inreg nest \
         noalias noext nofpclass nonnull noundef range readnone readonly returned signext sret \
         swiftasync swifterror swiftself writable writeonly zeroext",
    ),
    (Attribute::Pins, "convergent noduplicate returns_twice"),
    (Attribute::Spares(SMALL), "minsize optsize"),
    (Attribute::Spares("the function is compiled for debugging"), "optdebug"),
    (Attribute::Spares("a fuzzer is guided by the function's branches"), "optforfuzzing"),
    (
        Attribute::Spares(SANITIZED),
        "sanitize_address sanitize_hwaddress sanitize_memory sanitize_memtag \
         sanitize_numerical_stability sanitize_type",
    ),
    (
        Attribute::Declines(
            "the function uses strict floating point, so its operations must keep their order",
        ),
        "strictfp",
    ),
    (Attribute::Declines(HANDLER), "interrupt signal save-fp no_caller_saved_registers"),
    (Attribute::Declines("the function has no frame of its own"), "naked thunk"),
    (
        Attribute::Declines("the function switches the vector unit's mode or state"),
        "aarch64_pstate_* aarch64_new_* aarch64_in_* aarch64_out_* aarch64_inout_* \
         aarch64_preserves_* aarch64_za_state_agnostic",
    ),
];

pub const METADATA: &[(Metadata, &str)] = &[
    (
        Metadata::Kept,
        "dbg llvm.loop annotation fpmath prof unpredictable srcloc callees callee_type callback \
         callsite memprof alloc_token heapallocsite coro.outside.frame PGOFuncName \
         type kcfi_type func_sanitize section_prefix associated absolute_symbol exclude \
         implicit.ref vcall_visibility",
    ),
    (Metadata::Shared, "tbaa nosanitize"),
    (
        Metadata::Dropped,
        "alias.scope noalias noalias.addrspace llvm.access.group llvm.mem.parallel_loop_access \
         tbaa.struct invariant.load invariant.group range nonnull noundef align dereferenceable \
         dereferenceable_or_null nofree captures irr_loop DIAssignID lxform.decoded \
         lxform.compared lxform.turn",
    ),
    (Metadata::Declines("it runs what whole rows leave of a flat loop"), "lxform.leftover"),
    (Metadata::Declines("it is written to bypass the cache"), "nontemporal"),
    (Metadata::Declines("the addresses of its instructions are recorded"), "pcsections"),
    (Metadata::Declines("its accesses belong to a relaxed memory model"), "mmra"),
    (Metadata::Declines("its test for a null pointer is left to a fault"), "make.implicit"),
    (
        Metadata::Declines("its offsets are relocated when it is loaded"),
        "llvm.preserve.access.index",
    ),
];

/// These names leave out the prefix `llvm.loop.`.
pub const HINTS: &[(Hint, &str)] = &[
    (
        Hint::Kept,
        "mustprogress align disable_nonforced isvectorized unroll.disable unroll.runtime.disable \
         unroll_and_jam.disable licm_versioning.disable llvm.licm.disable pipeline.disable \
         pipeline.initiationinterval unswitch.injection.disable unswitch.nontrivial.disable \
         unswitch.partial.disable",
    ),
    (
        Hint::Request,
        "vectorize.enable vectorize.width vectorize.predicate.enable vectorize.scalable.enable \
         interleave.count distribute.enable unroll.enable unroll.full unroll.count \
         unroll_and_jam.enable unroll_and_jam.count",
    ),
    (
        Hint::Followup,
        "vectorize.followup_* unroll.followup_* unroll_and_jam.followup_* distribute.followup_*",
    ),
    (
        Hint::Dropped,
        "parallel_accesses estimated_trip_count itercount.range peeled.count isdistributed \
         distribute.loc",
    ),
];

/// The meaning of `name` in one of the tables.
pub fn row<T: Copy>(table: &[(T, &str)], name: &str) -> Option<T> {
    let matches = |pattern: &str| {
        pattern.strip_suffix('*').map_or(pattern == name, |prefix| name.starts_with(prefix))
    };
    let has_name = |(_, names): &&(T, &str)| names.split_ascii_whitespace().any(matches);
    table.iter().find(has_name).map(|&(meaning, _)| meaning)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::{Path, PathBuf};

    use itertools::Itertools;
    use regex::bytes::Regex;

    use super::*;

    fn installed(path: &str) -> PathBuf {
        Path::new(env!("LXFORM_LLVM_BINDIR")).with_file_name(path)
    }

    /// Checks that the table has each name that `pattern` captures, and that there are `least`.
    fn assert_covers<T: Copy>(table: &[(T, &str)], text: &[u8], pattern: &str, least: usize) {
        let found = Regex::new(pattern).unwrap();
        let names = found.captures_iter(text).map(|name| String::from_utf8(name[1].into()));
        let names: Vec<_> = names.try_collect().unwrap();
        assert!(names.len() >= least, "only {names:?}");
        let missing = names.iter().filter(|name| row(table, name).is_none()).collect_vec();
        assert!(missing.is_empty(), "no row for {missing:?}");
    }

    #[test]
    fn every_attribute_that_llvm_defines_has_a_row() {
        let definitions = fs::read(installed("include/llvm/IR/Attributes.td")).unwrap();
        assert_covers(ATTRIBUTES, &definitions, r#"\wAttr<\s*"([^"]+)"\s*(?:,\s*[I\[]|>)"#, 110);
    }

    #[test]
    fn every_kind_of_metadata_that_llvm_defines_has_a_row() {
        let definitions = fs::read(installed("include/llvm/IR/FixedMetadataKinds.def")).unwrap();
        assert_covers(METADATA, &definitions, r#"\(MD_\w+,\s*"([^"]+)""#, 45);
    }

    /// No header lists them, so this reads the library's strings.
    #[test]
    fn every_loop_hint_that_llvm_mentions_has_a_row() {
        let library = fs::read(installed("lib/libLLVM.so")).unwrap();
        let strings = memchr::memmem::find_iter(&library, b"llvm.loop.")
            .filter_map(|at| library[at..].split(|&byte| byte == 0).next());
        let is_hint = |name: &&[u8]| {
            let intrinsics_and_stems =
                ["decrement", "decrement.reg", ".mask", ".injection", ".partial", ".unroll"];
            !intrinsics_and_stems.iter().any(|end| name.ends_with(end.as_bytes()))
        };
        let lines = strings.filter(is_hint).collect_vec().join(&b'\n');
        assert_covers(HINTS, &lines, r"(?m)^llvm\.loop\.([a-z_.]*[a-z])$", 30);
    }

    #[test]
    fn no_name_has_two_rows() {
        fn names<T>(table: &[(T, &'static str)]) -> Vec<&'static str> {
            table.iter().flat_map(|(_, names)| names.split_ascii_whitespace()).collect()
        }
        for all in [names(ATTRIBUTES), names(METADATA), names(HINTS)] {
            assert_eq!(all.iter().duplicates().collect_vec(), Vec::<&&str>::new());
        }
    }
}
