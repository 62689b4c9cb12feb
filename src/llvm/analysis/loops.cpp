// LLVM's analyses and utilities for one loop, which is named by its header.

#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/BasicAliasAnalysis.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Analysis/TypeBasedAliasAnalysis.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/UnrollLoop.h"

using namespace llvm;

namespace {

struct Analyses {
  TargetLibraryInfoImpl target;
  TargetLibraryInfo library;
  AssumptionCache assumptions;
  DominatorTree dominators;
  LoopInfo loops;
  ScalarEvolution evolution;

  explicit Analyses(Function &function)
      : target(function.getParent()->getTargetTriple()), library(target, &function), assumptions(function),
        dominators(function), loops(dominators), evolution(function, library, assumptions, dominators, loops) {}
};

} // namespace

extern "C" {

// How often each of these headers runs when its loop is entered, or 0 if that is no small constant.
void lxform_trip_counts(LLVMBasicBlockRef *headers, size_t count, unsigned *trips) {
  Analyses analyses(*unwrap(headers[0])->getParent());
  for (size_t at = 0; at < count; at++) {
    Loop *loop = analyses.loops.getLoopFor(unwrap(headers[at]));
    trips[at] = loop ? analyses.evolution.getSmallConstantTripCount(loop) : 0;
  }
}

// Whether anything in a loop may write what `load` reads.
bool lxform_may_change(LLVMBasicBlockRef header, LLVMValueRef load) {
  Function &function = *unwrap(header)->getParent();
  Analyses analyses(function);
  BasicAAResult basic(function.getDataLayout(), function, analyses.library, analyses.assumptions,
                      &analyses.dominators);
  TypeBasedAAResult types(/*UsingTypeSanitizer=*/false);
  AAResults aliases(analyses.library);
  aliases.addAAResult(basic);
  aliases.addAAResult(types);
  Loop *loop = analyses.loops.getLoopFor(unwrap(header));
  MemoryLocation cell = MemoryLocation::get(unwrap<LoadInst>(load));
  return !loop || any_of(loop->blocks(), [&](BasicBlock *block) { return aliases.canBasicBlockModify(*block, cell); });
}

// Copies the blocks of a loop, with `ends[1]` in place of the preheader `ends[0]`, and `ends[3]` in
// place of the exit `ends[2]`. Replaces each of `values` by its copy.
void lxform_copy_loop(LLVMBasicBlockRef *originals, size_t blocks, LLVMBasicBlockRef *ends, LLVMValueRef *values,
                      size_t count) {
  ValueToValueMapTy copies;
  SmallVector<BasicBlock *> added;
  SmallVector<MDNode *> scopes;
  for (size_t at = 0; at < blocks; at++) {
    BasicBlock *block = unwrap(originals[at]);
    identifyNoAliasScopesToClone({block}, scopes);
    added.push_back(CloneBasicBlock(block, copies, "", block->getParent()));
    added.back()->moveBefore(unwrap(ends[3]));
    copies[block] = added.back();
  }
  copies[unwrap(ends[0])] = unwrap(ends[1]);
  copies[unwrap(ends[2])] = unwrap(ends[3]);
  remapInstructionsInBlocks(added, copies);
  cloneAndAdaptNoAliasScopes(scopes, added, added[0]->getContext(), "rows");
  for (size_t at = 0; at < count; at++)
    values[at] = wrap(&*copies[unwrap(values[at])]);
}

// Replaces each loop that has a constant trip count by copies of its body. Inner loops come first.
void lxform_unroll_fully(LLVMBasicBlockRef *headers, size_t count) {
  Function &function = *unwrap(headers[0])->getParent();
  Analyses analyses(function);
  TargetTransformInfo costs(function.getDataLayout());
  SmallVector<Loop *> loops;
  for (size_t at = 0; at < count; at++)
    loops.push_back(analyses.loops.getLoopFor(unwrap(headers[at])));
  for (Loop *loop : loops) {
    UnrollLoopOptions options{};
    options.Count = loop ? analyses.evolution.getSmallConstantTripCount(loop) : 0;
    if (options.Count > 0)
      UnrollLoop(loop, options, &analyses.loops, &analyses.evolution, &analyses.dominators, &analyses.assumptions,
                 &costs, /*ORE=*/nullptr, /*PreserveLCSSA=*/true);
  }
}
}
