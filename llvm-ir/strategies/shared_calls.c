// Every row makes the same calls, which may set errno, so a vector of rows makes each once.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: {{.*}}vectorize L1=

float powf(float, float);

void weigh(int n, int m, float gamma, float *restrict a, float *restrict weight) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++)
      a[i * m + j] *= powf(weight[j], gamma);
}
