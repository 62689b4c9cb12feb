// Neighbouring points run as lanes through a loop that data ends, and so do elements that gather.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: {{.*}}vectorize L1=

void escape(int n, int most, int *restrict counts, float *re, float *im) {
  for (int i = 0; i < n; i++) {
    float x = 0, y = 0;
    int count = 0;
    while (count < most && x * x + y * y < 4) {
      float next = x * x - y * y + re[i];
      y = 2 * x * y + im[i];
      x = next;
      count++;
    }
    counts[i] = count;
  }
}

// CHECK: steps: {{.*}}vectorize L1=
void lengths(int n, double *restrict out, int ends[][2], double *x, double *y) {
  for (int e = 0; e < n; e++) {
    double dx = x[ends[e][0]] - x[ends[e][1]], dy = y[ends[e][0]] - y[ends[e][1]];
    out[e] = dx / __builtin_sqrt(dx * dx + dy * dy);
  }
}
