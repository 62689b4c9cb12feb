// clang marks the iterations of a dynamic chunk as independent, and LLVM makes no use of that while the
// loop divides its counter. The rows that lxform makes of it must not inherit the mark.
// same: LXFORM_FLAGS='--auto --force' $CC -O2 -fopenmp $FILE && ./a.out
#include <stdio.h>
unsigned a[64][64], b[64][64];

void kernel(int n, unsigned (*to)[64], unsigned (*from)[64]) {
#pragma omp parallel for num_threads(1) collapse(2) schedule(dynamic, 4096)
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) to[i][j + 1] = 3 * from[i][j] + b[j][i] + 1;
}

int main(void) {
  void (*volatile call)(int, unsigned (*)[64], unsigned (*)[64]) = kernel;
  call(63, a, a);
  printf("%u\n", a[9][60]);
}
