// Each program here has one habit of writing loops. lxform must describe the whole nest of each
// `kernel_` function. Each `near_` function looks like one, and lacks something that it needs.
#include <errno.h>
#include <math.h>

#include "../nests/check.h"

#define KERNEL __attribute__((noinline)) void
#define FOR(i, first, end) for (int i = first; i < end; i++)

double a[ROWS * COLS], b[ROWS * COLS], c[ROWS * COLS];
int numbers[ROWS * COLS];

static void run(int n, int m);

int main(void) {
  FOR_EACH_SHAPE(n, m) {
    FILL(a), FILL(b), FILL(c), FILL_INT(numbers, 0, 3);
    run(n, m);
    HASH(a), HASH(b), HASH(c), HASH(numbers);
  }
  return report();
}
