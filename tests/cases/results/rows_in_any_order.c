// The test of rows finds one overlap among thousands of rows, wherever it is and whatever their
// order, and without one it passes. A row that cannot be written shows which loops ran.
// same: LXFORM_FLAGS='--interchange --force' $CC -O1 $FILE && ./a.out
// holds: lxform $FILE --interchange --force --function kernel -o out.ll && ! grep -q @malloc out.ll && $CLANG out.ll && ./a.out new
#include "check.h"
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

enum { MANY = 4500, WIDE = 64 };
static unsigned pool[2 * MANY][WIDE], *to[MANY], *from[MANY];
static sigjmp_buf stopped;

__attribute__((noinline)) void kernel(unsigned **a, unsigned **b, int n, int m) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++)
      a[i][j] = 3 * a[i][j] + b[i][j] + i + 1;
}

static void arrange(int order) {
  int steps[] = {1, 2 * MANY - 1, 4001};
  for (int i = 0; i < 2 * MANY; i++)
    *(i % 2 ? &to[i / 2] : &from[i / 2]) = pool[(i + 1) * steps[order] % (2 * MANY)];
  memset(pool, 0, sizeof pool);
}

static void stop(int signal) { siglongjmp(stopped, 1); }

int main(int count, char **arguments) {
  volatile int n = MANY - 1, m = WIDE;
  int pairs[][2] = {{0, 1}, {5, 2047}, {2047, 2048}, {4498, 3}, {4100, 4400}};
  for (int order = 0; order < 3; order++) {
    for (int at = 0; at < 10; at++) {
      arrange(order);
      (at % 2 ? to : from)[pairs[at / 2][0]] = to[pairs[at / 2][1]] + (at % 3 ? 1 : -1);
      unsigned *moved = (at % 2 ? to : from)[pairs[at / 2][0]];
      if (moved < pool[0] || moved > pool[2 * MANY - 1])
        continue;
      kernel(to, from, n, m);
      HASH(pool);
    }
    if (count > 1) {
      arrange(order);
      to[n - 1] = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      signal(SIGSEGV, stop);
      if (!sigsetjmp(stopped, 1))
        kernel(to, from, n, m);
      if (to[0][1] == 0)
        return 1;
    }
  }
  return report();
}
