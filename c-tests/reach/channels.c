// Images whose number of channels is known only at run time, with every number from none to six.
#include "../nests/check.h"

#define KERNEL __attribute__((noinline))

KERNEL void blur(int h, int w, int channels, const double *in, double *out, const double *weight) {
  for (int y = 1; y < h - 1; y++)
    for (int x = 1; x < w - 1; x++)
      for (int c = 0; c < channels; c++) {
        double sum = 0;
        for (int i = -1; i <= 1; i++)
          for (int j = -1; j <= 1; j++)
            sum += weight[3 * i + j + 4] * in[((y + i) * w + x + j) * channels + c];
        out[(y * w + x) * channels + c] = sum;
      }
}

// This has a result, which each version must hand on.
KERNEL double grey(int h, int w, int channels, const double *in, double *out, const double *weight) {
  double sum = -1;
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++) {
      sum = 0;
      for (int c = 0; c < channels; c++) sum += weight[c] * in[(y * w + x) * channels + c];
      out[y * w + x] = sum;
    }
  return sum;
}

int main(void) {
  static double in[ROWS * COLS * 6], out[ROWS * COLS * 6], weight[9];
  FILL(in), FILL(weight);
  for (int channels = 0; channels <= 6; channels++)
    FOR_EACH_SHAPE(h, w) {
      blur(h, w, channels, in, out, weight);
      blur(h, w, channels, out + 1, out, weight);
      hash_f64(grey(h, w, channels, in, out, weight));
      hash_bytes(out, h > 0 && w > 0 ? h * w * channels * sizeof *out : 0);
    }
  return report();
}
