// A function that is one nest hands the calls that fail its guard to a clone of itself as it was.
// Small sizes get there before any register is saved.
//
// RUN: clang --target=x86_64-linux-gnu -O3 -g -Xclang -disable-llvm-passes -S -emit-llvm %s -o - | %lxform --auto -S > %t.ll
// RUN: FileCheck %s < %t.ll --implicit-check-not=stores_first.lxform.original --implicit-check-not=inlined.lxform.original \
// RUN:   --implicit-check-not=by_value.lxform.original --implicit-check-not=calls_later.lxform.original
// RUN: clang --target=x86_64-linux-gnu -O3 -S %t.ll -o - | FileCheck %s --check-prefix=ASM
//
// CHECK-LABEL: define {{.*}} @alone(
// CHECK-DAG:   call signext i16 @alone.lxform.original(i32 noundef %0, ptr noundef %1, ptr noundef %2)
// CHECK-DAG:   call signext i16 @alone.lxform.guard(i32 noundef %0, ptr noundef %1, ptr noundef %2)
// CHECK:       define internal signext i16 @alone.lxform.original(
// CHECK-NEXT:  alloca i32
// CHECK-DAG:   define {{.*}} @stores_first.lxform(
// CHECK-DAG:   define {{.*}} @inlined.lxform(
// CHECK-DAG:   define {{.*}} @by_value.lxform(
// CHECK-DAG:   define {{.*}} @calls_later.lxform(
//
// ASM-LABEL: alone:
// ASM-NOT:   push
// ASM:       j{{[a-z]+}} alone.lxform.original

#define COLUMN_SUMS \
  for (int j = 0; j < n; j++) \
    for (int i = 0; i < n; i++) \
      sums[j] += a[i * n + j];

short alone(int n, double *sums, double *a) {
  COLUMN_SUMS
  return n;
}

void stores_first(int n, double *sums, double *a) {
  sums[0] += 1;
  COLUMN_SUMS
}

void inlined(int n, double *sums, double *a) { COLUMN_SUMS }
void caller(double *sums, double *a) { inlined(2, sums, a); }

struct Large { double *sums, *a, *unused; };
void by_value(int n, struct Large arrays) {
  double *sums = arrays.sums, *a = arrays.a;
  COLUMN_SUMS
}

void *calls_later(int n, double *sums, double *a) {
  COLUMN_SUMS
  return __builtin_return_address(0);
}
