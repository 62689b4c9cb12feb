// Vectors load one field of neighbouring records together with the fields between, which another thread
// may be writing. ThreadSanitizer would report that as a race.
// same: $CC -O2 -fsanitize=thread $FILE -lm && setarch -R ./a.out
#include <math.h>
#include <pthread.h>
enum { N = 4096 };
struct { double x, y; } points[N];
double roots[N];

static void *move(void *unused) {
  for (int i = 0; i < N; i++) *(volatile double *)&points[i].y = i;
  return unused;
}

int main(void) {
  pthread_t other;
  pthread_create(&other, 0, move, 0);
  for (int j = 0; j < 8; j++)
    for (int i = 0; i < N; i++) roots[i] += sqrt(points[i].x + j);
  return pthread_join(other, 0);
}
