// A sweep that other files may call is inlined into a loop over time before it gets a plan of its own.
//
// RUN: %plan | FileCheck %s
// CHECK: in sweep:
// CHECK-NEXT: steps:
// CHECK: in run:
// CHECK-NEXT: steps: {{.*}}tile L1=

void sweep(int n, int m, const float *a, float *b) {
  for (int j = 1; j < m - 1; j++)
    for (int i = 1; i < n - 1; i++)
      b[i * m + j] = (a[i * m + j - 1] + a[i * m + j + 1] + a[(i - 1) * m + j] + a[(i + 1) * m + j]) * 0.25f;
}

void run(int n, int m, int steps, float *a, float *b) {
  for (int t = 0; t < steps; t++) {
    sweep(n, m, a, b);
    float *old = a;
    a = b, b = old;
  }
}
