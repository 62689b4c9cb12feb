// Freedoms that let two right versions differ: contraction, reassociation, and the bits of a NaN.
// same: LXFORM_FLAGS=--check $CC -O3 -march=native $FILE -lm && ./a.out
// holds: LXFORM_FLAGS=--check $CC -O3 -march=native -ffast-math $FILE -lm && ./a.out && grep -q 'lxform --check' a.out
// holds: LXFORM_FLAGS='--auto --parallel --check' $CC -O2 -ffp-contract=fast $FILE -lm && OMP_NUM_THREADS=2 ./a.out
#include "check.h"
#include <math.h>

enum { N = 150 };
static float a[N][N], b[N][N], c[N][N];

__attribute__((noinline)) float kernel(int n) {
  float last = 0;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      float sum = 0;
      for (int k = 0; k < n; k++) sum += a[i][k] * b[k][j];
      last = c[i][j] = sqrtf(sum) * 0.1f - 1;
    }
  return last;
}

int main(void) {
  volatile int n = N;
  for (int i = 0; i < N * N; i++) a[i / N][i % N] = 1.f / (i + 3), b[i / N][i % N] = i % N ? i % 7 : -1;
  float last = kernel(n);
  HASH(c[N - 1][N - 2]);
  printf("%a\n", last);
  return report();
}
