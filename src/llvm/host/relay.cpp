// The plugin that the command carries inside it, and has a compiler load.
//
// It optimises nothing itself. It sends the module to the lxform that started the compiler, and
// takes the reply only if that is whole. So a module in which no loop changes is never touched, and
// a crash costs a warning. relay.rs is the other end, and describes the messages.

#include "pipeline.h"
#include "remark.h"

#include "llvm/Analysis/CFG.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/Errno.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

using namespace lxform;

namespace {

struct Reply {
  StringRef Refusal, Bitcode;
  std::vector<Remark> Remarks;
};

// Loops for an accelerator or for the kernel's verifier obey rules that lxform does not know.
bool isForHost(const Module &M) {
  const Triple &Target = M.getTargetTriple();
  return !Target.isGPU() && !Target.isSPIROrSPIRV() && !Target.isDXIL() && !Target.isBPF();
}

bool hasLoop(const Function &F) {
  SmallVector<std::pair<const BasicBlock *, const BasicBlock *>> BackEdges;
  if (!F.isDeclaration() && !F.hasOptNone())
    FindFunctionBackedges(F, BackEdges);
  return !BackEdges.empty();
}

// ThinLTO has brought in a copy of a function that was only declared when lxform first looked.
bool callsImport(const Function &F) {
  return any_of(instructions(F), [](const Instruction &I) {
    auto *Call = dyn_cast<CallBase>(&I);
    return Call && Call->getCalledFunction() && Call->getCalledFunction()->hasAvailableExternallyLinkage();
  });
}

std::string request(const Module &M, Tuning Host, bool AfterImport) {
  std::string Bitcode, Bytes;
  raw_string_ostream BitcodeStream(Bitcode), Stream(Bytes);
  // The order of uses steers later passes, and functions that lxform leaves must not notice it.
  WriteBitcodeToFile(M, BitcodeStream, /*ShouldPreserveUseListOrder=*/true);
  bool Hotness = M.getContext().getDiagnosticsHotnessRequested();
  for (uint64_t Number : std::initializer_list<uint64_t>{Host.Vectorises, Host.Unrolls, Host.Unswitches, Hotness,
                                                         AfterImport, readsRemarks(M), Bitcode.size()})
    support::endian::write(Stream, Number, endianness::little);
  return Bytes + Bitcode;
}

// All that the socket of this name answers, which is nothing if it cannot be reached.
std::string ask(StringRef Name, StringRef Request) {
  sockaddr_un Address = {AF_UNIX, {}};
  Name = Name.take_front(sizeof Address.sun_path - 1);
  copy(Name, Address.sun_path + 1);
  socklen_t Size = offsetof(sockaddr_un, sun_path) + 1 + Name.size();
  int Socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (Socket < 0)
    return {};
  ssize_t Count = sys::RetryAfterSignal(-1, connect, Socket, reinterpret_cast<sockaddr *>(&Address), Size);
  while (Count >= 0 && !Request.empty()) {
    Count = sys::RetryAfterSignal(-1, send, Socket, Request.data(), Request.size(), MSG_NOSIGNAL);
    Request = Request.drop_front(std::max<ssize_t>(Count, 0));
  }
  std::string Bytes;
  char Chunk[1 << 14];
  while (Count > 0 && (Count = sys::RetryAfterSignal(-1, recv, Socket, &Chunk[0], sizeof Chunk, 0)) > 0)
    Bytes.append(Chunk, Count);
  close(Socket);
  return Bytes;
}

std::optional<Reply> parseReply(StringRef Bytes) {
  DataExtractor Data(Bytes, /*IsLittleEndian=*/true, /*AddressSize=*/8);
  DataExtractor::Cursor At(0);
  auto Number = [&] { return Data.getU64(At); };
  auto String = [&] { return Data.getBytes(At, Number()); };
  Reply Out;
  Out.Refusal = String();
  Out.Bitcode = String();
  for (uint64_t Left = Number(); At && Left > 0; --Left) {
    Remark &Next = Out.Remarks.emplace_back();
    for (Text *Field : {&Next.At.Function, &Next.At.File, &Next.Pass, &Next.Name, &Next.Message})
      *Field = String();
    Next.Is = Kind(Number());
    Next.At.Located = Number(), Next.At.Line = Number(), Next.At.Column = Number();
    Next.At.Counted = Number(), Next.At.Count = Number();
  }
  return errorToBool(At.takeError()) ? std::nullopt : std::optional(std::move(Out));
}

// Reads a module that is to succeed `Old`, and so takes over the names of its types.
std::unique_ptr<Module> readSuccessor(StringRef Bitcode, Module &Old) {
  std::vector<std::pair<StructType *, std::string>> Names;
  for (StructType *Type : Old.getIdentifiedStructTypes()) {
    Names.emplace_back(Type, Type->getName());
    Type->setName("");
  }
  auto New = expectedToOptional(parseBitcodeFile({Bitcode, Old.getName()}, Old.getContext()));
  if (New)
    return std::move(*New);
  for (auto &[Type, Name] : Names)
    Type->setName(Name);
  return nullptr;
}

// The host holds on to `To` itself. Module's own assignment would lose comdats and named metadata.
void moveContents(Module &From, Module &To) {
  To.dropAllReferences();
  for (GlobalValue *Old : to_vector(make_pointer_range(To.global_values()))) {
    Old->removeDeadConstantUsers();
    Old->eraseFromParent();
  }
  To.getComdatSymbolTable().clear();
  for (NamedMDNode &Old : make_early_inc_range(To.named_metadata()))
    Old.eraseFromParent();

  for (GlobalObject &Object : From.global_objects())
    if (const Comdat *Group = Object.getComdat()) {
      Object.setComdat(To.getOrInsertComdat(Group->getName()));
      Object.getComdat()->setSelectionKind(Group->getSelectionKind());
    }
  for (GlobalVariable &Variable : make_early_inc_range(From.globals()))
    Variable.removeFromParent(), To.insertGlobalVariable(&Variable);
  To.getFunctionList().splice(To.end(), From.getFunctionList());
  for (GlobalAlias &Alias : make_early_inc_range(From.aliases()))
    Alias.removeFromParent(), To.insertAlias(&Alias);
  for (GlobalIFunc &Resolved : make_early_inc_range(From.ifuncs()))
    Resolved.removeFromParent(), To.insertIFunc(&Resolved);
  for (NamedMDNode &List : From.named_metadata()) {
    NamedMDNode *Copy = To.getOrInsertNamedMetadata(List.getName());
    for (MDNode *Node : List.operands())
      Copy->addOperand(Node);
  }
}

struct RelayPass : PassInfoMixin<RelayPass> {
  std::string Socket;
  Tuning Host;
  bool AfterImport;

