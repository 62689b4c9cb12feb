// Sums that were unrolled by hand are rows of one register tile, and share its packed operand.
//
// RUN: %lxform --auto --print candidates %s -o /dev/null -- --target=x86_64-linux-gnu -march=x86-64-v3 2>&1 | FileCheck %s
// CHECK: distribute L1 (S1 S2 S3 S4) (S5 S6 S7 S8)
// CHECK-SAME: tile L3=
// CHECK-SAME: pack [[LANES:L[0-9_]+]] S5.2; pack [[LANES]] S6.2; pack [[LANES]] S7.2; pack [[LANES]] S8.2

void product(int n, float c[restrict][n], float a[restrict][n], float b[restrict][n]) {
  for (int i = 0; i < n; i += 4)
    for (int j = 0; j < n; j++) {
      float sum[4];
      for (int row = 0; row < 4; row++) sum[row] = 0;
      for (int k = 0; k < n; k++) {
        float shared = b[k][j];
        for (int row = 0; row < 4; row++) sum[row] += a[i + row][k] * shared;
      }
      for (int row = 0; row < 4; row++) c[i + row][j] = sum[row];
    }
}
