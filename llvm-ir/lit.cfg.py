"""The files here are tests with RUN and CHECK lines. `cargo test --test it lit` runs them all.

To run one: lit -v llvm-ir/strategies/kernel.c, with LLVM 22's lit and its tools on the PATH.
"""

# lit defines `config` and `lit_config`.
# ruff: noqa: F821

import os
import shlex

import lit.formats

config.name = "lxform"
config.test_format = lit.formats.ShTest()
config.suffixes = [".ll", ".c"]
config.test_source_root = os.path.dirname(__file__)

target = os.path.join(config.test_source_root, "..", "target")
config.test_exec_root = lit_config.params.get("output", os.path.join(target, "lit"))
lxform = lit_config.params.get("lxform", os.path.join(target, "debug", "lxform"))

# Plans depend on the processor and its caches, so both are pinned. C files include no headers.
lxform, cache = shlex.quote(lxform), "--cache 32K:8:64,1M:16:64,32M:16:64"
clang = "clang --target=x86_64-linux-gnu -march=x86-64-v3 -O2 -g -Xclang -disable-llvm-passes"
config.substitutions += [
    ("%plan", f"{clang} -S -emit-llvm %s -o - | %lxform --auto --print schedule -o /dev/null 2>&1"),
    ("%explain", f"{lxform} explain {cache}"),
    ("%lxform", f"{lxform} {cache}"),
]
