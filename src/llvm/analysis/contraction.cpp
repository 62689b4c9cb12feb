// The C++ side of contraction.rs: tries LLVM's passes on a copy, to see which products it would fuse.

#include "llvm-c/Transforms/PassBuilder.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;
using namespace PatternMatch;

extern "C" LLVMValueRef lxform_copy_function(LLVMValueRef function);
const TargetMachine *lxform_machine_for(const Module &module);

// The passes of -O2 that share products, hoist them, or put the terms of a sum in another order. -O3
// also makes a version of a loop for each outcome of an invariant test.
static const char *const EARLY = "early-cse<memssa>,simplifycfg,instcombine<no-verify-fixpoint>,reassociate";
static const char *const HOIST = "loop-mssa(licm<no-allowspeculation>,loop-rotate,licm<allowspeculation>),simplifycfg";
static const char *const HOIST_AND_UNSWITCH =
    "loop-mssa(licm<no-allowspeculation>,loop-rotate,licm<allowspeculation>,simple-loop-unswitch<nontrivial>),"
    "simplifycfg";
static const char *const LATE =
    "instcombine<no-verify-fixpoint>,gvn,instcombine<no-verify-fixpoint>,loop-mssa(licm<allowspeculation>),"
    "simplifycfg<hoist-common-insts;sink-common-insts>,instcombine<no-verify-fixpoint>";

static void run(Function &function, const char *passes) {
  auto machine = reinterpret_cast<LLVMTargetMachineRef>(
      const_cast<TargetMachine *>(lxform_machine_for(*function.getParent())));
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  cantFail(unwrap(LLVMRunPassesOnFunction(wrap(&function), passes, machine, options)));
  LLVMDisposePassBuilderOptions(options);
}

// The operand that DAGCombiner fuses into a sum: the first product that only the sum uses, if it is
// in the same block. A product by -2 becomes a doubling before that.
static Value *fused_operand(Value *value) {
  auto *sum = dyn_cast_or_null<BinaryOperator>(value);
  if (!sum || (sum->getOpcode() != Instruction::FAdd && sum->getOpcode() != Instruction::FSub))
    return nullptr;
  auto is_local = [&](Value *term) {
    return term->hasOneUse() && cast<Instruction>(term)->getParent() == sum->getParent();
  };
  for (Value *term : sum->operands()) {
    Value *product = term;
    if (match(term, m_FNeg(m_Value(product))) && !is_local(term))
      continue;
    bool doubles = sum->getOpcode() == Instruction::FAdd && match(product, m_FMul(m_Value(), m_SpecificFP(-2)));
    if (isa<Instruction>(product) && match(product, m_FMul(m_Value(), m_Value())) && is_local(product) &&
        cast<Instruction>(product)->hasAllowContract() && !doubles)
      return term;
  }
  return nullptr;
}

static Value *without_sign(Value *term) {
  match(term, m_FNeg(m_Value(term)));
  return term;
}

namespace {
const char *const MARK = "lxform.sum";

// A sum in the copy. Handles follow a value that a pass replaces, and lose one that it deletes.
struct Watched {
  WeakTrackingVH sum, terms[2];
  bool may_be_product[2];
  // The operand that each term was when the sum was marked, or -1.
  int places[2] = {-1, -1};

  Watched(Instruction &instruction) : sum(&instruction) {
    for (int at : {0, 1}) {
      Value *term = without_sign(instruction.getOperand(at));
      terms[at] = term;
      may_be_product[at] = match(term, m_FMul(m_Value(), m_Value())) || isa<IntrinsicInst>(term);
    }
  }

  // Versions of a loop inherit metadata, where a handle stays with one of them.
  void mark(MDNode *mark) {
    auto *now = sum ? dyn_cast<BinaryOperator>(without_sign(sum)) : nullptr;
    if (!now)
      return;
    now->setMetadata(MARK, mark);
    for (int at : {0, 1})
      for (int place : {0, 1})
        if (terms[at] == without_sign(now->getOperand(place)))
          places[at] = place;
  }

