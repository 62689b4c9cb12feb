// Neighbouring points run as lanes through a loop that data ends.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: {{.*}}vectorize L1=

void escape(int n, int most, int *restrict counts, float *restrict c) {
  for (int i = 0; i < n; i++) {
    float z = 0;
    int count = 0;
    while (count < most && z * z < 4) {
      z = z * z + c[i];
      count++;
    }
    counts[i] = count;
  }
}
