// What both plugins ask of the host's pipeline: whether to run in it, and what it would not do itself.

#include "llvm/Passes/PassBuilder.h"

namespace lxform {
using namespace llvm;

// Builds for debugging or for size keep their loops.
static bool isForSpeed(OptimizationLevel Level) {
  return Level.getSpeedupLevel() > 0 && !Level.isOptimizingForSize();
}

// The mirror of this type is in host.rs.
struct Tuning {
  bool Vectorises = true, Unrolls = true, Unswitches = false;

  Tuning at(OptimizationLevel Level) const { return {Vectorises, Unrolls, Level == OptimizationLevel::O3}; }
};

// -fno-vectorize and -fno-unroll-loops leave no mark in the IR, and PassBuilder has no getter for
// them. An explicit instantiation may name a private member ([temp.spec.general]).
using TuningMember = PipelineTuningOptions PassBuilder::*;
TuningMember tuningMember();
template <TuningMember Member> struct Exposed {
  friend TuningMember tuningMember() { return Member; }
};
template struct Exposed<&PassBuilder::PTO>;

static Tuning tuningOf(const PassBuilder &Builder) {
  const PipelineTuningOptions &Options = Builder.*tuningMember();
  return {Options.LoopVectorization, Options.LoopUnrolling};
}

} // namespace lxform
