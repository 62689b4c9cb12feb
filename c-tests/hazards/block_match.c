// Sums of absolute differences between byte blocks, for which LLVM already uses one instruction a row.
#include "../kernels/bench.h"

KERNEL void kernel(int range, int stride, const unsigned char *block, const unsigned char *frame, int *cost) {
  for (int dy = 0; dy < range; dy++)
    for (int dx = 0; dx < range; dx++) {
      int sum = 0;
      for (int y = 0; y < 16; y++)
        for (int x = 0; x < 16; x++) sum += abs(block[y * 16 + x] - frame[(dy + y) * stride + dx + x]);
      cost[dy * range + dx] = sum;
    }
}

int main(void) {
  int range = opaque(32), stride = opaque(64), *cost = ints(range * range);
  unsigned char *block = (unsigned char *)ints(64), *frame = (unsigned char *)ints(stride * stride);
  TIMED(for (int round = 0; round < 15000; round++) kernel(range, stride, block, frame, cost));
  hash(cost, range * range * sizeof *cost);
  return report();
}
