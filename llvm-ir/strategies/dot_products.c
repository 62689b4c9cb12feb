// Bytes times bytes, summed in 32 bits: several rows of each share their loads.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: {{.*}}unroll-jam L2=4; unroll-jam L1=2; dot L3
//
// An unsigned number of 16 bits is too wide for the instructions.
//
// RUN: not %lxform %s --schedule 'wide: dot L1' -o /dev/null 2>&1 | FileCheck %s --check-prefix=WIDE
// WIDE: L1 does more than sum products of 8-bit or 16-bit integers in 32 bits

void layer(int n, int m, int depth, int *restrict out, unsigned char *x, signed char *w) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) {
      int sum = 0;
      for (int k = 0; k < depth; k++)
        sum += x[i * depth + k] * w[j * depth + k];
      out[i * m + j] = sum;
    }
}

int wide(int n, unsigned short *x, short *w) {
  int sum = 0;
  for (int k = 0; k < n; k++)
    sum += x[k] * w[k];
  return sum;
}
