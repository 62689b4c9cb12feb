// A term that is detached under a test of data is the same term where the sum reads it.
//
// RUN: %explain %s --verify --schedule 'detach S2' | FileCheck %s
//
// CHECK: 1 element written: all end the same.

float energy(int n, float *restrict x, float *restrict y) {
  float sum = 0;
  for (int i = 0; i < n; i++)
    if (x[i] > 0)
      sum += x[i] / (1 + y[i] * y[i]);
  return sum;
}
