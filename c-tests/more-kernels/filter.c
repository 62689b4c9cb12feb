// A filter of run-time length: each output is one long dependent sum over a sliding window.
#include "../kernels/bench.h"

KERNEL void kernel(int n, int taps, float *y, const float *x, const float *h) {
  for (int i = 0; i < n; i++) {
    float sum = 0;
    for (int k = 0; k < taps; k++)
      sum += h[k] * x[i + k];
    y[i] = sum;
  }
}

int main(void) {
  int n = opaque(1000003), taps = opaque(127);
  float *y = floats(n), *x = floats(n + taps), *h = floats(taps);
  TIMED(kernel(n, taps, y, x, h));
  hash(y, sizeof *y * n);
  return report();
}
