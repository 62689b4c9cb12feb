// The C++ side of remarks.rs: LLVM's C API can read remarks, but neither write nor raise them.
// The other functions that return text are here too.

#include "remark.h"

#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/BranchProbabilityInfo.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/Dominators.h"
#include "llvm/Remarks/Remark.h"
#include "llvm/Remarks/RemarkSerializer.h"

using namespace llvm;

namespace lxform {

using TextSink = void (*)(void *, const char *, size_t);
using SiteSink = void (*)(void *, const Place *, uint32_t Depth, bool IsLoop);

} // namespace lxform

using namespace lxform;

extern "C" void lxform_producer(const char *Data, size_t Size, TextSink Sink, void *To) {
  auto Producer = getBitcodeProducerString(MemoryBufferRef({Data, Size}, ""));
  if (!Producer)
    return consumeError(Producer.takeError());
  Sink(To, Producer->data(), Producer->size());
}

extern "C" void lxform_write_exact_bitcode(LLVMModuleRef M, TextSink Sink, void *To) {
  std::string Bytes;
  raw_string_ostream Stream(Bytes);
  WriteBitcodeToFile(*unwrap(M), Stream, /*ShouldPreserveUseListOrder=*/true);
  Sink(To, Bytes.data(), Bytes.size());
}

extern "C" void lxform_demangle(const char *Data, size_t Size, TextSink Sink, void *To) {
  std::string Name = demangle({Data, Size});
  Sink(To, Name.data(), Name.size());
}

extern "C" void lxform_serialise_remarks(const Remark *All, size_t Count, bool Bitstream,
                                         TextSink Sink, void *To) {
  std::string Bytes;
  raw_string_ostream Stream(Bytes);
  auto Format = Bitstream ? remarks::Format::Bitstream : remarks::Format::YAML;
  auto Serialiser = cantFail(remarks::createRemarkSerializer(Format, Stream));
  for (const Remark &In : ArrayRef(All, Count)) {
    remarks::Remark Out;
    Out.RemarkType = In.Is == Passed   ? remarks::Type::Passed
                     : In.Is == Missed ? remarks::Type::Missed
                                       : remarks::Type::Analysis;
    Out.PassName = In.Pass;
    Out.RemarkName = In.Name;
    Out.FunctionName = In.At.Function;
    if (In.At.Located)
      Out.Loc = remarks::RemarkLocation{In.At.File, In.At.Line, In.At.Column};
    if (In.At.Counted)
      Out.Hotness = In.At.Count;
    Out.Args.emplace_back("String", In.Message);
    Serialiser->emit(Out);
  }
  Serialiser->finalize();
  Serialiser.reset();
  Sink(To, Bytes.data(), Bytes.size());
}

extern "C" void lxform_raise_remark(LLVMModuleRef M, const Remark *In) { raiseRemark(*unwrap(M), *In); }

extern "C" bool lxform_reads_remarks(LLVMModuleRef M) { return readsRemarks(*unwrap(M)); }

extern "C" bool lxform_wants_hotness(LLVMModuleRef M) {
  return unwrap(M)->getContext().getDiagnosticsHotnessRequested();
}

// Reports each loop in preorder, followed by the calls directly inside it.
extern "C" void lxform_visit_sites(LLVMModuleRef M, SiteSink Sink, void *To) {
  for (Function &F : *unwrap(M)) {
    if (F.isDeclaration())
      continue;
    DominatorTree Dominators(F);
    LoopInfo Loops(Dominators);
    BranchProbabilityInfo Branches;
    BlockFrequencyInfo Frequencies;
    if (F.hasProfileData()) {
      Branches.calculate(F, Loops, nullptr, &Dominators, nullptr);
      Frequencies.calculate(F, Branches, Loops);
    }
    auto Report = [&](const DebugLoc &Source, const BasicBlock *Block, bool IsLoop) {
      Place At{F.getName(), {}};
      if (Source)
        At = {F.getName(), Source->getFilename(), Source.getLine(), Source.getCol(), true};
      if (auto Count = Frequencies.getBlockProfileCount(Block))
        At.Counted = true, At.Count = *Count;
      Sink(To, &At, Loops.getLoopDepth(Block), IsLoop);
    };
    for (Loop *L : Loops.getLoopsInPreorder()) {
      Report(L->getStartLoc(), L->getHeader(), true);
      for (BasicBlock *Block : L->blocks())
        if (Loops.getLoopFor(Block) == L)
          for (Instruction &I : *Block)
            if (isa<CallBase>(I) && I.getDebugLoc())
              Report(I.getDebugLoc(), Block, false);
    }
  }
}
