// Each sum starts with the newest unknown, so only those of different systems can overlap.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: {{.*}}unroll-jam L1=

void substitute(int n, int systems, double x[restrict][n], double a[restrict][n]) {
  for (int s = 0; s < systems; s++)
    for (int i = n - 1; i >= 0; i--) {
      double rest = x[s][i];
      for (int k = i + 1; k < n; k++) rest -= a[i][k] * x[s][k];
      x[s][i] = rest / a[i][i];
    }
}

// The same holds for any number of such sweeps in one problem.
//
// CHECK: in solve:
// CHECK-NEXT: steps: {{.*}}unroll-jam L1=
void solve(int n, int systems, double x[restrict][n], double lu[restrict][n]) {
  for (int s = 0; s < systems; s++) {
    for (int i = 0; i < n; i++) {
      double rest = x[s][i];
      for (int k = i - 1; k >= 0; k--) rest -= lu[i][k] * x[s][k];
      x[s][i] = rest;
    }
    for (int i = n - 1; i >= 0; i--) {
      double rest = x[s][i];
      for (int k = i + 1; k < n; k++) rest -= lu[i][k] * x[s][k];
      x[s][i] = rest / lu[i][i];
    }
  }
}
