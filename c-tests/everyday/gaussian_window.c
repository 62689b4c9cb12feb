// A blur whose weights are computed afresh for each pixel, by a call that may set errno.
#include "../kernels/bench.h"

KERNEL void kernel(int width, int height, int r, float sigma, float *out, const float *in) {
  for (int y = r; y < height - r; y++)
    for (int x = r; x < width - r; x++) {
      float sum = 0, total = 0;
      for (int dy = -r; dy <= r; dy++)
        for (int dx = -r; dx <= r; dx++) {
          float weight = expf(-(dx * dx + dy * dy) / (2 * sigma * sigma));
          sum += weight * in[(y + dy) * width + x + dx], total += weight;
        }
      out[y * width + x] = sum / total;
    }
}

int main(void) {
  int width = opaque(530), height = opaque(410);
  float *in = floats(width * height), *out = floats(width * height);
  TIMED(kernel(width, height, opaque(3), 2, out, in));
  hash(out, sizeof(float) * width * height);
  return report();
}
