// Packed triangles, by a formula, a running counter or a bumped pointer.
#include "habits.h"

static double column_product(int n, int m, int p, int q) {
  double sum = 0;
  FOR(r, 0, m) sum += a[r * n + p] * b[r * n + q];
  return sum;
}

KERNEL kernel_lower(int n, int m, double *packed) {
  FOR(r, 0, m) FOR(i, 0, n) FOR(j, 0, i + 1) packed[i * (i + 1) / 2 + j] += a[r * n + i] * b[r * n + j];
}

KERNEL kernel_upper(size_t n, int m, double *packed) {
  for (size_t i = 0; i < n; i++)
    for (size_t j = 0; j < i; j++) packed[i * (i - 1) / 2 + j] -= column_product(n, m, i, j);
}

KERNEL kernel_condensed(int n, int m, double *packed) {
  FOR(i, 0, n) FOR(j, i + 1, n) packed[(2 * n - i - 1) * i / 2 + j - i - 1] += column_product(n, m, i, j);
}

KERNEL kernel_counter(int n, int m, double *packed, int *count) {
  int at = 0;
  FOR(i, 0, n) FOR(j, i, n) packed[at++] += column_product(n, m, i, j);
  *count = at;
}

KERNEL kernel_pointer(int n, int m, double *packed) {
  FOR(i, 0, n) FOR(j, 0, i + 1) *packed++ += column_product(n, m, i, j);
}

KERNEL kernel_factor(int n, double *l) {
  FOR(i, 0, n) FOR(j, 0, i + 1) {
    double rest = l[i * (i + 1) / 2 + j];
    FOR(k, 0, j) rest -= l[i * (i + 1) / 2 + k] * l[j * (j + 1) / 2 + k];
    l[i * (i + 1) / 2 + j] = rest / (50 + rest * rest);
  }
}

KERNEL near_rows_that_overlap(int n, int m, double *packed) {
  FOR(i, 0, n) FOR(j, 0, i + 2) packed[i * (i + 1) / 2 + j] = column_product(n, m, i, j / 2);
}

KERNEL near_square_in_a_triangle(int n, int m, double *packed) {
  FOR(j, 0, m) FOR(i, 0, n) packed[i * (i + 1) / 2 + j] = packed[i * (i + 1) / 2 + j] / 2 + a[i * m + j];
}

KERNEL near_counter_that_data_stops(int n, int m, double *packed) {
  int at = 0;
  FOR(i, 0, n) FOR(j, 0, i) if (numbers[i + j]) packed[at++] += column_product(n, m, i, j);
}

static void run(int n, int m) {
  static double packed[2 * (ROWS + COLS) * (ROWS + COLS)];
  kernel_lower(n, m, packed), kernel_upper(n < 0 ? 0 : n, m, packed), kernel_condensed(n, m, packed);
  kernel_counter(n, m, packed, numbers), kernel_pointer(n, m, packed), kernel_factor(n, packed);
  HASH(packed);
  near_rows_that_overlap(n, m, packed), near_square_in_a_triangle(n, m, packed);
  near_counter_that_data_stops(n, m, packed);
  HASH(packed);
  if (n < m) kernel_pointer(n, m, a + n);
}
