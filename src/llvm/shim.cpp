// What LLVM's C API lacks: copying, inlining and outlining functions, and a few queries.

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/CodeExtractor.h"

using namespace llvm;

extern "C" {

LLVMValueRef lxform_copy_function(LLVMValueRef function) {
  ValueToValueMapTy map;
  return wrap(CloneFunction(unwrap<Function>(function), map));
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

bool lxform_inline_call(LLVMValueRef call) {
  CallBase &site = *unwrap<CallBase>(call);
  Function *callee = site.getCalledFunction();
  if (!callee || callee->isDeclaration() || callee->isInterposable() ||
      !isInlineViable(*callee).isSuccess() ||
      !AttributeFuncs::areInlineCompatible(*site.getCaller(), *callee))
    return false;
  InlineFunctionInfo info;
  return InlineFunction(site, info, /*MergeAttributes=*/true).isSuccess();
}

// Moves single-entry `blocks` into a new function. With `bundle`, it takes one pointer to its inputs.
LLVMValueRef lxform_outline(LLVMBasicBlockRef *blocks, size_t count, bool bundle, const char *suffix) {
  ArrayRef<BasicBlock *> body(reinterpret_cast<BasicBlock **>(blocks), count);
  CodeExtractor extractor(body, nullptr, bundle, nullptr, nullptr, nullptr, /*AllowVarArgs=*/false,
                          /*AllowAlloca=*/true, nullptr, suffix);
  CodeExtractorAnalysisCache cache(*body.front()->getParent());
  return wrap(extractor.extractCodeRegion(cache));
}

bool lxform_is_speculatable(LLVMValueRef instruction) {
  return isSafeToSpeculativelyExecute(unwrap<Instruction>(instruction));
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
}

void lxform_copy_flags(LLVMValueRef to, LLVMValueRef from) {
  if (auto *instruction = dyn_cast<Instruction>(unwrap(to)))
    instruction->copyIRFlags(unwrap(from));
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
