// `clang -c` compiles with TMPDIR naming a folder that is gone, and so does the wrapper.
// same: TMPDIR=$PWD/gone $CC -O2 -c $FILE -o x.o && ls x.o
double A[256][256];
void kernel(void) {
  for (int j = 0; j < 256; j++)
    for (int i = 0; i < 256; i++)
      A[i][j] += 1;
}
