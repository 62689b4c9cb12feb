// Forward substitution for many right-hand sides, one column at a time.
#include "../kernels/bench.h"

KERNEL void kernel(int n, int m, double l[n][n], double b[n][m]) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++) {
      double rest = b[i][j];
      for (int k = 0; k < i; k++)
        rest -= l[i][k] * b[k][j];
      b[i][j] = rest / l[i][i];
    }
}

int main(void) {
  int n = opaque(750), m = opaque(700);
  double *l = doubles(n * n), *b = doubles(n * m);
  for (int i = 0; i < n; i++) l[i * n + i] += n;
  TIMED(kernel(n, m, (void *)l, (void *)b));
  hash(b, sizeof *b * n * m);
  return report();
}
