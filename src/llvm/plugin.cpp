// The C++ side of plugin.rs: a module pass, and its place in the host's pipelines.

#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Plugins/PassPlugin.h"

using namespace llvm;

static_assert(LLVM_PLUGIN_API_VERSION == 2 && sizeof(PassPluginLibraryInfo) == 5 * sizeof(void *),
              "PluginInfo in plugin.rs mirrors this version");

// Null parameters mean that clang scheduled the pass.
using RunPass = void (*)(LLVMModuleRef, const char *Parameters);

namespace {

struct LxformPass : PassInfoMixin<LxformPass> {
  RunPass Run;
  std::optional<std::string> Parameters;

  LxformPass(RunPass Run, std::optional<std::string> Parameters)
      : Run(Run), Parameters(std::move(Parameters)) {}

  static StringRef name() { return "lxform"; }

  void printPipeline(raw_ostream &Stream, function_ref<StringRef(StringRef)>) {
    Stream << name();
    if (Parameters && !Parameters->empty())
      Stream << '<' << *Parameters << '>';
  }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    Run(wrap(&M), Parameters ? Parameters->c_str() : nullptr);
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
  Builder->registerPipelineStartEPCallback([Run](ModulePassManager &Passes, OptimizationLevel Level) {
    if (Level.getSpeedupLevel() > 0 && !Level.isOptimizingForSize())
      Passes.addPass(LxformPass(Run, std::nullopt));
  });
}

extern "C" void lxform_raise_error(LLVMModuleRef M, const char *Message, size_t Size) {
  unwrap(M)->getContext().emitError(StringRef(Message, Size));
}
