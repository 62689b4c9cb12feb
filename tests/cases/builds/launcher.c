// lxform goes in front of a compiler of any name, and one that it cannot serve still compiles.
// holds: lxform $(command -v $CLANG) -O2 -Rpass=interchange -c $FILE 2>&1 | grep -q interchanged
// holds: lxform lxform cc -O2 -Rpass=interchange -c $FILE 2>&1 | grep -c interchanged | grep -qx 1
// holds: printf '#!/bin/sh\nexec %s "$@"\n' $CLANG > mpicc; chmod +x mpicc; XDG_CACHE_HOME=$PWD lxform ./mpicc -O2 -Rpass=interchange -c $FILE 2>&1 | grep -q interchanged
// holds: lxform gcc -O2 -Werror -c $FILE 2>log && grep -q 'warning: running gcc without lxform' log && test -e launcher.o
// holds: lxform clang-19 -O2 -Werror -c $FILE 2>log && grep -q 'it has LLVM 19' log && test -e launcher.o
// holds: lxform $FILE -o gcc && lxform gcc | grep -q '@kernel'
double A[256][256];
void kernel(void) {
  for (int j = 0; j < 256; j++)
    for (int i = 0; i < 256; i++)
      A[i][j] += 1;
}
