// For each pixel, the shift with the least sum of differences in a window.
#include "../kernels/bench.h"

KERNEL void kernel(int w, int h, int range, int r, const uint8_t *left, const uint8_t *right, uint8_t *out) {
  for (int y = r; y < h - r; y++)
    for (int x = r + range; x < w - r; x++) {
      int least = INT32_MAX, best = 0;
      for (int shift = 0; shift < range; shift++) {
        int sum = 0;
        for (int v = -r; v <= r; v++)
          for (int u = -r; u <= r; u++)
            sum += abs(left[(y + v) * w + x + u] - right[(y + v) * w + x + u - shift]);
        if (sum < least) least = sum, best = shift;
      }
      out[y * w + x] = best;
    }
}

int main(void) {
  int w = opaque(400), h = opaque(300);
  void *left = floats(w * h), *right = floats(w * h), *out = floats(w * h);
  TIMED(kernel(w, h, opaque(32), opaque(3), left, right, out));
  hash(out, w * h);
  return report();
}
