// Each row is one chain of divisions, so a vector of rows shares each division.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: {{.*}}vectorize L1=

void eliminate(int n, float c[restrict][n], float d[restrict][n], float lower, float middle) {
  for (int i = 0; i < n; i++)
    for (int j = 1; j < n; j++) {
      c[i][j] = lower / (middle - lower * c[i][j - 1]);
      d[i][j] = (d[i][j] - lower * d[i][j - 1]) / (middle - lower * c[i][j - 1]);
    }
}
