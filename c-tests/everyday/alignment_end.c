// The best local alignment of two strings, and where it ends.
#include "../kernels/bench.h"

RANDOM_ARRAY(letters, char, 'a' + 4 * uniform())

KERNEL int kernel(int n, int m, const char *a, const char *b, int *row, int end[2]) {
  int best = 0, best_i = 0, best_j = 0;
  for (int i = 1; i <= n; i++) {
    int corner = 0;
    for (int j = 1; j <= m; j++) {
      int score = corner + (a[i - 1] == b[j - 1] ? 2 : -3);
      if (row[j] - 2 > score) score = row[j] - 2;
      if (row[j - 1] - 2 > score) score = row[j - 1] - 2;
      if (score < 0) score = 0;
      corner = row[j], row[j] = score;
      if (score > best) best = score, best_i = i, best_j = j;
    }
  }
  end[0] = best_i, end[1] = best_j;
  return best;
}

int main(void) {
  int n = opaque(5000), m = opaque(6007), best, end[2], *row = calloc(m + 1, sizeof(int));
  char *a = letters(n), *b = letters(m);
  TIMED(best = kernel(n, m, a, b, row, end));
  hash(&best, sizeof best), hash(end, sizeof end), hash(row, sizeof(int) * (m + 1));
  return report();
}
