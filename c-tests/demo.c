// The covariance matrix of a table of samples, written as a statistics textbook gives it.
#include "kernels/bench.h"

#ifndef SIZE
#define SIZE 800
#endif

KERNEL void covariance(int n, int m, double data[n][m], double mean[m], double cov[m][m]) {
  for (int j = 0; j < m; j++) {
    double sum = 0;
    for (int i = 0; i < n; i++)
      sum += data[i][j];
    mean[j] = sum / n;
  }
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++)
      data[i][j] -= mean[j];
  for (int j = 0; j < m; j++)
    for (int k = 0; k < m; k++) {
      double sum = 0;
      for (int i = 0; i < n; i++)
        sum += data[i][j] * data[i][k];
      cov[j][k] = sum / (n - 1);
    }
}

int main(void) {
  int n = opaque(SIZE + SIZE / 4), m = opaque(SIZE);
  void *data = doubles(n * m), *mean = doubles(m), *cov = doubles(m * m);
  TIMED(covariance(n, m, data, mean, cov));
  hash(cov, sizeof(double) * m * m);
  return report();
}
