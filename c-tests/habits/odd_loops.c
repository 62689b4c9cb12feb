// Arrays declared in loops, windows that count from the outer counters, coordinates that step, strides
// that are known only at run time, and the best cell of a table.
#include <limits.h>

#include "habits.h"

KERNEL kernel_line_in_loop(int n, int m, int length) {
  FOR(j, 0, m) {
    double line[length];
    FOR(i, 0, n) line[i] = a[i * m + j];
    FOR(i, 1, n) a[i * m + j] = line[i] - line[i - 1] / 2;
  }
}

KERNEL near_line_that_grows(int n, int m) {
  FOR(j, 0, m) {
    double line[n + j + 1];
    FOR(i, 0, n + j + 1) line[i] = i - j;
    FOR(i, 0, n) a[i * m + j] += line[i + j];
  }
}

KERNEL kernel_window(int n, int m) {
  FOR(y, 0, n) FOR(x, 0, m) {
    double sum = 0;
    for (int i = y - 1; i <= y + 1; i++)
      for (int j = x - 1; j < x + 2; j++) sum = sum / 2 + a[(i + n) % n * m + (j + m) % m];
    b[y * m + x] = sum;
  }
}

KERNEL kernel_wrapped_flat_index(int n, int m) {
  FOR(y, 0, n) FOR(x, 0, m) {
    int at = y * m + x;
    c[at] += b[x == 0 ? at + m - 1 : at - 1] - b[y == 0 ? at + (n - 1) * m : at - m];
  }
}

KERNEL kernel_stepping(int n, int m, double step) {
  double x = 0;
  for (int j = 0; j < m; j++, x += step) FOR(i, 0, n) c[i * m + j] += x * i;
  c[0] += x;
}

KERNEL kernel_strides(int n, int m, int stride) {
  FOR(y, 0, n / 4) FOR(x, 0, m / 4) FOR(i, 0, 3) FOR(j, 0, 3)
    c[y * m + x] += a[(y * stride + i) * m + x * stride + j] * b[i * 3 + j];
}

#define BEST_CELL(type, worst, is_better, more)                         \
  type best = worst;                                                    \
  int best_i = -1, best_j = -1;                                         \
  FOR(i, 0, n) FOR(j, 0, m) {                                           \
    type score = numbers[i * m + j] += numbers[j] % 2 + shift;          \
    if (score is_better best) best = score, best_i = i, best_j = j;     \
    more;                                                               \
  }                                                                     \
  out[0] += best, out[1] += best_i, out[2] += best_j

KERNEL kernel_greatest(int n, int m, int shift, double *out) { BEST_CELL(int, 2, >, ); }
KERNEL kernel_least(int n, int m, int shift, double *out) { BEST_CELL(unsigned char, UCHAR_MAX, <, ); }
KERNEL kernel_unsigned(int n, int m, int shift, double *out) { BEST_CELL(unsigned, 0, >, ); }
KERNEL near_last_of_equals(int n, int m, int shift, double *out) { BEST_CELL(int, INT_MIN, >=, ); }
KERNEL near_best_so_far(int n, int m, int shift, double *out) { BEST_CELL(int, 0, >, b[i * m + j] = best); }

static void run(int n, int m) {
  if (n >= 0) kernel_line_in_loop(n, m, m > 0 ? n + 1 : INT_MAX), near_line_that_grows(n, m);
  kernel_window(n, m), kernel_wrapped_flat_index(n, m), kernel_stepping(n, m, 0.1);
  FOR(stride, 0, 4) kernel_strides(n, m, stride);
  kernel_greatest(n, m, 0, c), kernel_least(n, m, 1, c + 3), kernel_unsigned(n, m, -3, c + 6);
  near_last_of_equals(n, m, 0, c + 9), near_best_so_far(n, m, 2, c + 12);
}
