// Every way to hold a matrix in one piece. Each kernel sweeps one against the grain.
#include "../nests/check.h"

#define KERNEL __attribute__((noinline)) void

struct point { double x, y; } points[ROWS][COLS];
struct grid { int rows; double old[ROWS][COLS], now[ROWS][COLS]; } grid;
struct matrix { int rows, cols; size_t stride; double *data; };
double a[ROWS][COLS], b[ROWS][COLS], pairs[ROWS][COLS][2];
double *data;
int height, width;

KERNEL kernel_array_of_structs(int n, int m) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++)
      points[i][j].x += points[i][j].y * 0.5;
}

KERNEL kernel_arrays_in_struct(struct grid *g, int m) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < g->rows; i++)
      g->now[i][j] += g->old[i][j] * 0.5;
}

KERNEL kernel_leading_dimension(int n, int m, double *p, int ldp, const double *q, int ldq) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++)
      p[i * ldp + j] += q[i * ldq + j];
}

KERNEL kernel_variable_length(int n, int m, double p[n][m]) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++)
      p[i][j] += b[i][j];
}

KERNEL kernel_fields(struct matrix *p, const struct matrix *q) {
  for (int j = 0; j < p->cols; j++)
    for (int i = 0; i < p->rows; i++)
      p->data[i * p->stride + j] += q->data[i * q->stride + j];
}

KERNEL kernel_globals(void) {
  for (int j = 0; j < width; j++)
    for (int i = 0; i < height; i++)
      data[i * width + j] += b[i][j];
}

KERNEL kernel_local(int n, int m) {
  double local[ROWS][COLS];
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++)
      local[i][j] = a[i][j] - b[i][j];
  if (n > 0 && m > 0)
    hash_bytes(local[n - 1], m * sizeof **local);
}

KERNEL kernel_memset(int n, int m) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++) {
      a[i][j] += pairs[i][j][1];
      memset(pairs[i][j], 0, sizeof pairs[i][j]);
    }
}

KERNEL kernel_memcpy(int n, int m) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++)
      memcpy(pairs[i][j], &points[i][j], sizeof points[i][j]);
}

static double get(const struct matrix *p, int i, int j) { return p->data[i * p->stride + j]; }
static double *at(struct matrix *p, int i, int j) { return &p->data[i * p->stride + j]; }
static double blend(double x, double y) { return x > y ? x - y : 0.5 * y; }

KERNEL kernel_helpers(struct matrix *p, const struct matrix *q) {
  for (int j = 0; j < p->cols; j++)
    for (int i = 0; i < p->rows; i++)
      *at(p, i, j) = blend(get(p, i, j), get(q, i, j));
}

static void scale_column(int n, int j) {
  for (int i = 0; i < n; i++)
    a[i][j] *= b[i][j] + 1;
}

KERNEL kernel_loop_in_helper(int n, int m) {
  for (int j = 0; j < m; j++)
    scale_column(n, j);
}

int main(void) {
  FILL(a), FILL(b), FILL(points), FILL(pairs), FILL(grid.old), FILL(grid.now);
  FOR_EACH_SHAPE(n, m) {
    struct matrix p = {n, m, COLS, *a}, q = {n, m, COLS - 1, *b};
    data = *a, height = grid.rows = n, width = m;
    kernel_array_of_structs(n, m), kernel_arrays_in_struct(&grid, m);
    kernel_leading_dimension(n, m, *a, COLS, *b, COLS - 3);
    kernel_fields(&p, &q), kernel_globals(), kernel_local(n, m);
    kernel_memset(n, m), kernel_memcpy(n, m);
    kernel_helpers(&p, &q), kernel_loop_in_helper(n, m);
    if (n > 0 && m > 0)
      kernel_variable_length(n, m, (void *)a);
  }
  HASH(a), HASH(points), HASH(pairs), HASH(grid.now);
  return report();
}
