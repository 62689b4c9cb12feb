// One step of k-means: each point finds its nearest centre, and is added to that centre's sums.
#include "../kernels/bench.h"

KERNEL void kernel(int n, int k, int d, const float *points, const float *centres, float *sums, int *count) {
  for (int i = 0; i < n; i++) {
    int best = 0;
    float least = INFINITY;
    for (int c = 0; c < k; c++) {
      float sum = 0;
      for (int j = 0; j < d; j++) {
        float gap = points[i * d + j] - centres[c * d + j];
        sum += gap * gap;
      }
      if (sum < least) least = sum, best = c;
    }
    count[best]++;
    for (int j = 0; j < d; j++) sums[best * d + j] += points[i * d + j];
  }
}

int main(void) {
  int n = opaque(60000), k = opaque(64), d = opaque(34), *count = ints(k);
  float *points = floats(n * d), *centres = floats(k * d), *sums = floats(k * d);
  TIMED(kernel(n, k, d, points, centres, sums, count));
  hash(count, sizeof *count * k);
  hash(sums, sizeof *sums * k * d);
  return report();
}
