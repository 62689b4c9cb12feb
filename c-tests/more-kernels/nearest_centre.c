// The assignment step of k-means: squared distances, and a running minimum with its place.
#include "../kernels/bench.h"

KERNEL void kernel(int n, int centres, int d, int *label, const float *point, const float *centre) {
  for (int i = 0; i < n; i++) {
    float best = 1e30f;
    int at = 0;
    for (int j = 0; j < centres; j++) {
      float sum = 0;
      for (int t = 0; t < d; t++) {
        float gap = point[i * d + t] - centre[j * d + t];
        sum += gap * gap;
      }
      if (sum < best) {
        best = sum;
        at = j;
      }
    }
    label[i] = at;
  }
}

int main(void) {
  int n = opaque(30000), centres = opaque(100), d = opaque(64);
  int *label = ints(n);
  float *point = floats(n * d), *centre = floats(centres * d);
  TIMED(kernel(n, centres, d, label, point, centre));
  hash(label, sizeof *label * n);
  return report();
}
