// A matrix of 16-bit samples times a vector. LLVM already vectorises the integer sum well.
#include "../kernels/bench.h"

KERNEL void kernel(int n, int m, const short *a, const short *x, int *y) {
  for (int i = 0; i < n; i++) {
    int sum = 0;
    for (int j = 0; j < m; j++) sum += a[i * m + j] * x[j];
    y[i] = sum;
  }
}

int main(void) {
  int n = opaque(64), m = opaque(1024), *y = ints(n);
  short *a = (short *)ints(n * m), *x = (short *)ints(m);
  TIMED(for (int round = 0; round < 60000; round++) kernel(n, m, a, x, y));
  hash(y, n * sizeof *y);
  return report();
}
