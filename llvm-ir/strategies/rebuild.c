// The call may set errno, so LLVM repeats it. The guard makes it once, and the order stays.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: {{.*}}rebuild L1

double pow(double, double);

void decay(int n, double *restrict x, double rate, double age) {
  for (int i = 0; i < n; i++)
    x[i] *= pow(rate, age);
}
