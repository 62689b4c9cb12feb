// The cost of warping one signal onto another, in one rolling row.
#include "../kernels/bench.h"

KERNEL float kernel(size_t n, size_t m, const float *a, const float *b, float *cost) {
  for (size_t i = 0; i < n; i++) {
    float corner = cost[0], left = INFINITY;
    cost[0] = left;
    for (size_t j = 0; j < m; j++) {
      float above = cost[j + 1], least = above < corner ? above : corner;
      least = left < least ? left : least;
      left = cost[j + 1] = fabsf(a[i] - b[j]) + least;
      corner = above;
    }
  }
  return cost[m];
}

int main(void) {
  size_t n = opaque(5000), m = opaque(6007);
  float *a = floats(n), *b = floats(m), *cost = floats(m + 1);
  TIMED(kernel(n, m, a, b, cost));
  hash(cost, sizeof(float) * (m + 1));
  return report();
}
