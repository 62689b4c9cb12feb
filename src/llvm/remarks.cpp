// The C++ side of remarks.rs: LLVM's C API can read remarks, but neither write nor raise them.

#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/BranchProbabilityInfo.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Module.h"
#include "llvm/Remarks/Remark.h"
#include "llvm/Remarks/RemarkSerializer.h"

using namespace llvm;

namespace lxform {

// The mirrors of these types are in remarks.rs.
struct Text {
  const char *Data;
  size_t Size;
  Text(StringRef S = "") : Data(S.data()), Size(S.size()) {}
  operator StringRef() const { return {Data, Size}; }
};

struct Place {
  Text Function, File;
  uint32_t Line = 0, Column = 0;
  bool Located = false, Counted = false;
  uint64_t Count = 0;
};

enum Kind : uint32_t { Passed, Missed, Analysis };

struct Remark {
  Place At;
  Text Pass, Name, Message;
  Kind Is;
};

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

static DiagnosticLocation locate(const Place &At, DISubprogram *Function) {
  if (!At.Located || !Function)
    return {};
  LLVMContext &Context = Function->getContext();
  DILocalScope *Scope = Function;
  if (Function->getFilename() != StringRef(At.File)) {
    DIFile *File = DIFile::get(Context, At.File, Function->getDirectory());
    Scope = DILexicalBlockFile::get(Context, Function, File, 0);
  }
  return DebugLoc(DILocation::get(Context, At.Line, At.Column, Scope));
}

extern "C" void lxform_raise_remark(LLVMModuleRef M, const Remark *In) {
  Function *F = unwrap(M)->getFunction(In->At.Function);
  if (!F || F->isDeclaration())
    return;
  LLVMContext &Context = F->getContext();
  auto Raise = [&](DiagnosticInfoIROptimization &&Out) {
    if (In->At.Count < Context.getDiagnosticsHotnessThreshold())
      return;
    if (In->At.Counted)
      Out.setHotness(In->At.Count);
    Out.insert(StringRef(In->Message));
    Context.diagnose(Out);
  };
  std::string Pass = StringRef(In->Pass).str();
  DiagnosticLocation At = locate(In->At, F->getSubprogram());
  if (In->Is == Passed)
    Raise(OptimizationRemark(Pass.c_str(), In->Name, At, &F->front()));
  else if (In->Is == Missed)
    Raise(OptimizationRemarkMissed(Pass.c_str(), In->Name, At, &F->front()));
  else
    Raise(OptimizationRemarkAnalysis(Pass.c_str(), In->Name, At, &F->front()));
}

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
