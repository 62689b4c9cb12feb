// Loops over the same long arrays take turns on short strips.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: {{.*}}fuse L1 L2
// CHECK-SAME: tile L1=
// CHECK-SAME: distribute L1 (S1) (S2)

void update(int n, double *restrict x, double *restrict y, double *restrict z) {
  for (int i = 0; i < n; i++)
    y[i] += 2 * x[i];
  for (int i = 0; i < n; i++)
    z[i] += x[i] * y[i];
  for (int i = 0; i < n; i++)
    x[i] = y[i] - z[i];
}

// Loops of which only one runs have nothing to share.
//
// CHECK-LABEL: in either:
// CHECK-NOT: fuse
void either(int n, int first, double *restrict x, double *restrict y) {
  if (first)
    for (int i = 0; i < n; i++)
      y[i] += 2 * x[i];
  else
    for (int i = 0; i < n; i++)
      x[i] += 2 * y[i];
}
