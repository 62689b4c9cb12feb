// The forward pass of the Viterbi algorithm.
#include "../kernels/bench.h"

KERNEL void kernel(int T, int S, float v[T][S], float tr[S][S], float e[T][S]) {
  for (int t = 1; t < T; t++)
    for (int j = 0; j < S; j++) {
      float best = -1e30f;
      for (int i = 0; i < S; i++) {
        float c = v[t - 1][i] + tr[i][j];
        if (c > best)
          best = c;
      }
      v[t][j] = best + e[t][j];
    }
}

int main(void) {
  int n = opaque(400), T = opaque(800);
  void *v = floats(T * n), *tr = floats(n * n), *e = floats(T * n);
  TIMED(kernel(T, n, v, tr, e));
  hash(v, 4 * n * T);
  return report();
}
