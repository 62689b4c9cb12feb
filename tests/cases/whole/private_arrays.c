// A long helper is inlined where each iteration fills its arrays, though they are declared outside the loop.
// same: $CC -O2 -fopenmp $FILE && OMP_NUM_THREADS=3 ./a.out
// holds: $CC -O2 -fopenmp -c $FILE -Rpass-analysis=lxform 2>&1 | grep -q 'private_arrays.c:15:.*Schedule:.*vectorize L1='
#include <stdio.h>

static float strain(const float x[4]) {
  float total = 0;
  for (int a = 0; a < 4; a++)
    for (int b = a + 1; b < 4; b++) total += (x[a] - x[b]) / (1 + x[a] * x[b]) / (2 + x[a] / (1 + x[b] * x[b]));
  return total;
}

__attribute__((noinline)) void each(int elements, float *out, const float *node, const int *corner) {
  float x[4];
#pragma omp parallel for private(x)
  for (int e = 0; e < elements; e++) {
    for (int c = 0; c < 4; c++) x[c] = node[corner[4 * e + c]];
    out[e] = strain(x);
  }
}

int main(void) {
  enum { N = 1003 };
  static float node[N], out[N];
  static int corner[4 * N];
  for (int at = 0; at < 4 * N; at++) corner[at] = at * 334 % N;
  for (int at = 0; at < N; at++) node[at] = at % 17 / 17.0f;
  each(N, out, node, corner);
  for (int at = 0; at < N; at++) printf("%a\n", out[at]);
}
