// The longest common subsequence, with a store in each branch, in two rows that trade places.
#include "../kernels/bench.h"

RANDOM_ARRAY(letters, char, 'a' + 4 * uniform())

KERNEL int kernel(int n, int m, const char *a, const char *b, int *before, int *line) {
  for (int i = 1; i <= n; i++) {
    for (int j = 1; j <= m; j++)
      if (a[i - 1] == b[j - 1]) line[j] = before[j - 1] + 1;
      else if (before[j] > line[j - 1]) line[j] = before[j];
      else line[j] = line[j - 1];
    int *old = before;
    before = line, line = old;
  }
  return before[m];
}

int main(void) {
  int n = opaque(4001), m = opaque(5003), length;
  int *before = calloc(m + 1, sizeof(int)), *line = calloc(m + 1, sizeof(int));
  char *a = letters(n), *b = letters(m);
  TIMED(length = kernel(n, m, a, b, before, line));
  hash(&length, sizeof length), hash(before, sizeof(int) * (m + 1)), hash(line, sizeof(int) * (m + 1));
  return report();
}
