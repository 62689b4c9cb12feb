// --parallel links libomp into the programs that have a parallel loop, and leaves other commands alone.
// holds: LXFORM_FLAGS=--parallel lxform cc -O2 $FILE && ./a.out && llvm-readelf-22 -d a.out | grep -q libomp
// same: echo 'int main(void) {}' > m.c && LXFORM_FLAGS=--parallel $CC -O2 m.c && llvm-readelf-22 -d a.out | grep NEEDED
// same: LXFORM_FLAGS=--parallel $CC -O2 -Werror -static $FILE && ./a.out
// same: echo 'int f(void);' > a.h && LXFORM_FLAGS=--parallel $CC -O2 -Werror -x c-header a.h -o a.pch 2>&1
double A[2048][2048];
int main(int argc, char **argv) {
  for (int i = 0; i < 2048; i++)
    for (int j = 0; j < 2048; j++)
      A[i][j] += i * j;
  return A[argc][3] != 3;
}
