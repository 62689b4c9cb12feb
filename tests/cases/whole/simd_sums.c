// A sum under `omp simd` gets a register tile where fast-math lets its terms move. Otherwise its lanes are LLVM's to choose.
// The terms are small integers, so every order gives the same bits.
// same: $CC -O2 -ffast-math -fopenmp $FILE && OMP_NUM_THREADS=3 ./a.out
// holds: LXFORM_FLAGS=--stats $CC -O2 -ffast-math -fopenmp $FILE -Rpass-analysis=lxform 2>&1 | grep 'Schedule:.*vectorize.*unroll-jam' && OMP_NUM_THREADS=1 ./a.out 2>&1 | grep -q '"calls":1,"new":1,'
// holds: $CC -O2 -fopenmp -c $FILE -Rpass-missed=lxform -Rpass-analysis=lxform 2> said && grep -q 'a pragma has LLVM vectorise' said && ! grep 'Schedule:' said
#include <stdio.h>

enum { N = 301 };
static float x[N * N], w[N * N], y[N * N];

__attribute__((noinline)) void product(int n, float *y, const float *x, const float *w) {
#pragma omp parallel for
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      float sum = 0;
#pragma omp simd reduction(+ : sum)
      for (int k = 0; k < n; k++) sum += x[i * n + k] * w[k * n + j];
      y[i * n + j] = sum;
    }
}

int main(void) {
  for (volatile int at = 0; at < N * N; at++) x[at] = at % 7, w[at] = at % 5 - 2;
  product(N, y, x, w);
  for (int at = 0; at < N * N; at++) printf("%d\n", (int)y[at]);
}
