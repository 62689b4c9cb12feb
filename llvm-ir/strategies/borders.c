// The iterations in which a subscript is clamped are split off from the plain ones.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: {{.*}}interior L1

void smooth(int n, float *restrict out, float *restrict in) {
  for (int i = 0; i < n; i++)
    out[i] = in[i > 0 ? i - 1 : 0] + in[i] + in[i + 1 < n ? i + 1 : n - 1];
}
