// The C++ side of host.rs: a module pass, and its place in the host's pipelines.

#include "pipeline.h"

#include "llvm/IR/Module.h"
#include "llvm/Plugins/PassPlugin.h"

using namespace lxform;

static_assert(LLVM_PLUGIN_API_VERSION == 2 && sizeof(PassPluginLibraryInfo) == 5 * sizeof(void *),
              "PluginInfo in host.rs mirrors this version");

// Null parameters mean that clang scheduled the pass.
using RunPass = void (*)(LLVMModuleRef, const char *Parameters, const Tuning *);

namespace {

struct LxformPass : PassInfoMixin<LxformPass> {
  RunPass Run;
  std::optional<std::string> Parameters;
  Tuning Host;

  LxformPass(RunPass Run, std::optional<std::string> Parameters, Tuning Host = {})
      : Run(Run), Parameters(std::move(Parameters)), Host(Host) {}

  static StringRef name() { return "lxform"; }

  void printPipeline(raw_ostream &Stream, function_ref<StringRef(StringRef)>) {
    Stream << name();
    if (Parameters && !Parameters->empty())
      Stream << '<' << *Parameters << '>';
  }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    Run(wrap(&M), Parameters ? Parameters->c_str() : nullptr, &Host);
    // Even if no loop changed, declarations may have gained attributes.
    return PreservedAnalyses::none();
  }
};

} // namespace

extern "C" void lxform_register_pass(PassBuilder *Builder, RunPass Run) {
  Builder->registerPipelineParsingCallback(
      [Run](StringRef Name, ModulePassManager &Passes, ArrayRef<PassBuilder::PipelineElement>) {
        if (!Name.consume_front("lxform"))
          return false;
        if (!Name.empty() && !(Name.consume_front("<") && Name.consume_back(">")))
          return false;
        Passes.addPass(LxformPass(Run, Name.str()));
        return true;
      });
  // At the start the loops are still the ones that were written, and all of LLVM's clean-up,
  // unrolling and vectorisation is still to come.
  Tuning Host = tuningOf(*Builder);
  Builder->registerPipelineStartEPCallback([=](ModulePassManager &Passes, OptimizationLevel Level) {
    if (isForSpeed(Level))
      Passes.addPass(LxformPass(Run, std::nullopt, Host.at(Level)));
  });
}

extern "C" void lxform_raise_error(LLVMModuleRef M, const char *Message, size_t Size) {
  unwrap(M)->getContext().emitError(StringRef(Message, Size));
}
