// All-pairs forces: two sums that share a division.
#include "../kernels/bench.h"

KERNEL void kernel(int n, float *ax, float *ay, const float *x, const float *y, const float *mass) {
  for (int i = 0; i < n; i++) {
    float fx = 0, fy = 0;
    for (int j = 0; j < n; j++) {
      float dx = x[j] - x[i], dy = y[j] - y[i];
      float pull = mass[j] / (dx * dx + dy * dy + 0.01f);
      fx += dx * pull;
      fy += dy * pull;
    }
    ax[i] = fx;
    ay[i] = fy;
  }
}

int main(void) {
  int n = opaque(9001);
  float *ax = floats(n), *ay = floats(n), *x = floats(n), *y = floats(n), *mass = floats(n);
  TIMED(kernel(n, ax, ay, x, y, mass));
  hash(ax, sizeof *ax * n);
  hash(ay, sizeof *ay * n);
  return report();
}
