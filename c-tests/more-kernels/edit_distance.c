// A dynamic program in which each cell waits for its left neighbour.
#include "../kernels/bench.h"

KERNEL void kernel(int n, int m, int d[n + 1][m + 1], const int *s, const int *t) {
  for (int i = 1; i <= n; i++)
    for (int j = 1; j <= m; j++) {
      int best = d[i - 1][j - 1] + (s[i - 1] != t[j - 1]);
      if (d[i - 1][j] + 1 < best) best = d[i - 1][j] + 1;
      if (d[i][j - 1] + 1 < best) best = d[i][j - 1] + 1;
      d[i][j] = best;
    }
}

int main(void) {
  int n = opaque(1500), m = opaque(1700);
  int *d = ints((n + 1) * (m + 1)), *s = ints(n), *t = ints(m);
  TIMED(for (int rep = 0; rep < 30; rep++) kernel(n, m, (void *)d, s, t));
  hash(d, sizeof *d * (n + 1) * (m + 1));
  return report();
}
