// Over-relaxation in place, until the residual is small. The chain along a row passes through a variable.
#include "../kernels/bench.h"

KERNEL void kernel(int n, double u[n][n], double omega, double tolerance, int most) {
  for (int sweep = 0; sweep < most; sweep++) {
    double worst = 0;
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) {
        double residual = 0.25 * (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1]) - u[i][j];
        u[i][j] += omega * residual;
        worst = fmax(worst, fabs(residual));
      }
    if (worst < tolerance) break;
  }
}

int main(void) {
  int n = opaque(500);
  void *u = doubles(n * n);
  TIMED(kernel(n, u, 1.5, 1e-12, opaque(80)));
  hash(u, sizeof(double) * n * n);
  return report();
}
