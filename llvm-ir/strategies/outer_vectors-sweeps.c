// Columns that are swept down and then up run as lanes, so that their strip stays in the cache.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: {{.*}}vectorize L1=32

void solve(int n, int m, double x[restrict][m], double low[restrict][m]) {
  for (int c = 0; c < m; c++) {
    for (int r = 1; r < n; r++)
      x[r][c] -= low[r][c] * x[r - 1][c];
    for (int r = n - 2; r >= 0; r--)
      x[r][c] -= 0.5 * x[r + 1][c];
  }
}
