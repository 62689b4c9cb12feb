// The C++ side of target.rs and rounding.rs: questions to a function's code generator.

#include "llvm/ADT/StringMap.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/TargetLowering.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"

#include <mutex>

using namespace llvm;

// Mirrors `Rounding` in rounding.rs.
struct Rounding {
  bool fuses, has_excess_precision, differs_in_vectors;
};

// These mirror target.rs.
struct LaneCosts {
  double integer_product, integer_minimum, choice, masked_store;
  bool has_masks;
};
struct VectorUnit {
  uint32_t preferred_bytes, registers;
  LaneCosts lanes[4];
};

const TargetMachine *lxform_machine_for(const Module &module) {
  static std::once_flag registered;
  std::call_once(registered, [] {
    InitializeAllTargetInfos();
    InitializeAllTargets();
    InitializeAllTargetMCs();
  });
  // A target machine keeps its subtargets, which are slow to make, without a lock.
  thread_local StringMap<const TargetMachine *> machines;
  Triple triple = module.getTargetTriple();
  if (triple.str().empty())
    triple = Triple(sys::getDefaultTargetTriple());
  auto [entry, is_new] = machines.try_emplace(triple.str(), nullptr);
  std::string error;
  if (const Target *target = is_new ? TargetRegistry::lookupTarget(triple, error) : nullptr)
    entry->second = target->createTargetMachine(triple, "", "", TargetOptions(), std::nullopt);
  return entry->second;
}

// False if this LLVM has no code generator for the function's target.
extern "C" bool lxform_rounding(LLVMValueRef wrapped, LLVMTypeRef type, Rounding *answer) {
  Function &function = *unwrap<Function>(wrapped);
  const TargetMachine *machine = lxform_machine_for(*function.getParent());
  const TargetSubtargetInfo *subtarget = machine ? machine->getSubtargetImpl(function) : nullptr;
  const TargetLowering *lowering = subtarget ? subtarget->getTargetLowering() : nullptr;
  if (!lowering)
    return false;
  const Triple &triple = machine->getTargetTriple();
  EVT kind = EVT::getEVT(unwrap(type));

  // This is the question that instruction selection asks of each `llvm.fmuladd`.
  MCContext symbols(triple, machine->getMCAsmInfo(), machine->getMCRegisterInfo(), subtarget);
  MachineFunction code(function, *machine, *subtarget, symbols, 0);
  answer->fuses = lowering->isFMAFasterThanFMulAndFAdd(code, kind);

  // The x87's registers, of the classes RFP32 and RFP64, hold 80 bits whatever the type.
  auto is_on_x87 = [&](MVT held) {
    return lowering->isTypeLegal(held) &&
           StringRef(subtarget->getRegisterInfo()->getRegClassName(lowering->getRegClassFor(held))).starts_with("RFP");
  };
  answer->has_excess_precision = kind.getSizeInBits() <= 64 && is_on_x87(kind == MVT::f64 ? MVT::f64 : MVT::f32);

  // LLVM tolerates the flushing of subnormals by MVE, by NEON on Darwin and by AltiVec.
  answer->differs_in_vectors = machine->getTargetTransformInfo(function).isFPVectorizationPotentiallyUnsafe() ||
                               triple.isARM() || triple.isThumb() ||
                               (triple.isPPC() && !lowering->isTypeLegal(MVT::v2f64));
  return true;
}

// Leaves the answer as it is if this LLVM has no code generator for the function's target.
extern "C" void lxform_vector_unit(LLVMValueRef wrapped, VectorUnit *answer) {
  Function &function = *unwrap<Function>(wrapped);
  const TargetMachine *machine = lxform_machine_for(*function.getParent());
  if (!machine)
    return;
  TargetTransformInfo costs = machine->getTargetTransformInfo(function);
  const auto throughput = TargetTransformInfo::TCK_RecipThroughput;
  answer->preferred_bytes = costs.getRegisterBitWidth(TargetTransformInfo::RGK_FixedWidthVector).getFixedValue() / 8;
  answer->registers = costs.getNumberOfRegisters(costs.getRegisterClassForType(/*Vector=*/true));

  unsigned bytes = 1;
  for (LaneCosts &own : answer->lanes) {
    Type *lane = Type::getIntNTy(function.getContext(), 8 * bytes);
    Type *vector = FixedVectorType::get(lane, std::max(answer->preferred_bytes, 16u) / bytes);
    auto take = [](double &known, InstructionCost cost) {
      if (cost.isValid())
        known = std::max<double>(cost.getValue(), 1);
    };
    take(own.integer_product, costs.getArithmeticInstrCost(Instruction::Mul, vector, throughput));
    IntrinsicCostAttributes minimum(Intrinsic::smin, vector, {vector, vector});
    take(own.integer_minimum, costs.getIntrinsicInstrCost(minimum, throughput));
    take(own.choice, costs.getCmpSelInstrCost(Instruction::Select, vector, CmpInst::makeCmpResultType(vector),
                                              CmpInst::ICMP_SLT, throughput));
    MemIntrinsicCostAttributes store(Intrinsic::masked_store, vector, Align(bytes), /*AddressSpace=*/0);
    take(own.masked_store, costs.getMemIntrinsicInstrCost(store, throughput));
    own.has_masks = costs.isLegalMaskedStore(vector, Align(bytes), /*AddressSpace=*/0);
    bytes *= 2;
  }
}

// The C API can only add flags.
extern "C" void lxform_clear_fast_math_flags(LLVMValueRef instruction) {
  unwrap<Instruction>(instruction)->copyFastMathFlags(FastMathFlags());
}
