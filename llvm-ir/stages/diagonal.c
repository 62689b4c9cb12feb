// A walk down a diagonal touches one line in each row, which is far too little work for threads.
//
// RUN: clang --target=x86_64-linux-gnu -O2 -Xclang -disable-llvm-passes -S -emit-llvm %s -o - \
// RUN:   | %lxform --auto --parallel -S | FileCheck %s --implicit-check-not=__kmpc_fork_call
// CHECK: define {{.*}} @shift(

void shift(double a[2000][2000]) {
  for (int i = 0; i < 2000; i++)
    a[i][i] += 1;
}
