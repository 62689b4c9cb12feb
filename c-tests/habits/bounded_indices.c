// Subscripts that data chooses, within bounds. Each is also called on arrays that overlap by one cell.
#include "habits.h"

KERNEL kernel_tested(int n, int m, double *out, const double *in) {
  FOR(j, 0, m) FOR(i, 0, n) {
    int y = b[i * m + j] * (n + 2), x = b[j] * (m + 2);
    out[i * m + j] = y >= 0 && y < n && x > 0 && x <= m ? in[y * m + x - 1] : 2;
  }
}

KERNEL kernel_clamped(int n, int m, double *out, const double *in) {
  FOR(j, 0, m) FOR(i, 0, n) {
    int x = b[i * m + j] * 2 * m;
    x = x < 0 ? 0 : x >= m ? m - 1 : x;
    out[i * m + j] = 1 + in[x];
  }
}

KERNEL kernel_table_of_indices(int n, int m, double *out, const double *in, const int *at) {
  FOR(j, 0, m) FOR(i, 0, n) out[i * m + j] = 1 + in[at[i * m + j]];
}

KERNEL kernel_place_of_least(int n, int m, double *out, const double *in) {
  FOR(i, 0, n) {
    int place = 0;
    double least = 9;
    FOR(j, 0, m) if (in[i * m + j] < least) least = in[i * m + j], place = j;
    out[place] -= 1 + least;
  }
}

static void run(int n, int m) {
  kernel_tested(n, m, c, a), kernel_clamped(n, m, c, a), kernel_table_of_indices(n, m, c, a, numbers);
  kernel_place_of_least(n, m, c, a);
  if (n == 0 || m == 0 || 2 * n * m + 4 > ROWS * COLS) return;
  kernel_tested(n, m, c + n * m - 1, c), kernel_tested(n, m, c, c + n * m - 1);
  kernel_clamped(n, m, c + m - 1, c), kernel_clamped(n, m, c, c + n * m - 1);
  c[m - 1] = -9;
  kernel_place_of_least(n, m, c + m, c), kernel_place_of_least(n, m, c, c + m - 1);
  numbers[n * m - 1] = 4;
  kernel_table_of_indices(n, m, c + 4, c, numbers);
}
