// Pixels and their channels are one run of numbers, which runs as lanes.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: {{.*}}collapse L1 L2
// CHECK-SAME: vectorize L1=

void smooth(int n, int taps, float out[restrict][3], float in[restrict][3], float *restrict h) {
  for (int x = 0; x < n; x++)
    for (int c = 0; c < 3; c++) {
      float sum = 0;
      for (int k = 0; k < taps; k++)
        sum += h[k] * in[x + k][c];
      out[x][c] = sum;
    }
}
