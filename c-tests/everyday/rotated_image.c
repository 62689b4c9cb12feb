// Each pixel takes the nearest one of a turned image, if that lies inside it.
#include "../kernels/bench.h"

KERNEL void kernel(int width, int height, double angle, float *out, const float *in) {
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++) {
      int u = (int)(x * cos(angle) - y * sin(angle)), v = (int)(x * sin(angle) + y * cos(angle));
      out[y * width + x] = u >= 0 && u < width && v >= 0 && v < height ? in[v * width + u] : 0;
    }
}

int main(void) {
  int width = opaque(1400), height = opaque(1100);
  float *in = floats(width * height), *out = floats(width * height);
  TIMED(for (int turn = 0; turn < 4; turn++) kernel(width, height, 0.1 * turn, out, in));
  hash(out, sizeof(float) * width * height);
  return report();
}
