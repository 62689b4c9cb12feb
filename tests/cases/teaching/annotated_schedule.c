// A schedule in the source works through the filter, the wrapper and --emit c. An illegal one is an
// error at its line, with the witness. `plugin.rs` has the same for the plugin.
// holds: lxform $FILE -pass-remarks-analysis=lxform -o /dev/null 2>&1 | grep -q 'Schedule: reverse L2; interchange L2 L1'
// holds: $CC -O2 -c -Rpass-analysis=lxform $FILE 2>&1 | grep -q 'Schedule: reverse L2; interchange L2 L1'
// holds: lxform $FILE --emit c -o new.c && gcc -Wall -Werror -c new.c && grep -q 'i = 198; i >= 0; i--' new.c
// holds: ! lxform $FILE -o out.ll -- -DWRONG 2> err && grep -q "$FILE:14.*writes A\[1\]\[1\]" err && test ! -e out.ll
// holds: ! $CC -O2 -DWRONG -c $FILE -o out.o 2> err && grep -q "$FILE:14.*writes A\[1\]\[1\]" err && test ! -e out.o
// same: $CC -O2 $FILE -o program && ./program
// holds: $CC -O2 -fsanitize=undefined -c $FILE && $CC -O2 --coverage -c $FILE
#include <stdio.h>
double A[200][200];

#ifdef WRONG
__attribute__((annotate("lxform: interchange L2 L1"))) void wrong(void) {
  for (int j = 1; j < 200; j++)
    for (int i = 0; i < 199; i++)
      A[i][j] += A[i + 1][j - 1];
}
#endif

__attribute__((annotate("lxform: reverse L2; interchange L2 L1")))
void sweep(void) {
  for (int j = 1; j < 200; j++)
    for (int i = 0; i < 199; i++)
      A[i][j] += A[i + 1][j - 1];
}

int main(void) {
  for (int i = 0; i < 200; i++)
    A[i][0] = 1.0 / (i + 1);
  sweep();
  printf("%a\n", A[3][150]);
}
