/* Stands in for the handout's cachelab.c, under confine.c, where descriptor 3 takes the results. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

FILE *__real_fopen(const char *path, const char *mode);

/* A trace that is opened for update is only read, and what goes to a log is dropped. */
FILE *__wrap_fopen(const char *path, const char *mode) {
  if (mode[0] == 'r')
    return __real_fopen(path, "r");
  int is_results = path && !strcmp(path, ".csim_results");
  if (is_results)
    lseek(3, 0, SEEK_SET);
  return fdopen(dup(is_results ? 3 : 1), "w");
}

__attribute__((weak)) void printSummary(int hits, int misses, int evictions) {
  FILE *results = __wrap_fopen(".csim_results", "w");
  fprintf(results, "%d %d %d\n", hits, misses, evictions);
  fclose(results);
}
