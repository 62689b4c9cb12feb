// Loads the relay into rustc, whose stable releases have no option for a pass plugin.
//
// The dynamic linker puts this library before rustc's libLLVM. It stands in for one function that
// every user of a PassBuilder calls before building a pipeline, and there does what a host does for
// a plugin. It needs nothing of LLVM, so it is idle in rustup's proxy and in the linker.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>

// llvm::PassBuilder::registerModuleAnalyses(ModuleAnalysisManager &)
#define HOOK "_ZN4llvm11PassBuilder22registerModuleAnalysesERNS_15AnalysisManagerINS_6ModuleEJEEE"

// Programs that rustc starts inherit this library, and may have an LLVM of their own.
static void *relay_for_this_process(void) {
  const char *path = getenv("LXFORM_RELAY_PLUGIN");
  if (!path || !dlsym(RTLD_DEFAULT, "LLVMRustStringWriteImpl"))
    return NULL;
  return dlopen(path, RTLD_NOW);
}

void hook(void *builder, void *analyses) __asm__(HOOK);

void hook(void *builder, void *analyses) {
  void (*original)(void *, void *) = dlsym(RTLD_NEXT, HOOK);
  original(builder, analyses);
  void *relay = relay_for_this_process();
  void (*add_passes)(void *) = relay ? dlsym(relay, "lxform_register_relay") : NULL;
  if (add_passes)
    add_passes(builder);
}
