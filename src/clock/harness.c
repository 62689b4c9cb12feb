// Linked with a program to time one of its functions, which calls the two hooks below. The time of
// the outermost calls goes to the file that LXFORM_CLOCK names.

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { LIMIT_SECONDS = 120 };

static _Thread_local long depth, started;
static _Atomic long calls, nanoseconds;

static long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000L + time.tv_nsec;
}

void __cyg_profile_func_enter(void *function, void *site) {
  if (depth++ == 0)
    started = now();
}

void __cyg_profile_func_exit(void *function, void *site) {
  if (--depth == 0)
    nanoseconds += now() - started, calls++;
}

__attribute__((constructor)) static void begin(void) { alarm(LIMIT_SECONDS); }

__attribute__((destructor)) static void report(void) {
  FILE *file = fopen(getenv("LXFORM_CLOCK"), "w");
  if (file)
    fprintf(file, "%ld", calls ? nanoseconds / calls + 1 : 0), fclose(file);
}

#ifdef BUFFERS
static char *buffers[BUFFERS + 1];

// Zeros that take memory only where they are touched. They are shared pages, since private ones that
// are only read would all be the same page, and always in the cache.
char *lxform_buffer(int number) {
  const long half = 4L << 30;
  if (!buffers[number]) {
    char *start = mmap(0, 2 * half, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
      perror("mmap"), _exit(1);
    buffers[number] = start + half + 320 * number;
  }
  return buffers[number];
}

void lxform_call(void);

// A function that no `main` calls runs once to bring its pages in, and then for 30 ms.
int main(void) {
  lxform_call();
  calls = nanoseconds = 0;
  long start = now();
  do
    lxform_call();
  while (now() - start < 30000000);
}
#endif
