// Another file may define a common array with more cells, so its declared size bounds no index.
// same: echo 'int table[100];' > whole.c && LXFORM_FLAGS='--interchange --force' $CC -O1 -fcommon $FILE whole.c && ./a.out
// holds: lxform $FILE --interchange --force -pass-remarks=. -o x.ll -- -fcommon 2>&1 | grep -q interchanged
#include "check.h"

int table[1];

__attribute__((noinline)) void spread(int n, int *restrict at, int *out) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) out[i * 8 + j] = table[at[i]] + 1;
}

int main(void) {
  int *volatile whole = table, at[8] = {9, 17, 25, 33, 41, 10, 18, 26};
  spread(8, at, whole + 8);
  hash_bytes(whole, 400);
  report();
}
