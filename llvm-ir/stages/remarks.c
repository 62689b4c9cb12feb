// A step's remark is at the loop that it names, whatever digits that name has: `i1` is L2.
//
// RUN: %lxform %s --schedule 'vectorize i1=4' -pass-remarks=loop-vectorize -o /dev/null 2>&1 \
// RUN:   | FileCheck %s

void clear(double a[64][64]) {
  for (int i0 = 0; i0 < 64; i0++)
    // CHECK: remarks.c:[[@LINE+1]]:{{.*}} vectorized loop
    for (int i1 = 0; i1 < 64; i1++)
      a[i0][i1] = 1;
}
