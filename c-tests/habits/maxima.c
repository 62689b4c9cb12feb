// The greatest magnitude so far. NaNs must be passed over, and a zero must keep its sign.
#include "habits.h"

KERNEL kernel_change(int n, int m, double *out) {
  double change = 0;
  FOR(j, 0, m) FOR(i, 0, n) {
    double step = fabs(a[i * m + j] - b[i * m + j]);
    if (step > change) change = step;
  }
  *out = change;
}

KERNEL kernel_squares(int n, int m, double *out) {
  float most = -1;
  FOR(j, 0, m) FOR(i, 0, n) most = fmaxf(most, a[i * m + j] * a[i * m + j]);
  *out = most;
}

KERNEL near_zeros_of_both_signs(int n, int m, double *out) {
  double most = -1;
  FOR(j, 0, m) FOR(i, 0, n) {
    double zero = i == 0 && j > 0 ? 0 * b[0] : -0.0 * b[i];
    if (zero >= most) most = zero;
  }
  *out = most;
}

KERNEL near_nan_that_is_taken(int n, int m, double *out) {
  double most = 0;
  FOR(j, 0, m) FOR(i, 0, n) most = most > fabs(a[i * m + j]) ? most : fabs(a[i * m + j]);
  *out = isnan(most) ? -1 : most;
}

KERNEL near_unknown_start(int n, int m, double most, double *out) {
  FOR(j, 0, m) FOR(i, 0, n) if (fabs(a[i * m + j]) > most) most = fabs(a[i * m + j]);
  *out = isnan(most) ? -1 : most;
}

static void run(int n, int m) {
  FOR(at, 0, n * m) if (at % 11 == 0) a[at] = NAN;
  kernel_change(n, m, c), kernel_squares(n, m, c + 1);
  near_zeros_of_both_signs(n, m, c + 2), near_nan_that_is_taken(n, m, c + 3);
  near_unknown_start(n, m, NAN, c + 4);
}
