// Small local arrays that each iteration uses afresh.
#include "habits.h"

KERNEL kernel_const_length(int n, int m) {
  const int group = 4;
  for (int i = 0; i + group <= n; i += group)
    FOR(j, 0, m) {
      double part[group];
      FOR(g, 0, group) part[g] = 0;
      FOR(k, 0, m) FOR(g, 0, group) part[g] += a[(i + g) * m + k] * b[j * m + k];
      FOR(g, 0, group) c[(i + g) * m + j] = part[g];
    }
}

KERNEL kernel_block(int n, int m) {
  FOR(j, 0, m / 2) FOR(i, 0, n / 2) {
    double block[2][2] = {{1}};
    FOR(y, 0, 2) FOR(x, 0, 2) block[x][y] += a[(2 * i + y) * COLS + 2 * j + x];
    FOR(y, 0, 2) FOR(x, 0, 2) c[(2 * i + y) * COLS + 2 * j + x] = block[y][x];
  }
}

KERNEL kernel_history(int n, int m) {
  double last[3] = {0};
  FOR(j, 0, m) FOR(i, 0, n) {
    FOR(t, 0, 2) last[t] = last[t + 1];
    last[2] = a[i * m + j];
    c[i * m + j] += last[0] - last[2];
  }
}

KERNEL near_indexed_by_data(int n, int m) {
  FOR(j, 0, m) FOR(i, 0, n) {
    double pick[4];
    FOR(t, 0, 4) pick[t] = a[i * m + j] * t;
    c[i * m + j] += pick[numbers[i * m + j]];
  }
}

KERNEL near_blocks_that_stay(int n) {
  double *before = 0;
  FOR(i, 0, n) {
    double *block = __builtin_alloca(2 * sizeof *block);
    FOR(t, 0, 2) block[t] = a[i + t];
    if (before) c[i] += before[0] - block[1];
    before = block;
  }
}

static void run(int n, int m) {
  kernel_const_length(n, m), kernel_block(n, m), kernel_history(n, m);
  near_indexed_by_data(n, m), near_blocks_that_stay(n);
}
