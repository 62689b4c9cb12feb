// The first row is the inner loop's counter, so the first store ends that loop after one row.
// The table ends at an unreadable page: nothing may read it up to the size before the loops.
// same: LXFORM_FLAGS='--auto --force' $CC -O2 $FILE && ./a.out
#include "check.h"
#include <sys/mman.h>
#include <unistd.h>

struct {
  int row, rest[10];
} state;

__attribute__((noinline))
void kernel(int **a, int n, int m) {
  for (int j = 0; j < m; j++)
    for (state.row = 0; state.row < n; state.row++)
      a[state.row][j] = 5000;
}

int main(void) {
  long page = sysconf(_SC_PAGESIZE);
  char *map = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (map == MAP_FAILED || mprotect(map + page, page, PROT_NONE))
    return 1;
  int **table = (int **)(map + page) - 1;
  table[0] = (int *)&state;
  kernel(table, 1000, 1);
  printf("%d\n", state.row);
  return report();
}
