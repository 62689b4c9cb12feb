// Rows that a read steps over take no room in its packed tile.
//
// RUN: clang -O2 -Xclang -disable-llvm-passes -fno-discard-value-names -S -emit-llvm %s -o - \
// RUN:   | %lxform --schedule 'tile L1=32 L2=32; pack L2t S1.1' --print program -o /dev/null 2>&1 | FileCheck %s
//
// CHECK: from_tile[32][32]

void third(int n, float to[restrict][n], float from[restrict][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      to[i][j] = from[3 * j + 2][i];
}
