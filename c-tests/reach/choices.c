// Subscripts and statements that counters or data choose. Each kernel sweeps against the grain.
#include <complex.h>

#include "../nests/check.h"

#define KERNEL __attribute__((noinline)) void
#define COLUMNS for (int j = 0; j < m; j++) for (int i = 0; i < n; i++)

KERNEL kernel_periodic(int n, int m, double *v, const double *u) {
  COLUMNS v[i * m + j] = u[(i + 1) % n * m + j] - u[i * m + (j - 1 + m) % m];
}

static inline int clamp(int at, int size) { return at < 0 ? 0 : at >= size ? size - 1 : at; }

KERNEL kernel_clamped(int n, int m, double *v, const double *u) {
  COLUMNS v[i * m + j] += u[clamp(i - 1, n) * m + j] - u[i * m + clamp(j + 2, m)];
}

KERNEL kernel_switch(int n, int m, double *v, const int *kinds) {
  COLUMNS switch (kinds[i * m + j] & 15) {
    case 1: case 9: v[i * m + j] = 0; break;
    case 2: v[i * m + j] += 3;
    default: v[i * m + j] *= 0.5;
  }
}

KERNEL kernel_lookup(int n, int m, double *v, const int *pixels, const double *table) {
  COLUMNS v[i * m + j] += table[pixels[i * m + j] & 15];
}

KERNEL kernel_histogram(int n, int m, int *counts, const int *pixels) {
  COLUMNS counts[(unsigned char)pixels[i * m + j] / 16]++;
}

KERNEL kernel_branches(int n, int m, double **v, const double *u) {
  COLUMNS if (u[i * m + j] > 0.5) v[i][j] += 1; else v[i][j] *= u[i * m + j];
}

KERNEL kernel_complex(int n, int m, double complex *z, double complex w) {
  COLUMNS z[i * m + j] *= w;
}

double u[ROWS * COLS], v[ROWS * COLS], *rows[ROWS];
int pixels[ROWS * COLS], counts[256];

int main(void) {
  fill_f64(u, sizeof u);
  FILL_INT(pixels, 0, 999);
  for (int i = 0; i < ROWS; i++)
    rows[i] = v + i * COLS;
  FOR_EACH_SHAPE(n, m) {
    kernel_periodic(n, m, v, u), kernel_clamped(n, m, v, u), kernel_switch(n, m, v, pixels);
    kernel_lookup(n, m, v, pixels, u), kernel_histogram(n, m, counts, pixels);
    kernel_branches(n, m, rows, u), kernel_complex(n, m / 2, (void *)v, 0.5 + 0.25 * I);
    HASH(v), HASH(counts);
  }

  // Here the guard must choose the original loops: a table lies in the other array.
  kernel_lookup(9, 9, v + 12, pixels, v), kernel_histogram(9, 9, pixels + 5, pixels);
  HASH(v), HASH(pixels);
  report();
}
