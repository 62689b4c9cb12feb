// Without SSSE3, a mask that also chooses among integers is narrowed to bytes lane by lane.
//
// RUN: clang -O2 --target=x86_64-linux-gnu -Xclang -disable-llvm-passes -S -emit-llvm %s -o - \
// RUN:   | %lxform --auto --print schedule -o /dev/null 2>&1 | FileCheck %s
//
// CHECK:     schedule of L1 in nearest
// CHECK-NOT: vectorize

void nearest(int n, int m, const unsigned char *a, const unsigned char *b, unsigned char *c) {
  for (int i = 0; i < n; i++) {
    unsigned char least = 120;
    int where = 0;
    for (int j = 0; j < m; j++) {
      unsigned char s = (a[i] - b[j]) * a[j];
      if (s < least)
        least = s, where = j;
    }
    c[i] = where;
  }
}
