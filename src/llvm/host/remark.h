// A remark as it crosses from Rust, and how a host compiler is told of it.

#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/LLVMRemarkStreamer.h"
#include "llvm/IR/Module.h"
#include "llvm/Remarks/RemarkStreamer.h"

namespace lxform {
using namespace llvm;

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

// Whether the host prints or saves the reasons for any decision.
static bool readsRemarks(const Module &M) {
  LLVMContext &Context = M.getContext();
  const DiagnosticHandler &Host = *Context.getDiagHandlerPtr();
  return Context.getLLVMRemarkStreamer() || any_of(ArrayRef<StringRef>{"lxform", "loop-interchange"}, [&](StringRef Pass) {
           return Host.isMissedOptRemarkEnabled(Pass) || Host.isAnalysisRemarkEnabled(Pass);
         });
}

// A remark goes by opt's name for its pass, or by "lxform" where only that selects it.
static std::string passName(LLVMContext &Context, const Remark &In) {
  const DiagnosticHandler &Host = *Context.getDiagHandlerPtr();
  auto IsPrinted = [&](StringRef Pass) {
    return In.Is == Passed   ? Host.isPassedOptRemarkEnabled(Pass)
           : In.Is == Missed ? Host.isMissedOptRemarkEnabled(Pass)
                             : Host.isAnalysisRemarkEnabled(Pass);
  };
  auto IsSaved = [&](StringRef Pass) {
    return Context.getMainRemarkStreamer() && Context.getMainRemarkStreamer()->matchesFilter(Pass);
  };
  bool NeedsOurs = (IsPrinted("lxform") && !IsPrinted(In.Pass)) || (IsSaved("lxform") && !IsSaved(In.Pass));
  return NeedsOurs ? "lxform" : StringRef(In.Pass).str();
}

// The host filters, prints and saves the remark as one of its own.
static void raiseRemark(Module &M, const Remark &In) {
  Function *F = M.getFunction(In.At.Function);
  if (!F || F->isDeclaration())
    return;
  LLVMContext &Context = F->getContext();
  auto Raise = [&](DiagnosticInfoIROptimization &&Out) {
    if (In.At.Count < Context.getDiagnosticsHotnessThreshold())
      return;
    if (In.At.Counted)
      Out.setHotness(In.At.Count);
    Out.insert(StringRef(In.Message));
    if (StringRef(In.Name) != "Extent")
      Context.diagnose(Out);
    else if (LLVMRemarkStreamer *Record = Context.getLLVMRemarkStreamer())
      Record->emit(Out);
  };
  std::string Pass = passName(Context, In);
  DiagnosticLocation At = locate(In.At, F->getSubprogram());
  if (In.Is == Passed)
    Raise(OptimizationRemark(Pass.c_str(), In.Name, At, &F->front()));
  else if (In.Is == Missed)
    Raise(OptimizationRemarkMissed(Pass.c_str(), In.Name, At, &F->front()));
  else
    Raise(OptimizationRemarkAnalysis(Pass.c_str(), In.Name, At, &F->front()));
}

} // namespace lxform
