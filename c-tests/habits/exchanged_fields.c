// Grids that trade places through the fields of a struct, with a helper for each sweep.
#include "habits.h"

typedef struct { int rows, cols; double *now, *next; } Plate;

static void diffuse(Plate *p) {
  FOR(y, 1, p->rows - 1) FOR(x, 1, p->cols - 1) {
    const double *at = p->now + y * p->cols + x;
    p->next[y * p->cols + x] = 0.25 * (at[-1] + at[1] + at[-p->cols] + at[p->cols]);
  }
}

static void insulate(Plate *p) {
  FOR(y, 1, p->rows - 1) p->next[y * p->cols] = p->next[y * p->cols + 1];
  FOR(x, 0, p->cols) p->next[x] = p->next[p->cols + x];
}

static void exchange(double **one, double **other) {
  double *held = *one;
  *one = *other, *other = held;
}

KERNEL kernel_steps(Plate *p, int steps) {
  FOR(step, 0, steps) diffuse(p), insulate(p), exchange(&p->now, &p->next);
}

KERNEL near_exchange_in_some_steps(Plate *p, int steps) {
  FOR(step, 0, steps) {
    diffuse(p);
    if (step % 3) exchange(&p->now, &p->next);
  }
}

KERNEL near_field_with_another_name(Plate *p, double **alias, int steps) {
  FOR(step, 0, steps) diffuse(p), exchange(&p->now, &p->next), *alias = c;
}

static void run(int n, int m) {
  kernel_steps(0, 0);
  FOR(steps, 0, 4 * (n > 1 && m > 1)) {
    Plate plate = {n, m, a, b};
    kernel_steps(&plate, 7 * steps);
    hash_int(plate.now == a);
    near_exchange_in_some_steps(&plate, steps);
    near_field_with_another_name(&plate, &plate.next, steps);
  }
}
