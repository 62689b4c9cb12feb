// Neighbouring outputs of a filter run as lanes, each with its sum in order.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: {{.*}}vectorize L1=

void filter(int n, int taps, float *restrict y, float *restrict x, float *restrict h) {
  for (int i = 0; i < n; i++) {
    float sum = 0;
    for (int k = 0; k < taps; k++)
      sum += h[k] * x[i + k];
    y[i] = sum;
  }
}
