// A helper that returns the address of the lesser cell, as std::min does, hides no array.
//
// RUN: clang -O2 -g -Xclang -disable-llvm-passes -S -emit-llvm %s -o - \
// RUN:   | %lxform --interchange --function=least --print region -o /dev/null 2>&1 | FileCheck %s
// CHECK: low[j] = smin({{.*}}a[i][j]

static const int *lesser(const int *a, const int *b) { return *b < *a ? b : a; }

void least(int n, int m, int *low, const int *a) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++) {
      int most = 100 + i;
      low[j] = *lesser(lesser(&low[j], &a[i * m + j]), &most);
    }
}
