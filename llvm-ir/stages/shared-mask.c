// The partial tile of an arg-min converts two masks in each iteration. With 9 to 17 rows, that costs more than the full
// tiles save.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: cutoff L1={{(2|3|4)[0-9]}}; vectorize L1=8

void nearest(int n, int m, double *a, double *b, double *c) {
  for (int i = 0; i < n; i++) {
    double least = 120;
    int where = 0;
    for (int j = 0; j < m; j++) {
      double s = (a[i] - b[j]) * a[j];
      if (s < least) least = s, where = j;
    }
    c[i] = where;
  }
}
