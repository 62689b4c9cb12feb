// A product over the tropical semiring, written with a conditional store.
#include "../kernels/bench.h"

KERNEL void kernel(int n, int c[n][n], int a[n][n], int b[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        if (a[i][k] + b[k][j] < c[i][j])
          c[i][j] = a[i][k] + b[k][j];
}

int main(void) {
  int n = opaque(610);
  void *c = ints(n * n), *a = ints(n * n), *b = ints(n * n);
  TIMED(kernel(n, c, a, b));
  hash(c, sizeof(int) * n * n);
  return report();
}
