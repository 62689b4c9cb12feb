// A convolution layer whose window and stride are known only at run time.
#include "../kernels/bench.h"

KERNEL void kernel(int filters, int planes, int side, int window, int stride, const float *in, const float *weight, float *out) {
  int places = (side - window) / stride + 1;
  for (int f = 0; f < filters; f++)
    for (int y = 0; y < places; y++)
      for (int x = 0; x < places; x++) {
        float sum = 0;
        for (int p = 0; p < planes; p++)
          for (int i = 0; i < window; i++)
            for (int j = 0; j < window; j++)
              sum += in[(p * side + y * stride + i) * side + x * stride + j] * weight[((f * planes + p) * window + i) * window + j];
        out[(f * places + y) * places + x] = sum;
      }
}

int main(void) {
  int filters = opaque(48), planes = opaque(24), side = opaque(101), window = opaque(5), stride = opaque(2);
  float *in = floats(planes * side * side), *weight = floats(filters * planes * window * window);
  float *out = floats(filters * side * side);
  TIMED(kernel(filters, planes, side, window, stride, in, weight, out));
  hash(out, sizeof(float) * filters * side * side);
  return report();
}
