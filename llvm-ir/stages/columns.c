// Blocks of one matrix may keep to different columns, which takes a division to find out. An array whose rows are used
// whole leaves no columns to another, so its guard only compares addresses.
//
// RUN: clang -O2 -Xclang -disable-llvm-passes -S -emit-llvm %s -o %t.ll
// RUN: %lxform %t.ll --schedule 'block: interchange L2 L1' -S | FileCheck %s --check-prefix=BLOCK
// RUN: %lxform %t.ll --schedule 'whole: interchange L2 L1' -S | FileCheck %s --check-prefix=WHOLE --implicit-check-not=urem
// BLOCK: urem
// WHOLE: lxform.guard

void block(int n, int m, int stride, float *out, const float *in) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++)
      out[i * stride + j] = 2 * in[i * stride + j];
}

void whole(int n, int m, float *out, const float *in) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++)
      out[i * m + j] = 2 * in[i * m + j];
}
