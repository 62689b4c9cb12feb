// A walk down columns becomes a walk along rows.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: {{.*}}interchange L2 L1

void scale(int n, double a[restrict][1024]) {
  for (int j = 0; j < 1024; j++)
    for (int i = 0; i < n; i++)
      a[i][j] *= 2;
}
