// LLVM leaves a square root that may set errno scalar. lxform sets errno after the vectors.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: {{.*}}vectorize L1=

double sqrt(double);

void lengths(int n, double *restrict length, double *restrict x, double *restrict y) {
  for (int i = 0; i < n; i++)
    length[i] = sqrt(x[i] * x[i] + y[i] * y[i]);
}
