// Pointers that trade places become a table for the analysis. The original loops get their phis back, since LLVM would
// not know that two pointers from a table differ. No wavefront takes in the statement that runs once in each row.
//
// RUN: clang -O2 --target=x86_64-linux-gnu -Xclang -disable-llvm-passes -S -emit-llvm %s -o - \
// RUN:   | %lxform --auto -S -pass-remarks-analysis=lxform 2>&1 | FileCheck %s
//
// CHECK-NOT:   unroll-jam
// CHECK-LABEL: define {{.*}} @align(
// CHECK-NOT:   !lxform.turn
// CHECK:       [[U:%[^ ]*]] = phi ptr {{.*}}], [ [[V:%[^,]*]], %
// CHECK-NEXT:  [[V]] = phi ptr {{.*}}], [ [[U]], %

void align(int n, int m, double *restrict best, const double *restrict score) {
  double first[m + 1], second[m + 1], *u = first, *v = second;
  for (int j = 0; j <= m; j++)
    u[j] = v[j] = 0;
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < m; j++) {
      double x = u[j] + score[i + j], y = u[j + 1] > v[j] ? u[j + 1] : v[j];
      v[j + 1] = x > y ? x : y;
    }
    double *w = u;
    u = v, v = w;
  }
  *best = u[m];
}