  RelayPass(std::string Socket, Tuning Host, bool AfterImport)
      : Socket(std::move(Socket)), Host(Host), AfterImport(AfterImport) {}

  static StringRef name() { return "lxform"; }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &Analyses) {
    auto IsWanted = [&](const Function &F) { return hasLoop(F) && (!AfterImport || callsImport(F)); };
    if (!isForHost(M) || none_of(M, IsWanted))
      return PreservedAnalyses::all();
    std::string Bytes = ask(Socket, request(M, Host, AfterImport));
    std::optional<Reply> Answer = parseReply(Bytes);
    std::unique_ptr<Module> New;
    if (!Answer || (!Answer->Bitcode.empty() && !(New = readSuccessor(Answer->Bitcode, M)))) {
      // Not one of the host's diagnostics, which -Werror would make fatal.
      errs() << "lxform: warning: compiling " + M.getSourceFileName() + " with its loops as they are\n";
      return PreservedAnalyses::all();
    }
    if (!Answer->Refusal.empty())
      M.getContext().emitError("lxform: " + Answer->Refusal);
    for (const Remark &Next : Answer->Remarks)
      raiseRemark(M, Next);
    if (!New)
      return PreservedAnalyses::all();
    Analyses.invalidate(M, PreservedAnalyses::none());
    moveContents(*New, M);
    return PreservedAnalyses::none();
  }
};

// Takes the wrapper's arguments out of the command lines that -frecord-command-line and
// -grecord-command-line put in the object.
struct UnrecordPass : PassInfoMixin<UnrecordPass> {
  std::string Added;

  UnrecordPass(std::string Added) : Added(std::move(Added)) {}

  static StringRef name() { return "lxform-unrecord"; }
  static bool isRequired() { return true; }

  void unrecord(MDNode &Holder) {
    for (unsigned At = 0; At < Holder.getNumOperands(); ++At) {
      auto *Line = dyn_cast_or_null<MDString>(Holder.getOperand(At).get());
      if (!Line || !Line->getString().contains(Added))
        continue;
      auto [Before, After] = Line->getString().split(Added);
      Holder.replaceOperandWith(At, MDString::get(Holder.getContext(), (Before + After).str()));
    }
  }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    for (StringRef Name : {"llvm.commandline", "llvm.dbg.cu"})
      if (NamedMDNode *List = M.getNamedMetadata(Name))
        for (MDNode *Holder : List->operands())
          unrecord(*Holder);
    return PreservedAnalyses::all();
  }
};

void registerPasses(PassBuilder &Builder) {
  Tuning Host = tuningOf(Builder);
  auto AddRelay = [Host](ModulePassManager &Passes, OptimizationLevel Level, bool AfterImport) {
    if (const char *Socket = getenv("LXFORM_RELAY_SOCKET"); Socket && isForSpeed(Level))
      // At -O1 the host's own choices say nothing of the user's, and the wrapper reads the flags.
      Passes.addPass(RelayPass(Socket, Level.getSpeedupLevel() > 1 ? Host.at(Level) : Tuning(), AfterImport));
  };
  Builder.registerPipelineStartEPCallback([=](ModulePassManager &Passes, OptimizationLevel Level) {
    if (const char *Added = getenv("LXFORM_RELAY_ARGUMENTS"))
      Passes.addPass(UnrecordPass(Added));
    AddRelay(Passes, Level, false);
  });
  // rustc puts the methods of an iterator in another code-generation unit than the loop over it.
  Builder.registerPipelineEarlySimplificationEPCallback(
      [=](ModulePassManager &Passes, OptimizationLevel Level, ThinOrFullLTOPhase Phase) {
        if (Phase == ThinOrFullLTOPhase::ThinLTOPostLink)
          AddRelay(Passes, Level, true);
      });
}

} // namespace

extern "C" PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "lxform", "relay", registerPasses};
}

// For preload.c.
extern "C" void lxform_register_relay(PassBuilder *Builder) { registerPasses(*Builder); }
