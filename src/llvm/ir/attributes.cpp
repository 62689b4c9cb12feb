// The C++ side of attributes.rs.

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InstrTypes.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/ValueHandle.h"

using namespace llvm;

using Visit = void (*)(void *context, const char *name, size_t length);

// The attributes of the declarations in a module.
using Declarations = std::vector<std::pair<WeakVH, AttributeList>>;

static StringRef name_of(Attribute attribute) {
  return attribute.isStringAttribute() ? attribute.getKindAsString()
                                       : Attribute::getNameFromAttrKind(attribute.getKindAsEnum());
}

extern "C" {

void lxform_each_attribute(LLVMValueRef value, Visit visit, void *context) {
  AttributeList all;
  if (auto *function = dyn_cast<Function>(unwrap(value)))
    all = function->getAttributes();
  else if (auto *call = dyn_cast<CallBase>(unwrap(value)))
    all = call->getAttributes();
  for (Attribute attribute : all.getFnAttrs())
    visit(context, name_of(attribute).data(), name_of(attribute).size());
}

void lxform_each_metadata_kind(LLVMValueRef value, Visit visit, void *context) {
  SmallVector<std::pair<unsigned, MDNode *>> attached;
  if (auto *function = dyn_cast<Function>(unwrap(value)))
    function->getAllMetadata(attached);
  else if (auto *instruction = dyn_cast<Instruction>(unwrap(value)))
    instruction->getAllMetadataOtherThanDebugLoc(attached);
  if (attached.empty())
    return;
  SmallVector<StringRef, 64> names;
  unwrap(value)->getContext().getMDKindNames(names);
  for (auto [kind, node] : attached)
    visit(context, names[kind].data(), names[kind].size());
}

// Gives `to` just those function attributes of `from` that `keeps` accepts.
void lxform_take_attributes(LLVMValueRef to, LLVMValueRef from, bool (*keeps)(void *, const char *, size_t),
                            void *context) {
  Function &function = *unwrap<Function>(to);
  AttrBuilder kept(function.getContext());
  for (Attribute attribute : unwrap<Function>(from)->getAttributes().getFnAttrs())
    if (keeps(context, name_of(attribute).data(), name_of(attribute).size()))
      kept.addAttribute(attribute);
  LLVMContext &owner = function.getContext();
  function.setAttributes(function.getAttributes().removeFnAttributes(owner).addFnAttributes(owner, kept));
}

// Puts `part` after `whole`, in the same section, and names it for debuggers as `whole` plus `suffix`.
void lxform_place_with(LLVMValueRef wrapped_part, LLVMValueRef wrapped_whole, const char *suffix) {
  Function &part = *unwrap<Function>(wrapped_part), &whole = *unwrap<Function>(wrapped_whole);
  part.setName(whole.getName() + suffix);
  part.setSection(whole.getSection());
  if (whole.hasPartition())
    part.setPartition(whole.getPartition());
  if (auto prefix = whole.getSectionPrefix())
    part.setSectionPrefix(*prefix);
  auto &functions = whole.getParent()->getFunctionList();
  functions.splice(std::next(whole.getIterator()), functions, part.getIterator());
  if (DISubprogram *ours = part.getSubprogram(), *theirs = whole.getSubprogram(); ours && theirs) {
    constexpr unsigned NAME = 2;
    ours->replaceOperandWith(NAME, MDString::get(part.getContext(), (theirs->getName() + suffix).str()));
    ours->replaceLinkageName(MDString::get(part.getContext(), part.getName()));
  }
}

Declarations *lxform_save_declarations(LLVMModuleRef module) {
  auto *saved = new Declarations;
  for (Function &function : *unwrap(module))
    if (function.isDeclaration())
      saved->emplace_back(&function, function.getAttributes());
  return saved;
}

// Restores their attributes, deletes newer declarations that nothing uses, and frees `saved`.
void lxform_restore_declarations(LLVMModuleRef module, Declarations *saved) {
  SmallPtrSet<Function *, 32> old;
  for (auto &[handle, attributes] : *saved)
    if (auto *function = dyn_cast_or_null<Function>(handle)) {
      function->setAttributes(attributes);
      old.insert(function);
    }
  for (Function &function : make_early_inc_range(*unwrap(module)))
    if (function.isDeclaration() && function.use_empty() && !old.contains(&function))
      function.eraseFromParent();
  delete saved;
}

// The text of the constant C string that `pointer` points to.
const char *lxform_constant_text(LLVMValueRef pointer, size_t *length) {
  StringRef text;
  if (!unwrap(pointer)->getType()->isPointerTy() || !getConstantStringInfo(unwrap(pointer), text))
    return nullptr;
  *length = text.size();
  return text.data();
}
}
