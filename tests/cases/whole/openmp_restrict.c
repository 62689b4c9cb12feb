// `restrict` and a known size reach the body of a parallel region. A copy of the pointer is not apart from it.
// holds: lxform explain $FILE --function '^apart' -- -fopenmp > said && ! grep -q 'overlap' said && grep -q 'j <= 63\|j < 64' said
// holds: lxform explain $FILE --function '^derived' -- -fopenmp | grep -q 'do not overlap'
void apart(int n, float *restrict y, const float *x, const int *at) {
  int m = 64;
#pragma omp parallel for
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) y[j * n + i] = x[at[j]];
}

void derived(int n, float *restrict y) {
  float *next = y + n;
#pragma omp parallel for
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) y[j * n + i] = next[j * n + i];
}
