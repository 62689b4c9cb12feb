// What LLVM's C API lacks: copying, inlining and outlining functions, and a few queries.

#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/CaptureTracking.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/TypeBasedAliasAnalysis.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/CodeExtractor.h"

using namespace llvm;

extern "C" {

// The copy has the same subprogram, since static variables and local types name that as their scope.
LLVMValueRef lxform_copy_function(LLVMValueRef function) {
  Function &from = *unwrap<Function>(function);
  Function *to = Function::Create(from.getFunctionType(), from.getLinkage(), from.getAddressSpace(),
                                  from.getName() + ".copy", from.getParent());
  to->copyAttributesFrom(&from);
  to->copyMetadata(&from, 0);
  ValueToValueMapTy map;
  for (auto [old, now] : zip(from.args(), to->args())) {
    now.setName(old.getName());
    map[&old] = &now;
  }
  SmallVector<ReturnInst *> returns;
  CloneFunctionBodyInto(*to, from, map, RF_NoModuleLevelChanges, returns);
  DenseMap<DIAssignID *, DIAssignID *> assignments;
  for (Instruction &instruction : instructions(*to))
    at::remapAssignID(assignments, instruction);
  return wrap(to);
}

// Gives `function` the body and attributes of `copy`, and deletes `copy`.
void lxform_adopt_body(LLVMValueRef function, LLVMValueRef copy) {
  Function *to = unwrap<Function>(function), *from = unwrap<Function>(copy);
  to->dropAllReferences();
  to->splice(to->end(), from);
  for (auto [old, now] : zip(from->args(), to->args()))
    old.replaceAllUsesWith(&now);
  to->copyMetadata(from, 0);
  to->setAttributes(from->getAttributes());
  if (from->hasPersonalityFn())
    to->setPersonalityFn(from->getPersonalityFn());
  if (from->hasPrefixData())
    to->setPrefixData(from->getPrefixData());
  if (from->hasPrologueData())
    to->setPrologueData(from->getPrologueData());
  from->eraseFromParent();
}

bool lxform_can_forward_arguments(LLVMValueRef wrapped) {
  Function &function = *unwrap<Function>(wrapped);
  auto is_special = [](Argument &argument) {
    return argument.hasPassPointeeByValueCopyAttr() || argument.hasSwiftErrorAttr();
  };
  return !function.isVarArg() && none_of(function.args(), is_special) && !function.hasPrefixData() &&
         !function.hasPrologueData() && !function.isPresplitCoroutine() &&
         is_contained({CallingConv::C, CallingConv::Fast}, function.getCallingConv());
}

LLVMValueRef lxform_restart_from(LLVMValueRef wrapped, LLVMBasicBlockRef *blocks, size_t count) {
  Function &function = *unwrap<Function>(wrapped), &copy = *unwrap(*blocks)->getParent();
  ValueToValueMapTy map;
  Function *clone = CloneFunction(&function, map);
  clone->setComdat(nullptr);
  clone->setDLLStorageClass(GlobalValue::DefaultStorageClass);
  clone->setLinkage(GlobalValue::InternalLinkage);
  // The rest describes the function's symbol.
  SmallVector<std::pair<unsigned, MDNode *>> attached;
  clone->getAllMetadata(attached);
  for (unsigned kind : make_first_range(attached))
    if (kind != LLVMContext::MD_dbg && kind != LLVMContext::MD_prof)
      clone->eraseMetadata(kind);

  SmallVector<Value *> arguments(make_pointer_range(copy.args()));
  for (BasicBlock *block : ArrayRef(reinterpret_cast<BasicBlock **>(blocks), count)) {
    for (BasicBlock *next : successors(block))
      next->removePredecessor(block, /*KeepOneInputPHIs=*/true);
    block->getTerminator()->eraseFromParent();
    IRBuilder<> builder(block);
    if (DISubprogram *scope = function.getSubprogram())
      builder.SetCurrentDebugLocation(DILocation::get(copy.getContext(), scope->getScopeLine(), 0, scope));
    CallInst *call = builder.CreateCall(clone, arguments);
    call->setCallingConv(clone->getCallingConv());
    call->setAttributes(clone->getAttributes().removeFnAttributes(copy.getContext()));
    call->getType()->isVoidTy() ? builder.CreateRetVoid() : builder.CreateRet(call);
  }
  EliminateUnreachableBlocks(copy);
  return wrap(clone);
}

bool lxform_has_side_effects(LLVMValueRef instruction) {
  return unwrap<Instruction>(instruction)->mayHaveSideEffects();
}

bool lxform_inline_call(LLVMValueRef call) {
  CallBase &site = *unwrap<CallBase>(call);
  Function *callee = site.getCalledFunction();
  if (!callee || callee->isDeclaration() || callee->isInterposable() ||
      site.getAttributes().hasFnAttr(Attribute::NoInline) || !isInlineViable(*callee).isSuccess() ||
      !AttributeFuncs::areInlineCompatible(*site.getCaller(), *callee))
    return false;
  // On another target the same code may round otherwise, or not compile.
  for (StringRef key : {"target-cpu", "target-features"})
    if (site.getCaller()->getFnAttribute(key) != callee->getFnAttribute(key))
      return false;
  InlineFunctionInfo info;
  return InlineFunction(site, info, /*MergeAttributes=*/true).isSuccess();
}

// Replaces a switch by one test and branch for each place that it may go to.
void lxform_branch_instead(LLVMValueRef instruction) {
  SwitchInst *choice = unwrap<SwitchInst>(instruction);
  BasicBlock *from = choice->getParent(), *otherwise = choice->getDefaultDest();
  MapVector<BasicBlock *, SmallVector<Value *>> ways;
  for (auto it : choice->cases())
    if (it.getCaseSuccessor() != otherwise)
      ways[it.getCaseSuccessor()].push_back(it.getCaseValue());
  if (ways.empty())
    return;
  if (choice->defaultDestUnreachable() && otherwise->phis().empty()) {
    otherwise = ways.back().first;
    ways.pop_back();
  }
  auto arrive = [from](BasicBlock *to, BasicBlock *now) {
    for (PHINode &phi : to->phis()) {
      Value *value = phi.getIncomingValueForBlock(from);
      phi.removeIncomingValueIf([&](unsigned at) { return phi.getIncomingBlock(at) == from; }, false);
      phi.addIncoming(value, now);
    }
  };
  IRBuilder<> builder(choice);
  for (auto &[to, values] : ways) {
    SmallVector<Value *> tests;
    for (Value *value : values)
      tests.push_back(builder.CreateICmpEQ(choice->getCondition(), value));
    BasicBlock *here = builder.GetInsertBlock();
    BasicBlock *next = BasicBlock::Create(from->getContext(), "case", from->getParent(), here->getNextNode());
    builder.CreateCondBr(builder.CreateOr(tests), to, next);
    arrive(to, here);
    builder.SetInsertPoint(next);
  }
  builder.CreateBr(otherwise);
  arrive(otherwise, builder.GetInsertBlock());
  choice->eraseFromParent();
}

// The least and greatest value, read as signed, that an integer of up to 64 bits can have.
void lxform_range(LLVMValueRef value, LLVMModuleRef module, int64_t *bounds) {
  SimplifyQuery query(unwrap(module)->getDataLayout());
  ConstantRange range = computeConstantRangeIncludingKnownBits(unwrap(value), /*ForSigned=*/true, query);
  bounds[0] = range.getSignedMin().getSExtValue();
  bounds[1] = range.getSignedMax().getSExtValue();
}

// Moves single-entry `blocks` into a new function. With `bundle`, it takes one pointer to its inputs.
LLVMValueRef lxform_outline(LLVMBasicBlockRef *blocks, size_t count, bool bundle, const char *suffix) {
  ArrayRef<BasicBlock *> body(reinterpret_cast<BasicBlock **>(blocks), count);
  CodeExtractor extractor(body, nullptr, bundle, nullptr, nullptr, nullptr, /*AllowVarArgs=*/false,
                          /*AllowAlloca=*/true, nullptr, suffix);
  CodeExtractorAnalysisCache cache(*body.front()->getParent());
  return wrap(extractor.extractCodeRegion(cache));
}

// Adds the functions that `text` defines, with internal linkage.
void lxform_link_privately(LLVMModuleRef module, const char *text) {
  Module &host = *unwrap(module);
  LLVMContext &context = host.getContext();
  // Inside clang the context drops names, and then it reads no text.
  bool discards = context.shouldDiscardValueNames();
  context.setDiscardValueNames(false);
  SMDiagnostic error;
  std::unique_ptr<Module> guest = parseAssemblyString(text, error, context);
  context.setDiscardValueNames(discards);
  if (!guest)
    return;
  guest->setDataLayout(host.getDataLayout());
  guest->setTargetTriple(host.getTargetTriple());
  Linker::linkModules(host, std::move(guest), Linker::None, [](Module &linked, const StringSet<> &names) {
    for (const auto &name : names)
      if (Function *function = linked.getFunction(name.getKey()); function && !function->isDeclaration())
        function->setLinkage(GlobalValue::InternalLinkage);
  });
}

LLVMValueRef lxform_symbol(LLVMModuleRef module, const char *name) {
  return wrap(unwrap(module)->getNamedValue(name));
}

bool lxform_is_speculatable(LLVMValueRef instruction) {
  return isSafeToSpeculativelyExecute(unwrap<Instruction>(instruction));
}

bool lxform_is_allocation(LLVMValueRef value) { return isNoAliasCall(unwrap(value)); }

bool lxform_may_be_captured(LLVMValueRef pointer) {
  return PointerMayBeCaptured(unwrap(pointer), /*ReturnCaptures=*/false, /*MaxUsesToExplore=*/1024);
}

bool lxform_same_operation(LLVMValueRef first, LLVMValueRef second) {
  return unwrap<Instruction>(first)->isSameOperationAs(unwrap<Instruction>(second));
}

// Whether the type tags of two loads or stores show that they touch no byte in common.
bool lxform_types_differ(LLVMValueRef first, LLVMValueRef second) {
  Instruction *a = unwrap<Instruction>(first), *b = unwrap<Instruction>(second);
  if (!getLoadStorePointerOperand(a) || !getLoadStorePointerOperand(b))
    return false;
  TargetLibraryInfoImpl none(a->getModule()->getTargetTriple());
  TargetLibraryInfo library(none);
  TypeBasedAAResult tags(a->getFunction()->hasFnAttribute(Attribute::SanitizeType));
  AAResults results(library);
  SimpleAAQueryInfo query(results);
  return tags.alias(MemoryLocation::get(a), MemoryLocation::get(b), query, nullptr) == AliasResult::NoAlias;
}

// 0: touches no memory. 1: writes errno at most. 2: anything else, or it may not return.
int lxform_call_effect(LLVMValueRef call) {
  CallBase &site = *unwrap<CallBase>(call);
  if (site.mayThrow() || !site.willReturn() || site.isConvergent() || site.isInlineAsm() ||
      site.hasOperandBundles())
    return 2;
  MemoryEffects effects = site.getMemoryEffects();
  if (effects.doesNotAccessMemory())
    return 0;
  return effects.onlyAccessesErrnoMem() && effects.onlyWritesMemory() ? 1 : 2;
}

void lxform_drop_poison_flags(LLVMValueRef instruction) {
  unwrap<Instruction>(instruction)->dropPoisonGeneratingAnnotations();
  unwrap<Instruction>(instruction)->dropUBImplyingAttrsAndMetadata();
}

void lxform_copy_flags(LLVMValueRef to, LLVMValueRef from) {
  if (auto *instruction = dyn_cast<Instruction>(unwrap(to)))
    instruction->copyIRFlags(unwrap(from));
}

// Bit 0: nsw. Bit 1: nuw, or nneg.
unsigned lxform_wrap_flags(LLVMValueRef value) {
  if (auto *it = dyn_cast<OverflowingBinaryOperator>(unwrap(value)))
    return it->hasNoSignedWrap() | it->hasNoUnsignedWrap() << 1;
  if (auto *it = dyn_cast<TruncInst>(unwrap(value)))
    return it->hasNoSignedWrap() | it->hasNoUnsignedWrap() << 1;
  if (auto *it = dyn_cast<PossiblyDisjointInst>(unwrap(value)))
    return it->isDisjoint() ? 3 : 0;
  if (auto *it = dyn_cast<PossiblyNonNegInst>(unwrap(value)))
    return it->hasNonNeg() << 1;
  return 0;
}

bool lxform_has_fixed_size(LLVMTypeRef type) {
  return unwrap(type)->isSized() && !unwrap(type)->isScalableTy();
}

// The byte that a constant repeats, or -1.
int lxform_constant_byte(LLVMValueRef value, LLVMModuleRef module) {
  auto *byte = dyn_cast_or_null<ConstantInt>(isBytewiseValue(unwrap(value), unwrap(module)->getDataLayout()));
  return byte ? int(byte->getZExtValue()) : -1;
}

const char *lxform_intrinsic_name(unsigned id, size_t *length) {
  StringRef name = Intrinsic::getBaseName(id);
  *length = name.size();
  return name.data();
}

// Replaces each of `blocks`, in that array, by a copy.
void lxform_copy_blocks(LLVMBasicBlockRef *blocks, size_t count) {
  ValueToValueMapTy map;
  SmallVector<BasicBlock *> copies;
  for (LLVMBasicBlockRef &slot : MutableArrayRef(blocks, count)) {
    BasicBlock *block = unwrap(slot);
    copies.push_back(CloneBasicBlock(block, map, ".copy", block->getParent()));
    map[block] = copies.back();
    slot = wrap(copies.back());
  }
  remapInstructionsInBlocks(copies, map);
}

LLVMBasicBlockRef lxform_split_before(LLVMValueRef instruction) {
  Instruction *first = unwrap<Instruction>(instruction);
  return wrap(first->getParent()->splitBasicBlock(first));
}

LLVMMetadataRef lxform_distinct_node(LLVMContextRef context, LLVMMetadataRef *operands, size_t count,
                                     bool names_itself) {
  SmallVector<Metadata *> all(names_itself, nullptr);
  all.append(unwrap(operands), unwrap(operands) + count);
  MDNode *node = MDNode::getDistinct(*unwrap(context), all);
  if (names_itself)
    node->replaceOperandWith(0, node);
  return wrap(node);
}

// The source name of the variable that `value` holds or, for a global, is.
const char *lxform_variable_name(LLVMValueRef value, size_t *length) {
  StringRef name;
  if (auto *global = dyn_cast<GlobalVariable>(unwrap(value))) {
    SmallVector<DIGlobalVariableExpression *> found;
    global->getDebugInfo(found);
    if (!found.empty())
      name = found.front()->getVariable()->getName();
  } else if (!isa<Constant>(unwrap(value))) {
    SmallVector<DbgVariableRecord *> found;
    findDbgUsers(unwrap(value), found);
    // The variable declared first; later ones are copies of it.
    DILocalVariable *best = nullptr;
    auto rank = [](DILocalVariable *it) { return std::tuple(!it->isParameter(), it->getLine(), it->getName()); };
    for (DbgVariableRecord *record : found) {
      DILocalVariable *variable = record->getVariable();
      bool plain = record->getExpression()->getNumElements() == 0 && !variable->getName().starts_with("__");
      if (plain && !record->getDebugLoc().getInlinedAt() && (!best || rank(variable) < rank(best)))
        best = variable;
    }
    if (best)
      name = best->getName();
  }
  *length = name.size();
  return name.data();
}
}
