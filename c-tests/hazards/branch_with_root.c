// An equation of state with divisions and a square root under tests. The root is never needed on this data.
#include "../kernels/bench.h"

KERNEL void kernel(int n, double density, double *q, double *e, const double *d, const double *c, const double *p) {
  for (int i = 0; i < n; i++) {
    double h = 1 / (1 + c[i]);
    if (d[i] < 0) q[i] = 0;
    else {
      double s = (p[i] + h * h * p[i]) / density;
      s = s <= 1e-30 ? 1e-15 : sqrt(s);
      q[i] = s * c[i];
    }
    e[i] += d[i] * q[i];
  }
}

int main(void) {
  int n = opaque(700);
  double *q = doubles(n), *e = doubles(n), *d = doubles(n), *c = doubles(n), *p = calloc(n, sizeof *p);
  TIMED(for (int round = 0; round < 120000; round++) kernel(n, 0.7 * opaque(2), q, e, d, c, p));
  hash(e, n * sizeof *e);
  return report();
}
