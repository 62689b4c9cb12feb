// Windows with a stride and padding, a counter that runs on through planes, and a gap in one row.
#include "habits.h"

KERNEL kernel_padded(int n, int m, int stride, int pad, double *out, const double *in) {
  FOR(x, 0, m) FOR(y, 0, n) {
    double sum = 0;
    FOR(i, 0, 2 * pad + 1) {
      int row = y * stride + i - pad;
      if (row >= 0 && row < n) sum += b[i] * in[row * m + x];
    }
    out[y * m + x] = sum;
  }
}

// The factor is the length of a row, and no stride.
KERNEL kernel_flat_test(int n, int m, int back, double *out, const double *in) {
  FOR(j, 0, m) FOR(i, 0, n) {
    int at = i * m + j - back;
    out[i * m + j] = at >= 0 ? in[at] : 1;
  }
}

KERNEL kernel_planes(int planes, int n, int m, int k, double *out, const double *in) {
  int at = 0;
  FOR(p, 0, planes) for (int y = 0; y <= n - k; y++) for (int x = 0; x <= m - k; x++)
    out[at++] += p + in[x * n + y];
}

// With a negative gap, each cell is made from one that was just written.
KERNEL kernel_gap(int m, int gap, double *row) {
  for (int w = m; w >= gap; w--) row[w] = 0.5 * (row[w] + row[w - gap]);
}

static void run(int n, int m) {
  FOR(stride, -1, 3) FOR(pad, 0, 3) kernel_padded(n, m, stride, pad, c, a), HASH(c);
  FOR(back, 0, 3) kernel_flat_test(n, m, back, c, a), HASH(c);
  FOR(gap, -2, 4) kernel_gap(m, gap, c + 2), HASH(c);
  FOR(k, 1, 4) kernel_planes(3, n / 2, m / 2, k, c, a);
}
