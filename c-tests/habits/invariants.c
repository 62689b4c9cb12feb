// Calls and tests that are the same in each iteration. `errno` must end as it does in the source.
#include <stdbool.h>

#include "habits.h"

KERNEL kernel_step(int n, double rate) {
  FOR(i, 0, n) c[i] += sqrt(a[i] + rate) / (1 + fabs(pow(rate, n)));
}

KERNEL kernel_rows(int n, int m, double scale) {
  FOR(i, 0, n) FOR(j, i, m) c[i * m + j] += fmin(exp(scale * a[i]), 9) + fmax(log(b[i]), -9);
}

KERNEL kernel_calls_of_two_kinds(int n, int m) {
  FOR(i, 0, n) FOR(j, 0, m) c[i * m + j] += fmin(exp(9e3 * a[i]), 9) + fmax(log(b[j]), -9);
}

KERNEL kernel_calls_that_rows_repeat(int n, int m) {
  FOR(i, 0, n) FOR(j, 0, m) c[i * m + j] += fmin(exp(9e2 * a[j]), 9) + fmax(log(b[j] + 0.3), -9);
}

KERNEL near_rows_that_repeat_only_some(int n, int m) {
  FOR(i, 0, n) FOR(j, i, m) c[i * m + j] += fmin(exp(9e2 * a[j]), 9) + fmax(log(b[j] + 0.3), -9);
}

KERNEL kernel_flags(int n, int m, const double *bias, bool is_transposed, double limit) {
  FOR(j, 0, m) FOR(i, 0, n) {
    double sum = bias ? bias[j] : 0;
    if (is_transposed) sum += a[j * n + i];
    if (limit > 0) c[i * m + j] += sum;
  }
}

KERNEL near_argument_that_changes(int n, int m) {
  FOR(i, 0, n) FOR(j, 0, m) b[i * m + j] = fmin(exp(b[i * m + 1]), 2) / 3;
}

KERNEL near_call_that_data_skips(int n, double x) {
  FOR(i, 0, n) if (a[i] > 0.9) c[i] = fmax(log(x), 0);
}

static void run(int n, int m) {
#define TRY(...) errno = EINTR, __VA_ARGS__, hash_int(errno)
  TRY(kernel_step(n, 1.5)), TRY(kernel_step(n, 1e300));
  TRY(kernel_rows(n, m, 1)), TRY(kernel_rows(n, m, 9e3));
  TRY(kernel_calls_of_two_kinds(n, m));
  TRY(kernel_calls_that_rows_repeat(n, m)), TRY(near_rows_that_repeat_only_some(n, m));
  FOR(flags, 0, 8) kernel_flags(n, m, flags & 1 ? b : 0, flags & 2, flags & 4);
  TRY(near_argument_that_changes(n, m)), TRY(near_call_that_data_skips(n, -1));
}
