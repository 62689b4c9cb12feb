// A cellular automaton with dead borders, whose neighbours are tested one by one.
#include "../kernels/bench.h"

RANDOM_ARRAY(cells, char, uniform() < 0.3)

KERNEL void kernel(int h, int w, const char *grid, char *next) {
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++) {
      int alive = 0;
      for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++) {
          if (dy == 0 && dx == 0) continue;
          int v = y + dy, u = x + dx;
          if (v >= 0 && v < h && u >= 0 && u < w) alive += grid[v * w + u];
        }
      if (grid[y * w + x]) next[y * w + x] = alive == 2 || alive == 3;
      else next[y * w + x] = alive == 3;
    }
}

int main(void) {
  int h = opaque(600), w = opaque(810);
  char *grid = cells(h * w), *next = cells(h * w);
  TIMED(for (int step = 0; step < 30; step++) kernel(h, w, grid, next), kernel(h, w, next, grid));
  hash(grid, h * w);
  return report();
}
