// A total that follows the sums takes them lane by lane, and does not keep them from being vectors.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: {{.*}}vectorize L1={{[0-9]+}} except S4

float energy(int n, int taps, float *restrict x, float *restrict h) {
  float total = 0;
  for (int i = 0; i < n; i++) {
    float sum = 0;
    for (int k = 0; k < taps; k++)
      sum += h[k] * x[i + k];
    total += sum * sum;
  }
  return total;
}
