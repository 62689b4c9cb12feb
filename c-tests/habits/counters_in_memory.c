// Counters and sums that live at file scope or in a struct. Their last values can be seen afterwards.
#include "habits.h"

int i, j, k, *cursor;
double sum;
struct state { int row, column; double total; } state;

KERNEL kernel_product(int n, int m) {
  for (i = 0; i < n; i++)
    for (j = 0; j < m; j++) {
      sum = 0;
      for (k = 0; k < m; k++) sum += a[i * m + k] * b[k * m + j];
      c[i * m + j] = sum;
    }
}

KERNEL kernel_triangle(int n, int m) {
  for (j = m - 1; j >= 0; j--)
    for (i = j; i < n; i += 2) c[i * COLS + j] += a[i * COLS + j] * i;
}

KERNEL kernel_one_counter_for_two_loops(int n, int m) {
  for (j = 0; j < m; j++) {
    for (i = 0; i < n; i++) c[i * m + j] += 1;
    for (i = 1; i < j && i < n; i++) b[i * m + j] = c[i * m + j];
  }
}

KERNEL kernel_fields(int n, int m, struct state *s, double *to) {
  for (s->column = 0; s->column < m; s->column++)
    for (s->row = 0; s->row < n; s->row++) {
      s->total = a[s->row * m + s->column] * 3;
      to[s->row * m + s->column] += s->total * s->total;
    }
}

// The guard must see that `marks` is the counter.
KERNEL kernel_marks(int n, int m, int *marks) {
  for (j = 0; j < m; j++)
    for (i = 0; i < n; i++) c[i * m + j] += 1, *marks += 2;
}

KERNEL near_counter_that_data_moves(int n, int m) {
  for (j = 0; j < m; j++)
    for (i = 0; i < n; i++)
      if (a[i * m + j] > 0.2) i++;
      else c[i * m + j] += 1;
}

KERNEL near_sum_that_goes_on(int n, int m) {
  for (j = 0; j < m; j++)
    for (i = 0; i < n; i++) {
      if (i) sum = 0;
      c[i * m + j] = sum += a[i * m + j];
    }
}

KERNEL near_counter_set_once(int n, int m) {
  i = 0;
  for (j = 0; j < m; j++)
    for (; i < n; i++) c[i * m + j] += 1;
}

static void run(int n, int m) {
#define TRY(...) i = j = k = -7, __VA_ARGS__, HASH(i), HASH(j), HASH(k), HASH(sum), HASH(state)
  TRY(kernel_product(n, m));
  TRY(kernel_triangle(n, m));
  TRY(kernel_one_counter_for_two_loops(n, m));
  TRY(kernel_fields(n, m, &state, c));
  TRY(kernel_marks(n, m, &k));
  TRY(kernel_marks(n, m, &i));
  TRY(near_counter_that_data_moves(n, m));
  TRY(near_sum_that_goes_on(n, m));
  TRY(near_counter_set_once(n, m));
}
