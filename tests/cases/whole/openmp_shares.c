// Each thread runs the iterations that it ran before, wherever its share starts and ends.
// same: LXFORM_FLAGS='--interchange --force' $CC -O1 -fopenmp $FILE && for threads in 1 3 7; do OMP_WAIT_POLICY=passive OMP_NUM_THREADS=$threads ./a.out || exit; done
// holds: lxform $FILE --interchange --function '^(whole|chunks|without|fetched|three|sum|known)' -pass-remarks=. -pass-remarks-missed=. -o x.ll -- -fopenmp 2> said && ! grep 'Cannot analyse' said && [ $(grep -c interchanged said) -ge 7 ]
#include "check.h"
#include <omp.h>

enum { ROOM = 40 };
static int cells[ROOM][ROOM][ROOM], total;

#define PRAGMA(text) _Pragma(#text)
#define TWO(name, type, ...)                                         \
  __attribute__((noinline)) void name(type n, type m, int depth) {   \
    PRAGMA(omp parallel) {                                           \
      int me = omp_get_thread_num();                                 \
      PRAGMA(omp for collapse(2) __VA_ARGS__)                        \
      for (type i = 1; i < n; i++)                                   \
        for (type j = 0; j < m; j++)                                 \
          for (int k = 0; k < depth; k++) cells[k][i][j] += WHO + 3 * i + j; \
    }                                                                \
  }

#define WHO 100 * me
TWO(whole, int, schedule(static))
TWO(chunks, long, schedule(static, 17))
TWO(without_sign, size_t, schedule(static))
#undef WHO
#define WHO 1
TWO(fetched, int, schedule(dynamic, 23))

__attribute__((noinline)) void three(int n, int m, int depth) {
#pragma omp parallel for collapse(3)
  for (int i = 0; i < n; i++)
    for (int j = m - 1; j >= 0; j--)
      for (int k = 0; k < depth; k += 2) cells[k][j][i] = cells[k][j][i] * 3 + i - j;
}

__attribute__((noinline)) int sum(int n, int m) {
  int sum = 0, last = 0;
#pragma omp parallel for collapse(2) reduction(+ : sum) lastprivate(last)
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) sum += cells[j][0][i] & 255, last = i * j;
  return n > 0 && m > 0 ? sum + last : 0;
}

__attribute__((noinline)) void known_sizes(void) {
  int n = 31, m = 9;
#pragma omp parallel for simd collapse(2)
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) cells[j][1][i] += i;
}

// A variable that the region writes is read again each time.
__attribute__((noinline)) void written(int n) {
  int *alias = &n;
#pragma omp parallel for num_threads(1)
  for (int i = 0; i < 20; i++)
    for (int j = 0; j < n; j++) cells[j][2][i]++, *alias -= j == 7;
}

int main(void) {
  static const int sizes[][3] = {{0, 5, 3}, {2, 1, 1}, {9, 1, 4}, {2, 30, 2}, {13, 11, 7}, {40, 39, 40}};
  for (int at = 0; at < 6; at++) {
    int n = sizes[at][0], m = sizes[at][1], depth = sizes[at][2];
    whole(n, m, depth), chunks(n, m, depth), without_sign(n, m, depth), fetched(n, m, depth);
    three(n, m, depth), known_sizes(), written(m);
    total += sum(n, m);
    HASH(cells), HASH(total);
  }
  return report();
}
