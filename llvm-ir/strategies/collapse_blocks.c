// An integer total that was blocked by hand becomes one loop again.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: {{.*}}collapse L1 L2

int total(int blocks, int *x) {
  int sum = 0;
  for (int b = 0; b < blocks; b++)
    for (int i = 0; i < 8; i++)
      sum += x[8 * b + i];
  return sum;
}
