// Arrays whose ranges of addresses overlap, or are not known. Each kernel sweeps one against the grain.
#include <stdlib.h>

#include "../nests/check.h"

#define KERNEL __attribute__((noinline)) void

KERNEL kernel_blocks(int n, int ld, double *c, const double *a, const double *b) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++)
      c[i * ld + j] -= a[i * ld + j] * b[j];
}

KERNEL kernel_in_place(int n, int m, double *out, const double *in) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++)
      out[i * m + j] = in[i * m + j] * 0.5 + j;
}

// Each cell is read by two iterations, and the later one overwrites it.
KERNEL kernel_differences(int n, int m, double *out, const double *in) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n - 1; i++)
      out[i * m + j] = in[(i + 1) * m + j] - in[i * m + j];
}

// Both parts of a number are read before either is written.
KERNEL kernel_squares(int n, int m, double *out, const double *in) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++) {
      double re = in[2 * (i * m + j)], im = in[2 * (i * m + j) + 1];
      out[2 * (i * m + j)] = (re - im) * 0.5;
      out[2 * (i * m + j) + 1] = (re + im) * 0.5;
    }
}

KERNEL kernel_bounds(int ld, double *a, int i0, int i1, int j0, int j1, int k0, int k1) {
  for (int j = j0; j < j1; j++)
    for (int k = k0; k < k1; k++)
      for (int i = i0; i < i1; i++)
        a[i * ld + j] -= a[k * ld + i] * 0.25;
}

KERNEL kernel_indexed(int n, int m, double *out, const double *in, const int *order) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++)
      out[i * m + j] += in[order[i] * m + j];
}

// In place, this one needs its own order.
__attribute__((noinline)) void shifted(int n, int m, double *out, const double *in) {
  for (int j = 1; j < m; j++)
    for (int i = 0; i < n - 1; i++)
      out[i * m + j] = in[(i + 1) * m + j - 1];
}

// So does this one, although it reads each cell before it overwrites it.
__attribute__((noinline)) void ahead(int n, int m, double *out, const double *in) {
  for (int j = 0; j < m; j++)
    for (int i = 1; i < n; i++)
      out[i * m + j] = j + 1 < m ? in[(i - 1) * m + j + 1] : 0;
}

static double matrix[2 * ROWS][COLS];
static int order[ROWS];

int main(void) {
  volatile int n = 70, few = 6;
  FILL(matrix);
  for (int i = 0; i < ROWS; i++)
    order[i] = i * 37 % n;
  kernel_blocks(n, COLS, &matrix[5][80], &matrix[3][10], &matrix[40][0]);
  kernel_in_place(n, COLS, matrix[0], matrix[0]);
  kernel_indexed(n, COLS, matrix[n], matrix[0], order);
  shifted(n, COLS, matrix[0], matrix[0]);
  ahead(n, COLS, matrix[0], matrix[0]);
  kernel_differences(n, COLS, matrix[0], matrix[0]);
  kernel_squares(n, COLS / 2, matrix[0], matrix[0]);
  kernel_bounds(COLS, matrix[0], 4, 4 + n, 80, 80 + n, 0, 2);
  HASH(matrix);

  // The guard must choose the original loops wherever the arrays share a cell.
  for (int shift = -COLS - 8; shift <= COLS + 8; shift += shift > -152 && shift < -9 ? 143 : 1) {
    double *middle = matrix[20];
    fill_f64(matrix[18], 12 * sizeof *matrix);
    kernel_blocks(few, COLS, middle, middle + shift, middle + 2 * COLS + shift);
    kernel_in_place(few, few, middle, middle + shift);
    kernel_differences(few, few, middle, middle + shift);
    kernel_bounds(COLS, middle, 1, 4, abs(shift) % 7, 7, abs(shift) % 5, 6);
    order[0] = shift % 7, order[1] = 1, order[2] = 0;
    kernel_indexed(3, few, middle, middle + shift, order);
    hash_bytes(middle, 8 * sizeof *matrix);
  }
  return report();
}
