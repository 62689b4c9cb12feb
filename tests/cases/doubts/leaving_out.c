// Regions are numbered in the order of the file, and a function that is switched off has none.
// holds: LXFORM_FLAGS='--bisect-limit 1' $CC -O2 -c $FILE 2> err && grep -q '^BISECT: running lxform (1) on L1 in first' err && grep -q '^BISECT: NOT running lxform (2) on L1 in second' err && ! grep -q never err
// holds: LXFORM_FLAGS='--bisect-limit 0' $CC -O2 -c $FILE -o ours.o && $CLANG -O2 -c $FILE -o theirs.o && cmp ours.o theirs.o
// holds: $CC -O2 -c $FILE -Rpass-missed=loop-interchange 2>&1 | grep -q 'leaving_out.c:1[0-9].*lxform: off'
// holds: lxform $FILE --auto -pass-remarks-analysis=lxform -o x.ll 2>&1 | grep 'leaving_out.c:2[0-9].*Schedule' > plan && grep -q interchange plan && ! grep -Eq 'vectorize|unroll|distribute' plan
#define SWEEP for (int j = 0; j < 512; j++) for (int i = 0; i < 512; i++) a[i][j] += 1;
float a[512][512], b[512][512], c[512][512];

void first(void) { SWEEP }

__attribute__((annotate("lxform: off"))) void never(void) { SWEEP }

void second(void) { SWEEP }

#define PLAIN _Pragma("clang loop vectorize(disable) unroll(disable) distribute(disable)")

// No loop here may get vectors, unrolling or distribution.
void plain(void) {
  PLAIN
  for (int i = 0; i < 512; i++)
    PLAIN
    for (int j = 0; j < 512; j++)
      PLAIN
      for (int k = 0; k < 512; k++) c[i][j] += a[i][k] * b[k][j];
}
