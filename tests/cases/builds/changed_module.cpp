// A changed module replaces the compiler's own. All that stands beside the loops must come through.
// same: $CXX -O2 -g -c $FILE -o a.o && $CXX -O2 -DMAIN -c $FILE -o b.o && $CXX a.o b.o && ./a.out && llvm-readelf-22 -g a.o | grep -o '\[_Z.*\]' | sort
// same: $CXX -O2 -flto -fPIC -DMAIN -DWHOLE $FILE -fsanitize=address && ./a.out
// same: $CXX -O2 -S $FILE -o - | sed -n '/^_Z9bystanderPKii:/,/cfi_endproc/p'
// same: $CXX -O2 -S -emit-llvm -fno-discard-value-names $FILE -o - | grep '^%struct\|^module asm\|^!llvm\.\|alias i\|= ifunc' | sed 's/!{.*//'
// same: $CXX -O2 -DBAD_ASSEMBLY -c $FILE 2>&1 | grep -o '^changed_module.cpp:[0-9]*:[0-9]*: error'
// holds: lxform c++ -O2 -Rpass=loop-interchange -c $FILE 2>&1 | grep -q 'Loop interchanged'
// holds: lxform c++ -O2 -fsave-optimization-record=bitstream -c $FILE && llvm-remarkutil-22 bitstream2yaml *.bitstream | grep -q Interchanged
extern "C" int printf(const char *, ...);
struct Pair { int first; double second; };
inline Pair pair = {1, 2};
template <class T> [[gnu::noinline]] T twice(T x) { static T sum; return sum += x + x; }
namespace grid { void visit(int); }
double kernel();
int bystander(const int *, int);
extern "C" int other(), chosen();

#if !defined MAIN || defined WHOLE
asm(".globl marker; .pushsection .rodata; marker: .byte 7; .popsection");
static double A[256][256];
thread_local int depth;
double kernel() {
  for (int j = 0; j < 256; j++)
    for (int i = 0; i < 256; i++)
      A[i][j] += i - j;
#ifdef BAD_ASSEMBLY
  asm("no such instruction");
#endif
  return twice(A[9][2]) + pair.second + depth;
}
int bystander(const int *list, int n) {
  try {
    for (int i = 0; i < n; i++)
      grid::visit(list[i]);
  } catch (int caught) {
    return caught;
  }
  return 0;
}
extern "C" {
int target() { return 3; }
int other() __attribute__((alias("target")));
__attribute__((no_sanitize("address"))) void *resolve() { return (void *)target; }
int chosen() __attribute__((ifunc("resolve")));
}
__attribute__((constructor)) static void start() { depth = 5; }
#endif

#ifdef MAIN
void grid::visit(int x) { throw x; }
int main() {
  double first = kernel();
  printf("%g %g %d %d\n", first, twice(1.0), bystander(&pair.first, 1), other() + chosen());
}
#endif
