// A matrix product modulo a number known only at run time. No vector unit divides integers.
#include "../kernels/bench.h"

KERNEL void kernel(int n, unsigned long modulus, const int *a, const int *b, int *c) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      unsigned long sum = 0;
      for (int k = 0; k < n; k++) sum = (sum + (unsigned long)a[i * n + k] * b[k * n + j]) % modulus;
      c[i * n + j] = sum;
    }
}

int main(void) {
  int n = opaque(100), *a = ints(n * n), *b = ints(n * n), *c = ints(n * n);
  TIMED(for (int round = 0; round < 25; round++) kernel(n, opaque(1000003), a, b, c));
  hash(c, n * n * sizeof *c);
  return report();
}
