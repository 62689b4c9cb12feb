// Sweeps until the largest change is small.
#include "../kernels/bench.h"

KERNEL int kernel(int n, double **u, double **v, double tolerance, int most) {
  int sweeps = 0;
  double change = 1;
  while (change > tolerance && sweeps < most) {
    change = 0;
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) {
        v[i][j] = 0.25 * (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1]);
        if (fabs(v[i][j] - u[i][j]) > change) change = fabs(v[i][j] - u[i][j]);
      }
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) u[i][j] = v[i][j];
    sweeps++;
  }
  return sweeps;
}

int main(void) {
  int n = opaque(300);
  double **u = malloc(n * sizeof *u), **v = malloc(n * sizeof *v);
  for (int i = 0; i < n; i++) u[i] = doubles(n), v[i] = doubles(n);
  TIMED(kernel(n, u, v, 1e-9, opaque(1500)));
  for (int i = 0; i < n; i++) hash(u[i], sizeof(double) * n);
  return report();
}
