// Matrices that are too small to repay packing get register tiles without it.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: cutoff {{.*}}; limit L1={{.*}}; vectorize L2=8; otherwise L1; cutoff {{.*}}; pack

void multiply(int n, const float *a, const float *b, float *c) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      float sum = 0;
      for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
      c[i * n + j] = sum;
    }
}
