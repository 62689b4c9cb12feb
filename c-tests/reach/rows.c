// Matrices as tables of pointers to rows. Each kernel sweeps one against the grain.
#include <stdlib.h>

#include "../nests/check.h"

#define KERNEL __attribute__((noinline)) void

struct image { int height, width; double **rows; };

KERNEL kernel_add(int n, int m, double **a, double **b) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++)
      a[i][j] = a[i][j] * 0.5 + b[i][j];
}

KERNEL kernel_product(int n, int m, double **c, double **a, double **b) {
  for (int i = 0; i < n && i < 9; i++)
    for (int j = 0; j < m; j++) {
      c[i][j] = 0;
      for (int k = 0; k < n; k++)
        c[i][j] += a[i][k] * b[k][j];
    }
}

KERNEL kernel_neighbours(struct image *to, const double *weights) {
  for (int j = 1; j < to->width; j++)
    for (int i = 1; i < to->height; i++)
      to->rows[i][j] = (to->rows[i - 1][j] + to->rows[i][j - 1]) * weights[i];
}

// Rows from separate calls of malloc, in no order of address.
HELPER double **scattered(void) {
  double **rows = malloc(ROWS * sizeof *rows);
  for (int i = 0; i < ROWS; i++) {
    int other = next_random() % (i + 1);
    rows[i] = malloc(COLS * sizeof **rows);
    fill_f64(rows[i], COLS * sizeof **rows);
    double *row = rows[i];
    rows[i] = rows[other], rows[other] = row;
  }
  return rows;
}

HELPER void run(int n, int m, double **c, double **a, double **b) {
  struct image image = {n, m, c};
  kernel_add(n, m, a, b), kernel_product(n, m, c, a, b), kernel_neighbours(&image, b[0]);
  for (int i = 0; i < ROWS; i++)
    hash_bytes(a[i], 40 * sizeof **a), hash_bytes(c[i], 40 * sizeof **c);
}

int main(void) {
  double **a = scattered(), **b = scattered(), **c = scattered(), *shared[ROWS];
  // The rows of the three matrices lie among one another.
  for (int i = 0; i < ROWS; i += 3) {
    double *row = a[i];
    a[i] = b[i], b[i] = c[i], c[i] = row;
  }
  FOR_EACH_SHAPE(n, m) run(n, m, c, a, b);

  // Rows that are only read may be one row.
  for (int i = 0; i < ROWS; i++)
    shared[i] = b[0];
  run(131, 135, c, a, shared);

  // Here the guard must choose the original loops: rows overlap within a table, then across tables.
  for (int i = 0; i < ROWS; i++)
    shared[i] = a[0] + i % 7;
  run(20, 20, shared, shared, b);
  memcpy(shared, b, sizeof shared);
  shared[19] = a[3] + 19, shared[2] = c[5] + 1;
  run(20, 20, c, a, shared);
  run(20, 20, c, c, c);

  // No row is touched, so none need exist.
  kernel_add(131, 0, NULL, NULL);
  return report();
}
