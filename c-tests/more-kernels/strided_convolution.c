// A convolution layer with a stride of two.
#include "../kernels/bench.h"

KERNEL void kernel(int O, int C, int H, int W, float out[O][H][W],
                   float in[C][2 * H + 1][2 * W + 1], float w[O][C][3][3]) {
  for (int o = 0; o < O; o++)
    for (int y = 0; y < H; y++)
      for (int x = 0; x < W; x++)
        for (int c = 0; c < C; c++)
          for (int dy = 0; dy < 3; dy++)
            for (int dx = 0; dx < 3; dx++)
              out[o][y][x] += in[c][2 * y + dy][2 * x + dx] * w[o][c][dy][dx];
}

int main(void) {
  int n = opaque(64), c = opaque(64);
  void *o = floats(c * n * n), *i = floats(c * (2 * n + 1) * (2 * n + 1)), *k = floats(c * c * 9);
  TIMED(kernel(c, c, n, n, o, i, k));
  hash(o, 4 * c * n * n);
  return report();
}
