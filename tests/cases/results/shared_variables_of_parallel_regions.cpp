// Two shared variables that were set from one argument are not one if either may still be unset, and `restrict` in a
// caller says nothing of its callee's other arguments.
// same: LXFORM_FLAGS='--interchange --force' $CXX -O1 -fopenmp $FILE && OMP_NUM_THREADS=1 ./a.out
#include "check.h"

static double cells[41][40];

__attribute__((noinline)) void seldom_set(int n, double (*given)[40], bool twice) {
  double(*extra)[40], (*rows)[40] = given;
  if (twice) extra = given;
#pragma omp parallel for
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) {
      if (twice) extra[i][j] += 1;
      rows[i][j] *= 3;
    }
}

__attribute__((noinline)) static void shift(int n, double *&to, const double *from) {
#pragma omp parallel for
  for (int j = 1; j < n; j++)
    for (int i = 0; i < n; i++) to[i * 40 + j] += from[i * 40 + j - 1];
}

__attribute__((noinline)) void in_place(int n, double *__restrict all) {
  double *to = all;
  shift(n, to, all + 40);
}

int main() {
  FILL(cells);
  seldom_set(40, cells, false);
  in_place(40, cells[0]);
  HASH(cells);
  report();
}
