// A call without a `funclet` bundle would be dropped from a handler, so no new loops go there.
//
// RUN: clang -x c++ --target=x86_64-pc-windows-msvc -O2 -Xclang -disable-llvm-passes -S -emit-llvm %s -o - \
// RUN:   | %lxform --auto -pass-remarks-missed=. -S 2>&1 | FileCheck %s --implicit-check-not=.lxform
// CHECK: handles exceptions in funclets

void attempt();

void recover(int n, float *__restrict a, float *__restrict b) {
  try {
    attempt();
  } catch (...) {
    for (int j = 0; j < n; j++)
      for (int i = 0; i < n; i++)
        a[i * n + j] += b[i * n + j];
  }
}
