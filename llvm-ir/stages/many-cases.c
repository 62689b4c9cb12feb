// A loop does not get a copy for each combination of the tests in it.
//
// RUN: clang -O2 -Xclang -disable-llvm-passes -S -emit-llvm %s -o - \
// RUN:   | %lxform --schedule 'reverse L1' --print program -o /dev/null 2>&1 | FileCheck %s
//
// CHECK:     for (
// CHECK-NOT: for (

void faces(int n, int west, int east, int south, int north, int down, int cell[restrict][5]) {
  for (int i = 0; i < n; i++) {
    if (west > 0) cell[i][0] = i;
    if (east > 0) cell[i][1] = 2 * i;
    if (south > 0) cell[i][2] = 3 * i;
    if (north > 0) cell[i][3] = 4 * i;
    if (down > 0) cell[i][4] = 5 * i;
  }
}
