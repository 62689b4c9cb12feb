// No pointer in memory leads to an array whose address the function keeps to itself. Once it gives that away, one may.
// same: $CC -O2 $FILE && ./a.out
// holds: $CC -O2 -g -c $FILE -Rpass-missed=lxform 2>&1 | grep 'may overlap' > said; grep -q 'own_memory.c:29:' said && ! grep -v 'own_memory.c:\(29\|30\):' said
#include <stdio.h>
#include <stdlib.h>

enum { N = 64 };
struct Table {
  int *cells;
};

__attribute__((noinline)) int local(const struct Table *table) {
  int out[N][N];
  for (int j = 0; j < N; j++)
    for (int i = 0; i < N; i++) out[i][j] = table->cells[abs(table->cells[i] % 7) * j];
  return out[table->cells[1]][N - 1];
}

__attribute__((noinline)) void *allocated(const struct Table *table) {
  int(*out)[N] = malloc(sizeof(int[N][N]));
  for (int j = 0; j < N; j++)
    for (int i = 0; i < N; i++) out[i][j] = table->cells[abs(table->cells[i] % 7) * j];
  return out;
}

__attribute__((noinline)) int given_away(struct Table *table, void (*point)(struct Table *, int *)) {
  int out[N][N] = {{1, 2, 3}};
  point(table, *out);
  for (int j = 0; j < N; j++)
    for (int i = 0; i < N; i++) out[i][j] = table->cells[abs(table->cells[i] % 7) * j] + i;
  return out[N - 1][N - 1] + out[5][9];
}

static void point(struct Table *table, int *cells) { table->cells = cells; }

int main(void) {
  static int cells[N * N];
  for (int at = 0; at < N * N; at++) cells[at] = at % 61;
  struct Table table = {cells};
  printf("%d %d\n", local(&table), ((int *)allocated(&table))[N * N - 3]);
  printf("%d\n", given_away(&table, point));
}
