// Points run as lanes against each centre, from a transposed copy, and so does the arg-min.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: {{.*}}vectorize L1=
// CHECK-SAME: pack L1

void nearest(int n, int k, int d, int *restrict best, float x[restrict][d], float c[restrict][d]) {
  for (int i = 0; i < n; i++) {
    float least = 1e30f;
    int which = 0;
    for (int w = 0; w < k; w++) {
      float sum = 0;
      for (int f = 0; f < d; f++)
        sum += (x[i][f] - c[w][f]) * (x[i][f] - c[w][f]);
      if (sum < least) {
        least = sum;
        which = w;
      }
    }
    best[i] = which;
  }
}
