// A convolution layer whose stride and padding are known only at run time.
#include "../kernels/bench.h"

KERNEL void kernel(int filters, int planes, int side, int window, int stride, int pad, const float *in, const float *weight, float *out) {
  int places = (side + 2 * pad - window) / stride + 1;
  for (int f = 0; f < filters; f++)
    for (int y = 0; y < places; y++)
      for (int x = 0; x < places; x++) {
        float sum = 0;
        for (int p = 0; p < planes; p++)
          for (int i = 0; i < window; i++)
            for (int j = 0; j < window; j++) {
              int row = y * stride + i - pad, column = x * stride + j - pad;
              if (row >= 0 && row < side && column >= 0 && column < side)
                sum += in[(p * side + row) * side + column] * weight[((f * planes + p) * window + i) * window + j];
            }
        out[(f * places + y) * places + x] = sum;
      }
}

int main(void) {
  int filters = opaque(64), planes = opaque(32), side = opaque(61), window = opaque(3);
  float *in = floats(planes * side * side), *weight = floats(filters * planes * window * window);
  float *out = floats(filters * side * side);
  TIMED(kernel(filters, planes, side, window, opaque(1), opaque(1), in, weight, out));
  hash(out, sizeof(float) * filters * side * side);
  return report();
}
