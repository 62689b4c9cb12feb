// A register tile on the diagonal has another mask in each of its rows. Yet each packed vector is cleared of unset lanes
// only once.
//
// RUN: clang -O2 --target=x86_64-linux-gnu -Xclang -disable-llvm-passes -S -emit-llvm %s -o - \
// RUN:   | %lxform --auto | opt -O3 -S | FileCheck %s
//
// CHECK-COUNT-2: select <2 x i1> {{.*}}, <2 x double> {{%.*}}, <2 x double> zeroinitializer
// CHECK-NOT:     select <2 x i1> {{.*}}, <2 x double> {{%.*}}, <2 x double> zeroinitializer

void gram(int n, int p, const double *a, const double *b, double *c) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++) {
      double s = 0;
      for (int k = 0; k < p; k++)
        s += a[i * p + k] * b[k * n + j];
      c[i * n + j] = s;
    }
}