  void follow(Instruction &version) {
    sum = &version;
    for (int at : {0, 1})
      if (places[at] >= 0)
        terms[at] = without_sign(version.getOperand(places[at]));
  }

  int fused() const {
    if (!sum)
      return -1;
    auto *now = dyn_cast<User>(without_sign(sum));
    Value *product = fused_operand(now);
    if (!product)
      return -1;
    // A product whose sign has moved is a new instruction, and is known by the other term.
    Value *other = without_sign(now->getOperand(now->getOperand(0) == product));
    for (int at : {0, 1})
      if (terms[at] == without_sign(product) || terms[1 - at] == other)
        return at;
    return may_be_product[0] ? 0 : 1;
  }
};
} // namespace

// Of the versions of a sum, the one that counts is in the largest loop. The others are for calls in
// which some inner loop is empty.
static void unswitch(Function &function, std::vector<Watched> &watched) {
  LLVMContext &context = function.getContext();
  for (auto [at, sum] : enumerate(watched))
    sum.mark(MDNode::get(context, ConstantAsMetadata::get(ConstantInt::get(Type::getInt64Ty(context), at))));
  run(function, HOIST_AND_UNSWITCH);

  DominatorTree dominators(function);
  LoopInfo loops(dominators);
  std::vector<unsigned> largest(watched.size());
  for (Instruction &version : instructions(function)) {
    MDNode *mark = version.getMetadata(MARK);
    Loop *loop = mark && isa<BinaryOperator>(version) ? loops.getLoopFor(version.getParent()) : nullptr;
    if (!loop)
      continue;
    size_t at = mdconst::extract<ConstantInt>(mark->getOperand(0))->getZExtValue();
    if (loop->getNumBlocks() > largest[at]) {
      largest[at] = loop->getNumBlocks();
      watched[at].follow(version);
    }
  }
}

// The SLP vectoriser joins a difference and a sum, such as the parts of a complex product, and its
// costs then decide which products are fused. The loop vectoriser's share of the same loop keeps the
// scalar choice, so no other order of the iterations is sure to round as the plain build does.
static bool pairs_products(Function &function) {
  run(function, "slp-vectorizer");
  DominatorTree dominators(function);
  LoopInfo loops(dominators);
  auto is_product = [](Value *term) { return match(without_sign(term), m_FMul(m_Value(), m_Value())); };
  return any_of(instructions(function), [&](Instruction &pair) {
    Value *first, *second;
    auto difference = m_FSub(m_Value(first), m_Value(second));
    auto sum = m_FAdd(m_Value(), m_Value());
    return (match(&pair, m_Shuffle(difference, sum)) || match(&pair, m_Shuffle(sum, difference))) &&
           loops.getLoopFor(pair.getParent()) && (is_product(first) || is_product(second));
  });
}

// For each of `sums`, the operand that is fused into it, or -1. Returns whether that is the same in
// all iterations.
extern "C" bool lxform_fused_terms(LLVMValueRef function, const LLVMValueRef *sums, size_t count,
                                   bool unswitches, int *answers) {
  Function *copy = unwrap<Function>(lxform_copy_function(function));
  // `instcombine` then rewrites no call, and so adds no constant to the module.
  copy->addFnAttr("no-builtins");
  DenseMap<Value *, Instruction *> twins;
  for (auto [block, twin_block] : zip(*unwrap<Function>(function), *copy))
    for (auto [instruction, twin] : zip(block, twin_block))
      twins[&instruction] = &twin;
  std::vector<Watched> watched;
  for (size_t at = 0; at < count; ++at)
    watched.emplace_back(*twins[unwrap(sums[at])]);

  run(*copy, EARLY);
  if (unswitches)
    unswitch(*copy, watched);
  else
    run(*copy, HOIST);
  run(*copy, LATE);
  for (size_t at = 0; at < count; ++at)
    answers[at] = watched[at].fused();
  bool is_uniform = !pairs_products(*copy);
  copy->eraseFromParent();
  return is_uniform;
}

// The C API can add fast-math flags, but not remove them.
extern "C" void lxform_forbid_contraction(LLVMValueRef instruction) {
  unwrap<Instruction>(instruction)->setHasAllowContract(false);
}
