// Times one nest as clang builds it (`plain`) and as lxform does (`changed`), taking turns.
// Arguments: n, m, p, the cells in each array, and the share of the flags that are set.
// Prints the nanoseconds of a call of each, or fails if their results differ.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef void Nest(int n, int m, int p, T *a, T *b, T *c, T *flag, T **rows);
Nest plain, changed;

enum { ROUNDS = 7, LEAST_NANOSECONDS = 1500000 };
// Each call starts at other flags. A processor would learn one pattern of many thousands by heart, and
// the time would then follow from the addresses of the branches.
enum { MORE_FLAGS = 1 << 18 };

static int n, m, p;
static unsigned long stride, first_flag;
static T *a, *b, *c, *flag, **rows;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return 1e9 * time.tv_sec + time.tv_nsec;
}

static void fill(long cells, double density) {
  unsigned long state = 1;
  for (long at = 0; at < cells + MORE_FLAGS; at++) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    if (at < cells)
      a[at] = 1 + (state >> 61), b[at] = 1 + (state >> 58 & 3), c[at] = 1 + (state >> 56 & 3);
    flag[at] = (state >> 30 & 0xffff) < 65536 * density;
  }
}

static unsigned long result(Nest *nest, long cells, double density) {
  unsigned long hash = 0;
  fill(cells, density);
  nest(n, m, p, a, b, c, flag, rows);
  for (long at = 0; at < cells; at++) {
    unsigned long bits[2] = {0, 0};
    memcpy(bits, a + at, sizeof *a), memcpy(bits + 1, c + at, sizeof *c);
    hash = (hash * 31 + bits[0]) * 31 + bits[1];
  }
  return hash;
}

static __attribute__((noinline)) double call(Nest *volatile nest, long calls) {
  double start = now();
  for (long done = 0; done < calls; done++, first_flag = (first_flag + stride) % MORE_FLAGS)
    nest(n, m, p, a, b, c, flag + first_flag, rows);
  return (now() - start) / calls;
}

int main(int argc, char **argv) {
  n = atoi(argv[1]), m = atoi(argv[2]), p = atoi(argv[3]);
  long cells = atol(argv[4]), calls = 1;
  double density = atof(argv[5]), best[2] = {1e30, 1e30};
  // The gaps keep the arrays from sharing their low address bits.
  a = malloc((4 * cells + MORE_FLAGS + 1000) * sizeof *a), rows = malloc(n * sizeof *rows);
  stride = (cells / 64 | 1) * 64;
  b = a + cells + 168, c = b + cells + 232, flag = c + cells + 296;
  for (int i = 0; i < n; i++)
    rows[i] = c + (long)i * m;
  for (int i = 0; i < n && p % 2; i++) {
    T *row = rows[i], **other = rows + rand() % n;
    rows[i] = *other, *other = row;
  }
  if (result(plain, cells, density) != result(changed, cells, density))
    return 1;
  // LLVM may have deleted one of the two as dead.
  while ((call(plain, calls) + call(changed, calls) / 10) * calls < LEAST_NANOSECONDS)
    calls *= 2;
  for (int round = 0; round < 2 * ROUNDS && (round < 4 || best[0] < 2 * best[1]); round++) {
    double time = call(round % 2 ? changed : plain, calls);
    best[round % 2] = time < best[round % 2] ? time : best[round % 2];
  }
  printf("%f %f\n", best[0], best[1]);
}
