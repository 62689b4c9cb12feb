//! LLVM's own machinery for remarks: its file formats, its host's diagnostics, and its idea of
//! where a loop is. The other side is remarks.cpp.

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;

use llvm_sys::prelude::LLVMModuleRef;
use llvm_sys::remarks::*;

use crate::llvm::Module;
use crate::model::Location;
use crate::remark::ForeignRemark;
use crate::remark::RemarkKind;
use crate::remark::record::{Record, Site};

#[repr(C)]
#[derive(Clone, Copy)]
struct Text<'a> {
    data: *const u8,
    size: usize,
    owner: PhantomData<&'a [u8]>,
}

#[repr(C)]
struct Place<'a> {
    function: Text<'a>,
    file: Text<'a>,
    line: u32,
    column: u32,
    located: bool,
    counted: bool,
    count: u64,
}

#[repr(C)]
struct RawRemark<'a> {
    at: Place<'a>,
    pass: Text<'a>,
    name: Text<'a>,
    message: Text<'a>,
    kind: u32,
}

pub(in crate::llvm) type TextSink = unsafe extern "C" fn(*mut c_void, *const u8, usize);
type SiteSink = unsafe extern "C" fn(*mut c_void, &Place, u32, bool);

unsafe extern "C" {
    fn lxform_producer(data: *const u8, size: usize, sink: TextSink, to: *mut c_void);
    fn lxform_write_exact_bitcode(module: LLVMModuleRef, sink: TextSink, to: *mut c_void);
    fn lxform_serialise_remarks(
        all: *const RawRemark,
        count: usize,
        bitstream: bool,
        sink: TextSink,
        to: *mut c_void,
    );
    fn lxform_raise_remark(module: LLVMModuleRef, remark: &RawRemark);
    fn lxform_reads_remarks(module: LLVMModuleRef) -> bool;
    fn lxform_wants_hotness(module: LLVMModuleRef) -> bool;
    fn lxform_visit_sites(module: LLVMModuleRef, sink: SiteSink, to: *mut c_void);
}

impl<'a> Text<'a> {
    fn new(text: &'a str) -> Self {
        Self { data: text.as_ptr(), size: text.len(), owner: PhantomData }
    }

    fn copy(self) -> String {
        unsafe {
            crate::llvm::text(|size| {
                *size = self.size;
                self.data.cast()
            })
        }
    }
}

impl<'a> From<&Record<'a>> for RawRemark<'a> {
    fn from(&Record { remark, hotness }: &Record<'a>) -> Self {
        let location = remark.location.as_ref();
        Self {
            at: Place {
                function: Text::new(&remark.function),
                file: Text::new(location.map_or("", |location| &location.file)),
                line: location.map_or(0, |location| location.line),
                column: location.map_or(0, |location| location.column),
                located: location.is_some(),
                counted: hotness.is_some(),
                count: hotness.unwrap_or(0),
            },
            pass: Text::new(remark.pass),
            name: Text::new(remark.name),
            message: Text::new(&remark.message),
            kind: kind_number(remark.kind),
        }
    }
}

/// `lxform::Kind` in remark.h.
pub(in crate::llvm) fn kind_number(kind: RemarkKind) -> u32 {
    match kind {
        RemarkKind::Passed => 0,
        RemarkKind::Missed => 1,
        RemarkKind::Analysis => 2,
    }
}

/// The bytes that `write` sends to its sink.
pub(in crate::llvm) fn collect(write: impl FnOnce(TextSink, *mut c_void)) -> Vec<u8> {
    unsafe extern "C" fn append(to: *mut c_void, data: *const u8, size: usize) {
        unsafe { (*to.cast::<Vec<u8>>()).extend(std::slice::from_raw_parts(data, size)) }
    }
    let mut bytes = Vec::new();
    write(append, (&raw mut bytes).cast());
    bytes
}

/// How bitcode names its writer, such as `LLVM22.1.8`. Empty for anything else.
pub fn bitcode_producer(bytes: &[u8]) -> Vec<u8> {
    collect(|sink, to| unsafe { lxform_producer(bytes.as_ptr(), bytes.len(), sink, to) })
}

/// The contents of a remarks file, in LLVM's bitstream format or else in YAML.
pub fn write_remarks(records: &[Record], bitstream: bool) -> Vec<u8> {
    let raw: Vec<_> = records.iter().map(RawRemark::from).collect();
    collect(|sink, to| unsafe {
        lxform_serialise_remarks(raw.as_ptr(), raw.len(), bitstream, sink, to);
    })
}

