// The distances between all pairs of points, written one after another.
#include "../kernels/bench.h"

KERNEL void kernel(int count, int dims, const float *point, float *distance) {
  size_t at = 0;
  for (int i = 0; i < count; i++)
    for (int j = i + 1; j < count; j++) {
      float sum = 0;
      for (int d = 0; d < dims; d++) {
        float gap = point[i * dims + d] - point[j * dims + d];
        sum += gap * gap;
      }
      distance[at++] = sqrtf(sum);
    }
}

int main(void) {
  int count = opaque(1500), dims = opaque(120), pairs = count * (count - 1) / 2;
  float *point = floats(count * dims), *distance = floats(pairs);
  TIMED(kernel(count, dims, point, distance));
  hash(distance, sizeof(float) * pairs);
  return report();
}
