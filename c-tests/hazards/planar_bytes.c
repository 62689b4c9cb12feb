// Interleaved bytes are split into planes. The number of channels is small, and known only at run time.
#include "../kernels/bench.h"

KERNEL void kernel(int height, int width, int channels, const unsigned char *in, unsigned char *out) {
  for (int c = 0; c < channels; c++)
    for (int y = 0; y < height; y++)
      for (int x = 0; x < width; x++) out[(c * height + y) * width + x] = in[(y * width + x) * channels + c];
}

int main(void) {
  int height = opaque(240), width = opaque(320), channels = opaque(3);
  unsigned char *in = (unsigned char *)ints(height * width), *out = (unsigned char *)ints(height * width);
  TIMED(for (int round = 0; round < 1500; round++) kernel(height, width, channels, in, out));
  hash(out, height * width * channels);
  return report();
}
