// The edit distance of two strings, in two rows that trade places.
#include "../kernels/bench.h"

RANDOM_ARRAY(letters, char, 'a' + 4 * uniform())

KERNEL int kernel(int n, int m, const char *a, const char *b, int *before, int *line) {
  for (int j = 0; j <= m; j++) before[j] = j;
  for (int i = 1; i <= n; i++) {
    line[0] = i;
    for (int j = 1; j <= m; j++) {
      int least = before[j - 1] + (a[i - 1] != b[j - 1]);
      if (before[j] + 1 < least) least = before[j] + 1;
      if (line[j - 1] + 1 < least) least = line[j - 1] + 1;
      line[j] = least;
    }
    int *old = before;
    before = line, line = old;
  }
  return before[m];
}

int main(void) {
  int n = opaque(6001), m = opaque(7003), distance, *before = ints(m + 1), *line = ints(m + 1);
  char *a = letters(n), *b = letters(m);
  TIMED(distance = kernel(n, m, a, b, before, line));
  hash(&distance, sizeof distance), hash(before, sizeof(int) * (m + 1)), hash(line, sizeof(int) * (m + 1));
  return report();
}
