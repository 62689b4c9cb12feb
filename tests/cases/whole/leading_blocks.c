// The blocks that an update reads may start at the matrix's edge. Calls in which they meet the stores run the original loops.
// same: $CC -O2 $FILE && ./a.out
// holds: LXFORM_FLAGS=--stats $CC -O2 $FILE && ./a.out 2>&1 | grep '"function":"update"' | grep -q '"calls":4,"new":1,'
#include <stdio.h>

enum { N = 400 };
static float matrix[N * N];

__attribute__((noinline)) void update(float *a, int n, int top, int bottom, int left, int right, int done) {
  for (int i = top; i < bottom; i++)
    for (int j = left; j < right; j++) {
      float sum = a[i * n + j];
      for (int k = 0; k < done; k++) sum -= a[i * n + k] * a[k * n + j];
      a[i * n + j] = sum;
    }
}

int main(void) {
  for (volatile int at = 0; at < N * N; at++) matrix[at] = at % 23 / 8192.0f;
  update(matrix, N, 200, N, 200, N, 200);
  update(matrix, N, 199, N, 200, N, 200);
  update(matrix, N, 200, N, 199, N, 200);
  update(matrix, N, 0, N, 0, N, N);
  for (int at = 0; at < N * N; at++) printf("%a\n", matrix[at]);
}
