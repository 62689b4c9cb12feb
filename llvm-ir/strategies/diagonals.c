// Each cell waits for its left neighbour, but for none on its own anti-diagonal.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: {{.*}}tile L1=512
// CHECK-SAME: skew L2

void align(int n, int m, const int *restrict a, const int *restrict b, int *restrict row) {
  for (int i = 0; i < n; i++) {
    int corner = 0;
    for (int j = 1; j <= m; j++) {
      int above = row[j], best = above > row[j - 1] ? above : row[j - 1];
      row[j] = a[i] == b[j] ? corner + 1 : best;
      corner = above;
    }
  }
}
