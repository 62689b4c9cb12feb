// LLVM vectorises this loop with masked stores. Those are slow on some processors of this level and fast on others, where
// a branch for each vector would lose.
//
// RUN: %plan | FileCheck %s
// CHECK: kept

void add_flagged(int n, int m, float *a, float *b, float *c, float *flag) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++)
      if (flag[i * m + j])
        c[i * m + j] += (a[i * m + j] - b[i * m + j]) * (a[i * m + j] - b[i * m + j]);
}
