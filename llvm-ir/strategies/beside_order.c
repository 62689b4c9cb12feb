// The terms are computed as vectors, and then added one by one in their order.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: {{.*}}detach S2
// CHECK-SAME: vectorize L1={{[0-9]+}} except S2

float energy(int n, float *restrict x, float *restrict y) {
  float sum = 0;
  for (int i = 0; i < n; i++)
    sum += x[i] / (1 + y[i] * y[i]) / (2 + x[i] * y[i]) / (3 + x[i]);
  return sum;
}
