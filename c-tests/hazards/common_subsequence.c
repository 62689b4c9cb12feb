// The longest common subsequence, in a table of rows.
#include "../kernels/bench.h"

KERNEL void kernel(int n, int m, const int *a, const int *b, int **table) {
  for (int i = 1; i <= n; i++)
    for (int j = 1; j <= m; j++)
      if (a[i - 1] == b[j - 1]) table[i][j] = table[i - 1][j - 1] + 1;
      else table[i][j] = table[i - 1][j] > table[i][j - 1] ? table[i - 1][j] : table[i][j - 1];
}

int main(void) {
  int n = opaque(1000), *a = ints(n), *b = ints(n), **table = malloc((n + 1) * sizeof *table);
  for (int i = 0; i <= n; i++) table[i] = calloc(n + 1, sizeof **table);
  TIMED(for (int round = 0; round < 120; round++) kernel(n, n, a, b, table));
  hash(table[n], (n + 1) * sizeof **table);
  return report();
}
