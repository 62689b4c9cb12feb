// Newton's method on each element, until its step is small.
#include "../kernels/bench.h"

KERNEL void kernel(int n, float *root, const float *a) {
  for (int i = 0; i < n; i++) {
    float x = a[i], step;
    do {
      step = (x * x * x - a[i]) / (3 * x * x);
      x -= step;
    } while (fabsf(step) > 1e-4f);
    root[i] = x;
  }
}

int main(void) {
  int n = opaque(1000003);
  float *a = floats(n), *root = floats(n);
  for (int i = 0; i < n; i++) a[i] = 1 + 100 * a[i];
  TIMED(kernel(n, root, a));
  hash(root, sizeof(float) * n);
  return report();
}
