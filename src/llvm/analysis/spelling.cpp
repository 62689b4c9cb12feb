// The C++ side of spelling.rs: the source's expression for a value that is loaded from a field.

#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DebugProgramInstruction.h"
#include "llvm/IR/Instructions.h"

using namespace llvm;

namespace {

// An expression, and its type if there is debug information. With no text, nothing is known.
struct Expression {
  std::string Text;
  DIType *Type = nullptr;
};

DIType *withoutQualifiers(DIType *Type) {
  using namespace dwarf;
  while (auto *Derived = dyn_cast_or_null<DIDerivedType>(Type)) {
    if (!is_contained({DW_TAG_typedef, DW_TAG_const_type, DW_TAG_volatile_type, DW_TAG_restrict_type}, Derived->getTag()))
      break;
    Type = Derived->getBaseType();
  }
  return Type;
}

// A library's own fields mean nothing to its user: `v` stands for `v._M_impl._M_start`.
bool isReserved(StringRef Name) { return Name.starts_with("_M_") || Name.starts_with("__"); }

// The innermost field of `Whole` that holds this bit. `Join` comes before the first field's name.
Expression fieldAt(Expression Whole, StringRef Join, uint64_t Bit) {
  bool IsHidden = false;
  while (auto *Record = dyn_cast_or_null<DICompositeType>(withoutQualifiers(Whole.Type))) {
    auto Holds = [&](DINode *Element) {
      auto *Field = dyn_cast<DIDerivedType>(Element);
      if (!Field || Field->isStaticMember() || Field->getOffsetInBits() > Bit)
        return false;
      auto *Type = dyn_cast_or_null<DIType>(withoutQualifiers(Field->getBaseType()));
      return Bit - Field->getOffsetInBits() < std::max(Field->getSizeInBits(), Type ? Type->getSizeInBits() : 0);
    };
    DIDerivedType *Field = nullptr;
    for (DINode *Element : Record->getElements())
      if (Element && Holds(Element))
        Field = cast<DIDerivedType>(Element);
    if (!Field)
      break;
    IsHidden |= isReserved(Field->getName());
    if (!IsHidden && !Field->getName().empty())
      Whole.Text += (std::exchange(Join, ".") + Field->getName()).str();
    Whole.Type = Field->getBaseType();
    Bit -= Field->getOffsetInBits();
  }
  return Whole;
}

// The variable that holds `V`, or else the one that lives at that address.
Expression variable(Value *V, bool IsAddress) {
  if (auto *Global = dyn_cast<GlobalVariable>(V)) {
    SmallVector<DIGlobalVariableExpression *> Found;
    Global->getDebugInfo(Found);
    if (!IsAddress || Found.empty())
      return {};
    return {Found[0]->getVariable()->getName().str(), Found[0]->getVariable()->getType()};
  }
  SmallVector<DbgVariableRecord *> Records;
  if (!isa<Constant>(V))
    findDbgUsers(V, Records);
  DILocalVariable *Best = nullptr;
  for (DbgVariableRecord *Record : Records) {
    DILocalVariable *Variable = Record->getVariable();
    bool IsPlain = Record->getExpression()->getNumElements() == 0 && !Record->getDebugLoc().getInlinedAt();
    if (IsPlain && (isa<AllocaInst>(V) || Record->isDbgDeclare()) == IsAddress && !isReserved(Variable->getName()) &&
        (!Best || std::pair(Variable->getLine(), Variable->getName()) < std::pair(Best->getLine(), Best->getName())))
      Best = Variable;
  }
  return Best ? Expression{Best->getName().str(), Best->getType()} : Expression{};
}

// clang names the address of a field after it, and LLVM adds digits to make that unique.
StringRef fieldName(Value *Address) {
  for (auto *Step = dyn_cast<GetElementPtrInst>(Address); Step && Step->getSourceElementType()->isStructTy();
       Step = dyn_cast<GetElementPtrInst>(Step->getPointerOperand()))
    if (StringRef Name = Step->getName().split('.').first; !Name.empty() && !isReserved(Name)) {
      StringRef Stem = Name.rtrim("0123456789");
      return Stem.empty() ? Name : Stem;
    }
  return "";
}

Expression contents(Value *Address, const DataLayout &Layout, unsigned Depth);

Expression spell(Value *V, unsigned Depth) {
  if (Expression Own = variable(V, false); !Own.Text.empty())
    return Own;
  if (auto *Load = dyn_cast<LoadInst>(V))
    return contents(Load->getPointerOperand(), Load->getDataLayout(), Depth);
  if (isa<Argument, AllocaInst>(V))
    return {V->getName().split('.').first.str()};
  // New memory goes by the name of the field that it is put in.
  if (isa<CallBase>(V))
    for (User *Use : V->users())
      if (auto *Store = dyn_cast<StoreInst>(Use); Store && Store->getValueOperand() == V)
        return contents(Store->getPointerOperand(), Store->getDataLayout(), Depth);
  return {};
}

Expression contents(Value *Address, const DataLayout &Layout, unsigned Depth) {
  APInt Offset(Layout.getIndexTypeSizeInBits(Address->getType()), 0);
  Value *Base = Address->stripAndAccumulateConstantOffsets(Layout, Offset, true);
  if (Depth == 0 || Offset.isNegative())
    return {};
  uint64_t Bit = 8 * Offset.getLimitedValue(UINT32_MAX);
  if (Expression Object = variable(Base, true); Object.Type)
    return fieldAt(Object, ".", Bit);
  Expression Pointer = spell(Base, Depth - 1);
  if (auto *Type = dyn_cast_or_null<DIDerivedType>(withoutQualifiers(Pointer.Type))) {
    bool IsReference = Type->getTag() != dwarf::DW_TAG_pointer_type;
    const char *Join = IsReference ? "." : "->";
    Expression Field = fieldAt({Pointer.Text, Type->getBaseType()}, Join, Bit);
    // clang describes a class only in the file that holds its constructor.
    auto *Record = dyn_cast_or_null<DICompositeType>(withoutQualifiers(Type->getBaseType()));
    if (StringRef Name = fieldName(Address); Record && Record->isForwardDecl() && !Name.empty())
      return {Pointer.Text + Join + Name.str()};
    if (!IsReference && Field.Text == Pointer.Text)
      Field.Text = Bit == 0 ? "*" + Field.Text : "";
    return Field;
  }
  return {fieldName(Address).str()};
}

} // namespace

extern "C" void lxform_spell(LLVMValueRef V, void (*Sink)(void *, const char *, size_t), void *To) {
  std::string Text = spell(unwrap(V), 4).Text;
  Sink(To, Text.data(), Text.size());
}

extern "C" bool lxform_is_inlined(LLVMValueRef V) {
  auto *Own = dyn_cast<Instruction>(unwrap(V));
  return Own && Own->getDebugLoc() && Own->getDebugLoc().getInlinedAt();
}
