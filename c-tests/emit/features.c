// One function for each thing that `--emit c` must write. features.schedule has their steps.
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "check.h"

static const int side = 21;
static double x[ROWS * COLS], y[ROWS * COLS], z[ROWS * COLS];
static int left[24][24], right[24][24];

// A comment outside a changed body stays.
void product(int n, int m, double *c, const double *a, const double *b) {
  for (int i = 0; i < n; i++)
    for (int k = 0; k < side; k++)
      for (int j = 0; j < m; j++)
        c[i * m + j] += a[i * side + k] * b[k * m + j];
}

void casts(int (*restrict a)[24], int (*restrict b)[24], double (*restrict ratio)[24],
           long (*restrict wide)[24], int (*restrict low)[24]) {
  for (int j = 0; j < 24; j++)
    for (int i = 0; i < 24; i++) {
      ratio[i][j] = (double)a[i][j] / b[i][j];
      wide[i][j] = (long)a[i][j] * b[i][j];
      low[i][j] = (unsigned char)a[i][j];
    }
}

static unsigned mixed(unsigned a, signed char b) { return (a >> 3 ^ a << 29) / (b | 1) + (b >> 1) % 5; }

unsigned signs(unsigned short n, unsigned (*restrict a)[24], char *restrict text) {
  unsigned sum = 0;
  for (int j = 0; j < 24; j++)
    for (int i = 0; i < n; i++)
      sum += a[i][j] > 77 && !(text[j] < 0) ? mixed(a[i][j], text[i]) : -a[i][j] * 40503u;
  return sum;
}

double norms(int n, int m, double a[n][m], double *restrict out) {
  for (int j = 0; j < m; j++) {
    double sum = 0;
    for (int i = 0; i < n; i++)
      sum += a[i][j] * fabs(a[i][j]);
    out[j] = sqrt(sum);
  }
  return m > 0 && !(out[0] <= 1e-3f) ? -0.0 : HUGE_VAL;
}

void rows(int n, int m, double **a, double **b) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++)
      a[i][j] -= b[i][j] / 3;
}

int around(int n, int mode) {
  static const short weights[5] = {3, -1, 4, -1, 5};
  static int calls;
  int local[5][7], a = 1, b = 2;
  for (int round = 0; round < n; round++) {
    for (int j = 0; j < 7; j++)
      for (int i = 0; i < 5; i++)
        local[i][j] = weights[i] * j + a;
    hash_bytes(local, sizeof local);
    for (int at = 0; at < 35; at++) {
      if (next_random() % 97 == 0)
        goto done;
      if (next_random() % 31 == 0)
        break;
    }
    switch ((mode + round) % 5) {
    case 0: continue;
    case 1: case 3: printf("%d \"%s\"\n", round, "odd?\t"); break;
    default: calls++;
    }
    int old = a;
    a = b, b = old;
  }
done:
  return 100 * calls + 10 * a + b;
}

int main(void) {
  static long wide[24][24];
  static int low[24][24];
  double *tables[2][ROWS];
  FILL_INT(left, -2000000, 2000000), FILL_INT(right, 1, 2000000);
  casts(left, right, (void *)x, wide, low);
  HASH(x), HASH(wide), HASH(low);
  hash_int(signs(23, (void *)left, (char *)right));
  FOR_EACH_SHAPE(n, m) {
    FILL(x), FILL(y), FILL(z);
    product(n, m, x, y, z);
    product(n, m, x, x + 3, z);
    for (int shared = 0; shared < 2; shared++) {
      for (int i = 0; i < ROWS; i++)
        tables[0][i] = x + (shared ? i / 2 : ROWS - 1 - i) * COLS, tables[1][i] = y + i * COLS;
      rows(n, m, tables[0], tables[1]);
    }
    HASH(x);
    hash_int(around(n, m & 7));
    errno = 0;
    if (n > 0 && m > 0)
      hash_f64(norms(n, m, (void *)y, x));
    hash_int(errno);
    for (int j = 0; j < m; j++)
      hash_f64(isnan(x[j]) ? 0 : x[j]);
  }
  return report();
}
