// A knapsack in one row, which is filled downwards.
#include "../kernels/bench.h"

KERNEL void kernel(int items, int room, const int *weight, const int *value, int *best) {
  for (int i = 0; i < items; i++)
    for (int w = room; w >= weight[i]; w--)
      if (best[w - weight[i]] + value[i] > best[w]) best[w] = best[w - weight[i]] + value[i];
}

int main(void) {
  int items = opaque(2000), room = opaque(50000);
  int *best = calloc(room + 1, sizeof *best), *weight = ints(items), *value = ints(items);
  TIMED(kernel(items, room, weight, value, best));
  hash(best, sizeof *best * (room + 1));
  return report();
}
