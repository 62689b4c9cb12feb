//! What it takes to declare a symbol in C: its type in the source, and the parts of constants.

use llvm_sys::LLVMTypeKind::{LLVMHalfTypeKind, LLVMStructTypeKind, LLVMX86_FP80TypeKind};
use llvm_sys::core::*;
use llvm_sys::debuginfo::*;
use llvm_sys::prelude::*;

use super::function::attribute_kind;
use crate::llvm::{Function, Metadata, Type, Value, text};

/// A type of the source, by debug information, without its typedefs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SourceType {
    Void,
    /// A number, with its name and its bits.
    Basic(String, u64),
    Const(Box<SourceType>),
    Pointer(Box<SourceType>),
    /// The lengths come outermost first, and are missing where they are not constant.
    Array(Box<SourceType>, Vec<Option<u64>>),
    Other,
}

/// Where the nodes of LLVM 22 keep their operands.
mod operand {
    pub const BASE_TYPE: usize = 5;
    pub const ELEMENTS: usize = 6;
    pub const SIGNATURE: usize = 4;
    pub const TYPES: usize = 5;
    pub const VARIABLE_TYPE: usize = 3;
}

/// DWARF's `DW_TAG_…`.
mod tag {
    pub const ARRAY: u16 = 0x01;
    pub const ENUMERATION: u16 = 0x04;
    pub const POINTER: u16 = 0x0f;
    pub const TYPEDEF: u16 = 0x16;
    pub const BASE: u16 = 0x24;
    pub const CONST: u16 = 0x26;
    pub const RESTRICT: u16 = 0x37;
}

impl Metadata {
    /// The operands in their places, with gaps.
    fn slots(self) -> Vec<Option<Metadata>> {
        let node = self.value();
        let count =
            if node.is(LLVMIsAMDNode) { unsafe { LLVMGetMDNodeNumOperands(node.0) } } else { 0 };
        let mut raw = vec![std::ptr::null_mut(); count as usize];
        if count > 0 {
            unsafe { LLVMGetMDNodeOperands(node.0, raw.as_mut_ptr()) };
        }
        raw.into_iter().map(|slot| Value::new(slot).map(Metadata)).collect()
    }

    fn slot(self, at: usize) -> Option<Metadata> {
        self.slots().get(at).copied().flatten()
    }
}

fn source_type(node: Option<Metadata>, depth: usize) -> SourceType {
    use LLVMMetadataKind::*;
    const DEEPEST: usize = 32;
    let Some(node) = node else { return SourceType::Void };
    let is_type = matches!(
        unsafe { LLVMGetMetadataKind(node.raw()) },
        LLVMDIBasicTypeMetadataKind
            | LLVMDIDerivedTypeMetadataKind
            | LLVMDICompositeTypeMetadataKind
    );
    if !is_type || depth > DEEPEST {
        return SourceType::Other;
    }
    let base = || source_type(node.slot(operand::BASE_TYPE), depth + 1);
    match unsafe { LLVMGetDINodeTag(node.raw()) } {
        tag::BASE => unsafe {
            let name = text(|length| LLVMDITypeGetName(node.raw(), length));
            SourceType::Basic(name, LLVMDITypeGetSizeInBits(node.raw()))
        },
        tag::TYPEDEF | tag::RESTRICT | tag::ENUMERATION => base(),
        tag::CONST => SourceType::Const(base().into()),
        tag::POINTER => SourceType::Pointer(base().into()),
        tag::ARRAY if unsafe { LLVMDITypeGetFlags(node.raw()) } & LLVMDIFlagVector == 0 => {
            let ranges = node.slot(operand::ELEMENTS).map(Metadata::operands).unwrap_or_default();
            let length = |range: Metadata| range.slot(0)?.as_int()?.try_into().ok();
            SourceType::Array(base().into(), ranges.into_iter().map(length).collect())
        }
        _ => SourceType::Other,
    }
}

impl Function {
    fn subprogram(self) -> Option<LLVMMetadataRef> {
        Some(unsafe { LLVMGetSubprogram(self.0.0) }).filter(|raw| !raw.is_null())
    }

    /// The line of the source that has the function's name.
    pub fn line(self) -> Option<u32> {
        self.subprogram().map(|raw| unsafe { LLVMDISubprogramGetLine(raw) })
    }

    /// The file that defines the function.
    pub fn file(self) -> Option<String> {
        let file = unsafe { LLVMDIScopeGetFile(self.subprogram()?) };
        (!file.is_null()).then(|| unsafe { text(|length| LLVMDIFileGetFilename(file, length)) })
    }

    /// The result's type in the source, and then those of the parameters.
    pub fn source_signature(self) -> Option<Vec<SourceType>> {
        let types =
            self.0.node(self.subprogram()?).slot(operand::SIGNATURE)?.slot(operand::TYPES)?;
        let types: Vec<_> = types.slots().into_iter().map(|node| source_type(node, 0)).collect();
        // LLVM gives a list of one gap, which stands for `void f(void)`, as an empty list.
        Some(if types.is_empty() { vec![SourceType::Void] } else { types })
    }
}

impl Value {
    fn node(self, raw: LLVMMetadataRef) -> Metadata {
        Metadata(Value(unsafe { LLVMMetadataAsValue(LLVMGetTypeContext(self.ty().0), raw) }))
    }

