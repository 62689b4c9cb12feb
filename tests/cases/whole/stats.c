// Each call is counted once, on any number of threads and on both sides of a fork, and a failed test is named.
// holds: LXFORM_FLAGS=--stats $CC -O2 -pthread $FILE && LXFORM_STATS=stats ./a.out && lxform report stats --format json > json && python3 -c "import json; [nest] = json.load(open('json'))['nests']; run = nest['run']; assert (nest['function'], nest['location']['line'], run['calls'], run['new']) == ('add', 13, 80 * 2000 + 6, 3), nest; assert run['failed'] == {'the nest is large enough to gain': 80 * 2000, 'from and to do not overlap': 3}, run; assert 0 < run['nanoseconds'] < 1e11" && [ $(wc -l < stats) = 2 ]
// holds: LXFORM_FLAGS=--stats $CC -O2 -pthread $FILE && ./a.out 2>&1 | grep -c '^{"version":1,' | grep -x 2 && LXFORM_STATS=no/such ./a.out 2>&1 | grep -c 'cannot write no/such\|"calls"' | grep -x 4
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { N = 512, THREADS = 80 };
static float a[N + 1][N], b[N][N];

__attribute__((noinline)) void add(int n, float (*to)[N], float (*from)[N]) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) to[i][j] += from[i][j];
}

static void *small(void *row) {
  for (int call = 0; call < 2000; call++) add(1, row, b);
  return 0;
}

int main(void) {
  pthread_t threads[THREADS];
  for (int at = 0; at < THREADS; at++) pthread_create(&threads[at], 0, small, a[at]);
  for (int at = 0; at < THREADS; at++) pthread_join(threads[at], 0);
  add(N, a, b), add(N, a, a + 1);
  if (fork()) wait(0);
  add(N, a, b), add(N, a, a + 1);
}
