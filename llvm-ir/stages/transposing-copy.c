// A tile that is packed across its rows goes through registers in square blocks.
//
// RUN: clang --target=x86_64-linux-gnu -march=x86-64-v3 -O2 -Xclang -disable-llvm-passes -S -emit-llvm %s -o - \
// RUN:   | %lxform --schedule 'tile L1=32 L2=32; pack L2t S1.1' -S | FileCheck %s
//
// CHECK-COUNT-8:  load <8 x float>
// CHECK-COUNT-24: shufflevector <8 x float>
// CHECK-COUNT-8:  store <8 x float>

void transpose(int n, float to[restrict][n], float from[restrict][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      to[i][j] = from[j][i];
}