    /// A global variable's type in the source.
    pub fn source_type(self) -> Option<SourceType> {
        self.is_global().then_some(())?;
        let mut count = 0;
        let entries = unsafe { LLVMGlobalCopyAllMetadata(self.0, &mut count) };
        let nodes =
            (0..count as u32).map(|at| unsafe { LLVMValueMetadataEntriesGetMetadata(entries, at) });
        let found = nodes.into_iter().find(|&node| {
            let kind = unsafe { LLVMGetMetadataKind(node) };
            matches!(kind, LLVMMetadataKind::LLVMDIGlobalVariableExpressionMetadataKind)
        });
        unsafe { LLVMDisposeValueMetadataEntries(entries) };
        let variable = self.node(unsafe { LLVMDIGlobalVariableExpressionGetVariable(found?) });
        Some(source_type(variable.slot(operand::VARIABLE_TYPE), 0))
    }

    /// Whether this is a constant whose bits are all zero.
    pub fn is_zero(self) -> bool {
        self.is_constant() && unsafe { LLVMIsNull(self.0) } != 0
    }

    /// An element of a constant array, vector or structure.
    pub fn element(self, at: u32) -> Option<Value> {
        let ty = self.ty();
        let has_parts = ty.array_parts().is_some()
            || ty.vector_parts().is_some()
            || ty.kind() == LLVMStructTypeKind;
        (has_parts && self.is_constant())
            .then(|| Value::new(unsafe { LLVMGetAggregateElement(self.0, at) }))?
    }

    /// The value of a floating-point constant, if a `double` holds it exactly.
    pub fn as_exact_double(self) -> Option<f64> {
        let mut loses = 0;
        let value = self
            .is(LLVMIsAConstantFP)
            .then(|| unsafe { LLVMConstRealGetDouble(self.0, &mut loses) });
        value.filter(|_| loses == 0)
    }

    /// The fields that `extractvalue` or `insertvalue` names.
    pub fn field_path(self) -> Vec<u32> {
        if !self.is(LLVMIsAExtractValueInst) && !self.is(LLVMIsAInsertValueInst) {
            return Vec::new();
        }
        unsafe {
            std::slice::from_raw_parts(LLVMGetIndices(self.0), LLVMGetNumIndices(self.0) as _)
        }
        .to_vec()
    }

    /// Of an `fcmp`: whether it holds for equal, greater, less and unordered operands.
    pub fn float_outcomes(self) -> Option<[bool; 4]> {
        let predicate =
            self.is(LLVMIsAFCmpInst).then(|| unsafe { LLVMGetFCmpPredicate(self.0) })?;
        Some([1, 2, 4, 8].map(|bit| predicate as u32 & bit != 0))
    }

    /// Whether a load or store is atomic.
    pub fn is_atomic(self) -> bool {
        let unordered = llvm_sys::LLVMAtomicOrdering::LLVMAtomicOrderingNotAtomic;
        self.is_ordered() && unsafe { LLVMGetOrdering(self.0) } != unordered
    }

    /// The signature that a call uses.
    pub fn called_type(self) -> Option<Type> {
        self.is(LLVMIsACallInst).then(|| Type(unsafe { LLVMGetCalledFunctionType(self.0) }))
    }

    /// Whether an argument of a call has a built-in attribute, such as `byval`.
    pub fn passes_with(self, argument: usize, name: &str) -> bool {
        let (index, kind) = (argument as u32 + 1, attribute_kind(name));
        self.is(LLVMIsACallInst)
            && !unsafe { LLVMGetCallSiteEnumAttribute(self.0, index, kind) }.is_null()
    }
}

impl Type {
    /// The fields of a structure that is not packed.
    pub fn fields(self) -> Option<Vec<Type>> {
        (self.kind() == LLVMStructTypeKind && unsafe { LLVMIsPackedStruct(self.0) } == 0).then(
            || unsafe {
                (0..LLVMCountStructElementTypes(self.0))
                    .map(|at| Type(LLVMStructGetTypeAtIndex(self.0, at)))
                    .collect()
            },
        )
    }

    /// The result of a function type, its parameters, and whether more may follow.
    pub fn signature(self) -> (Type, Vec<Type>, bool) {
        assert!(self.kind() == llvm_sys::LLVMTypeKind::LLVMFunctionTypeKind);
        unsafe {
            let mut raw = vec![std::ptr::null_mut(); LLVMCountParamTypes(self.0) as usize];
            LLVMGetParamTypes(self.0, raw.as_mut_ptr());
            (
                Type(LLVMGetReturnType(self.0)),
                raw.into_iter().map(Type).collect(),
                LLVMIsFunctionVarArg(self.0) != 0,
            )
        }
    }

    /// C's name for a floating-point type.
    pub fn float_name(self) -> Option<&'static str> {
        match (self.float_bytes(), self.kind()) {
            (Some(4), _) => Some("float"),
            (Some(_), _) => Some("double"),
            (_, LLVMHalfTypeKind) => Some("_Float16"),
            (_, LLVMX86_FP80TypeKind) => Some("long double"),
            _ => None,
        }
    }
}
