// The C++ side of contraction.rs: tries LLVM's passes on a copy, to see which products it would fuse.

#include "llvm-c/Transforms/PassBuilder.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;
using namespace PatternMatch;

extern "C" LLVMValueRef lxform_copy_function(LLVMValueRef function);

// Those of -O2 that share products, hoist them, or put the terms of a sum in another order.
static const char *const PASSES =
    "early-cse<memssa>,simplifycfg,instcombine<no-verify-fixpoint>,reassociate,"
    "loop-mssa(licm<no-allowspeculation>,loop-rotate,licm<allowspeculation>),simplifycfg,"
    "instcombine<no-verify-fixpoint>,gvn,instcombine<no-verify-fixpoint>,loop-mssa(licm<allowspeculation>),"
    "simplifycfg,instcombine<no-verify-fixpoint>";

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
// A sum in the copy. Handles follow a value that a pass replaces, and lose one that it deletes.
struct Watched {
  WeakTrackingVH sum, terms[2];
  bool may_be_product[2];

  Watched(Instruction &instruction) : sum(&instruction) {
    for (int at : {0, 1}) {
      Value *term = without_sign(instruction.getOperand(at));
      terms[at] = term;
      may_be_product[at] = match(term, m_FMul(m_Value(), m_Value())) || isa<IntrinsicInst>(term);
    }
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

// For each of `sums`, the operand that is fused into it, or -1.
extern "C" void lxform_fused_terms(LLVMValueRef function, const LLVMValueRef *sums, size_t count, int *answers) {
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

  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  cantFail(unwrap(LLVMRunPassesOnFunction(wrap(copy), PASSES, nullptr, options)));
  LLVMDisposePassBuilderOptions(options);
  for (size_t at = 0; at < count; ++at)
    answers[at] = watched[at].fused();
  copy->eraseFromParent();
}

// The C API can add fast-math flags, but not remove them.
extern "C" void lxform_forbid_contraction(LLVMValueRef instruction) {
  unwrap<Instruction>(instruction)->setHasAllowContract(false);
}