/// The remarks in a file of either format.
pub fn read_remarks(bytes: &[u8]) -> Result<Vec<ForeignRemark>, String> {
    if bytes.is_empty() {
        return Ok(Vec::new());
    }
    // SAFETY: `bytes` outlives the parser, and each entry is copied before it is freed.
    unsafe {
        let is_yaml = !bytes.starts_with(b"RMRK");
        let create =
            if is_yaml { LLVMRemarkParserCreateYAML } else { LLVMRemarkParserCreateBitstream };
        let parser = create(bytes.as_ptr().cast(), bytes.len() as u64);
        let remarks = std::iter::from_fn(|| {
            let entry = LLVMRemarkParserGetNext(parser);
            (!entry.is_null()).then(|| take_entry(entry, is_yaml))
        });
        let mut result = Ok(remarks.collect());
        if LLVMRemarkParserHasError(parser) != 0 {
            let message = CStr::from_ptr(LLVMRemarkParserGetErrorMessage(parser));
            result = Err(message.to_string_lossy().into_owned());
        }
        LLVMRemarkParserDispose(parser);
        result
    }
}

/// LLVM's reader takes only the single quotes off a scalar, and undoes no escape.
fn unquoted(scalar: &str) -> String {
    let double = scalar.starts_with('"').then(|| serde_json::from_str(scalar).ok()).flatten();
    double.unwrap_or_else(|| scalar.replace("''", "'"))
}

/// # Safety
/// `entry` is live, and is not used again.
unsafe fn take_entry(entry: LLVMRemarkEntryRef, is_yaml: bool) -> ForeignRemark {
    unsafe {
        let copy = |text| {
            let raw = crate::llvm::text(|size| {
                *size = LLVMRemarkStringGetLen(text);
                LLVMRemarkStringGetData(text)
            });
            if is_yaml { unquoted(&raw) } else { raw }
        };
        let mut message = String::new();
        let mut part = LLVMRemarkEntryGetFirstArg(entry);
        while !part.is_null() {
            message += &copy(LLVMRemarkArgGetValue(part));
            part = LLVMRemarkEntryGetNextArg(part, entry);
        }
        let at = LLVMRemarkEntryGetDebugLoc(entry);
        let remark = ForeignRemark {
            kind: match LLVMRemarkEntryGetType(entry) {
                LLVMRemarkType::LLVMRemarkTypePassed => RemarkKind::Passed,
                LLVMRemarkType::LLVMRemarkTypeMissed => RemarkKind::Missed,
                _ => RemarkKind::Analysis,
            },
            name: copy(LLVMRemarkEntryGetRemarkName(entry)),
            function: copy(LLVMRemarkEntryGetFunctionName(entry)),
            location: (!at.is_null()).then(|| Location {
                file: copy(LLVMRemarkDebugLocGetSourceFilePath(at)),
                line: LLVMRemarkDebugLocGetSourceLine(at),
                column: LLVMRemarkDebugLocGetSourceColumn(at),
            }),
            message,
        };
        LLVMRemarkEntryDispose(entry);
        remark
    }
}

impl Module {
    /// The module as bitcode that keeps the order of each value's uses, which steers later passes.
    pub fn to_exact_bitcode(&self) -> Vec<u8> {
        collect(|sink, to| unsafe { lxform_write_exact_bitcode(self.raw(), sink, to) })
    }

    /// Each loop, outer before inner, followed by the calls directly inside it.
    pub fn sites(&self) -> Vec<Site> {
        unsafe extern "C" fn push(to: *mut c_void, at: &Place, depth: u32, is_loop: bool) {
            let location = || Location { file: at.file.copy(), line: at.line, column: at.column };
            let site = Site {
                function: at.function.copy(),
                location: at.located.then(location),
                depth,
                is_loop,
                count: at.counted.then_some(at.count),
            };
            unsafe { (*to.cast::<Vec<Site>>()).push(site) };
        }
        let mut sites = Vec::<Site>::new();
        unsafe { lxform_visit_sites(self.raw(), push, (&raw mut sites).cast()) };
        sites
    }

    /// Whether the host compiler was asked for profile counts in its remarks.
    pub fn host_wants_hotness(&self) -> bool {
        unsafe { lxform_wants_hotness(self.raw()) }
    }

    /// Whether the host compiler prints or saves the reasons for decisions.
    pub fn host_reads_remarks(&self) -> bool {
        unsafe { lxform_reads_remarks(self.raw()) }
    }

    /// Hands a remark to the host compiler, which filters, prints and saves it as its own.
    pub fn raise(&self, record: &Record) {
        unsafe { lxform_raise_remark(self.raw(), &record.into()) }
    }
}
