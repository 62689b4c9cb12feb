//! Metadata: loop hints, alias scopes and source positions.

use llvm_sys::core::*;
use llvm_sys::debuginfo::*;
use llvm_sys::prelude::*;

use crate::llvm::{Module, Value, text};
use crate::model::Location;

/// A metadata node, string or constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Metadata(pub(in crate::llvm) Value);

unsafe extern "C" {
    fn lxform_distinct_node(
        context: LLVMContextRef,
        operands: *const LLVMMetadataRef,
        count: usize,
        names_itself: bool,
    ) -> LLVMMetadataRef;
}

impl Module {
    fn wrap(&self, raw: LLVMMetadataRef) -> Metadata {
        Metadata(Value(unsafe { LLVMMetadataAsValue(self.context(), raw) }))
    }

    /// A string.
    pub fn md_string(&self, text: &str) -> Metadata {
        self.wrap(unsafe {
            LLVMMDStringInContext2(self.context(), text.as_ptr().cast(), text.len())
        })
    }

    /// A 32-bit integer.
    pub fn md_int(&self, number: i32) -> Metadata {
        Metadata(self.int(32).constant(number.into()))
    }

    /// A tuple.
    pub fn md_node(&self, operands: &[Metadata]) -> Metadata {
        let mut raw: Vec<_> = operands.iter().map(|operand| operand.raw()).collect();
        self.wrap(unsafe { LLVMMDNodeInContext2(self.context(), raw.as_mut_ptr(), raw.len()) })
    }

    /// A new node whose first operand is itself, as loops and alias scopes need.
    pub fn md_identity(&self, operands: &[Metadata]) -> Metadata {
        let raw: Vec<_> = operands.iter().map(|operand| operand.raw()).collect();
        self.wrap(unsafe { lxform_distinct_node(self.context(), raw.as_ptr(), raw.len(), true) })
    }

    /// A new empty node, as an access group is.
    pub fn md_group(&self) -> Metadata {
        self.wrap(unsafe { lxform_distinct_node(self.context(), [].as_ptr(), 0, false) })
    }
}

impl Metadata {
    pub(in crate::llvm) fn raw(self) -> LLVMMetadataRef {
        unsafe { LLVMValueAsMetadata(self.0.0) }
    }

    /// The node as an argument for an intrinsic.
    pub fn value(self) -> Value {
        self.0
    }

    /// The operands of a node.
    pub fn operands(self) -> Vec<Metadata> {
        if !self.0.is(LLVMIsAMDNode) {
            return Vec::new();
        }
        let count = unsafe { LLVMGetMDNodeNumOperands(self.0.0) };
        let mut raw = vec![std::ptr::null_mut(); count as usize];
        unsafe { LLVMGetMDNodeOperands(self.0.0, raw.as_mut_ptr()) };
        raw.into_iter().filter_map(Value::new).map(Metadata).collect()
    }

    /// The text of a string.
    pub fn as_text(self) -> Option<String> {
        let is_text = self.0.is(LLVMIsAMDString);
        is_text.then(|| unsafe { text(|length| LLVMGetMDString(self.0.0, length)) })
    }

    /// The value of an integer constant.
    pub fn as_int(self) -> Option<i64> {
        self.0.as_int()
    }

    /// The position that a `DILocation` names.
    pub fn as_location(self) -> Option<Location> {
        self.0.is(LLVMIsAMDNode).then_some(())?;
        let raw = self.raw();
        unsafe {
            let LLVMMetadataKind::LLVMDILocationMetadataKind = LLVMGetMetadataKind(raw) else {
                return None;
            };
            position(raw)
        }
    }
}

/// The position of a `DILocation`. In code that was inlined from a language's own library, that is
/// the place in the user's source that called it.
///
/// # Safety
/// `location` is a `DILocation`, or null.
pub(in crate::llvm) unsafe fn position(location: LLVMMetadataRef) -> Option<Location> {
    let present = |location: LLVMMetadataRef| Some(location).filter(|raw| !raw.is_null());
    let caller = |&location: &_| present(unsafe { LLVMDILocationGetInlinedAt(location) });
    let read = |location| unsafe {
        let file = present(LLVMDIScopeGetFile(LLVMDILocationGetScope(location)))?;
        let is_rusts = text(|length| LLVMDIFileGetDirectory(file, length)).starts_with("/rustc/");
        let file = text(|length| LLVMDIFileGetFilename(file, length));
        let is_library = is_rusts || file.starts_with("/rustc/") || file.contains("/include/c++/");
        let (line, column) = (LLVMDILocationGetLine(location), LLVMDILocationGetColumn(location));
        Some((is_library, Location { file, line, column }))
    };
    let places = std::iter::successors(present(location), caller).map_while(read);
    places.min_by_key(|(is_library, _)| *is_library).map(|(_, place)| place)
}

impl Value {
    fn metadata_kind(self, name: &str) -> u32 {
        let context = unsafe { LLVMGetTypeContext(self.ty().0) };
        unsafe { LLVMGetMDKindIDInContext(context, name.as_ptr().cast(), name.len() as _) }
    }

    /// What is attached to an instruction under a name such as `llvm.loop`.
    pub fn metadata(self, name: &str) -> Option<Metadata> {
        self.block()?;
        Value::new(unsafe { LLVMGetMetadata(self.0, self.metadata_kind(name)) }).map(Metadata)
    }

    /// Attaches a node to an instruction, or removes the one of that name.
    pub fn set_metadata(self, name: &str, node: Option<Metadata>) {
        if self.block().is_some() {
            let node = node.map_or(std::ptr::null_mut(), |node| node.0.0);
            unsafe { LLVMSetMetadata(self.0, self.metadata_kind(name), node) }
        }
    }
}
