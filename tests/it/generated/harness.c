/* Runs the kernels whose numbers are its arguments at many sizes, and prints for each one hash of
   all its effects, or "failed". */
#include "kernel.h"
#include <errno.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* The elements that a kernel may reach from one pointer. */
enum { CELLS = (SIDE + 4) * (SIDE + 4) };

union grid global_a, global_b, global_c;
union scalars global_s;
int indices[SIDE], line[SIDE], marks[SIDE][SIDE], i, j, k, l, q, t, i0, i1, i2;

static uint64_t arena[3 * CELLS], fresh[3][3 * CELLS], hash;

/* An offset that makes two arrays the very same. */
enum { SAME = -1 };

/* Sizes, a row length, where `b` and `c` start within `a` if they do, and whether rows descend in
   address, differ in length, and lead to the sizes. */
static const struct call {
  int n, m, ld, b, c, is_odd;
} calls[] = {
    {0, 0, 1},           {0, 5, 99},          {5, 0, 99},         {-3, 4, 99},
    {4, -3, 99},         {1, 1, 99},          {1, 7, 99},         {7, 1, 99},
    {2, 3, 99},          {9, 9, 9},           {17, 13, 5},        {16, 32, 64},
    {33, 19, 99},        {37, 40, 100},       {12, 11, 16, 1},    {9, 9, 0},
    {8, 8, 8, 63},       {9, 20, 24, 0, 25},  {20, 18, 99, 99, 2}, {67, 75, 80},
    {18, 18, 64, SAME},  {19, 19, 64, 0, SAME}, {17, 18, 96, 32, 64}, {35, 34, 99, 0, 0, 1},
    {6, 9, 99, 0, 0, 1},
};

/* The ends of stretches of memory that an unreadable page follows. */
enum { LEDGES = 4, PAGE = 1 << 16 };
static char *ledges[LEDGES];

static jmp_buf stopped;

void stop(void) {
  hash++;
  longjmp(stopped, 1);
}

static void prepare(void) {
  uint64_t seed = 1;
  for (int at = 0; at < 3 * CELLS; at++) {
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    double value = ((double)(seed >> 11) * 0x1p-52 - 1) / 3;
    float pair[2] = {value, (float)(seed >> 20 & 1023) / 3001};
    fresh[0][at] = seed ^ seed >> 29;
    memcpy(&fresh[1][at], pair, 8);
    memcpy(&fresh[2][at], &value, 8);
    indices[at % SIDE] = (seed >> 40) % 23;
  }
  for (int at = 0; at < LEDGES; at++) {
    char *pages = mmap(0, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(ledges[at] = pages + PAGE, PAGE, PROT_NONE);
  }
}

/* A copy of so many elements, of which the last is the last that can be read. */
static void *on_ledge(int ledge, const void *elements, int count, size_t bytes) {
  bytes *= count > 0 ? count : 0;
  return memcpy(ledges[ledge] - bytes, elements, bytes);
}

/* All NaNs count as one, since LLVM promises nothing about their bits. */
static void absorb(const struct entry *entry, const void *memory, size_t bytes) {
  uint64_t sum = 0;
  for (size_t at = 0; at < bytes / 4; at += 2) {
    union { uint64_t bits; double wide; float narrow[2]; } cell;
    memcpy(&cell, (const char *)memory + 4 * at, 8);
    if (entry->is_float && entry->bytes == 8 && cell.wide != cell.wide)
      cell.bits = 1;
    if (entry->is_float && entry->bytes == 4 && cell.narrow[0] != cell.narrow[0])
      cell.bits = cell.bits >> 32 << 32;
    if (entry->is_float && entry->bytes == 4 && cell.narrow[1] != cell.narrow[1])
      cell.bits = (uint32_t)cell.bits;
    sum += (cell.bits ^ cell.bits >> 31) * (at * 0x9e3779b97f4a7c15u + 1);
  }
  hash = (hash ^ hash >> 29 ^ sum) * 0x100000001b3u;
}

static void run(const struct entry *entry, struct call call) {
  const uint64_t *values = fresh[entry->is_float ? entry->bytes / 4 : 0];
  size_t bytes = entry->bytes;
  if (entry->n)
    call.n = entry->n, call.m = entry->m;
  size_t used = bytes * (entry->uses_globals ? SIDE * SIDE : CELLS);
  char *arrays[3], *globals[] = {(char *)&global_a, (char *)&global_b, (char *)&global_c};
  for (int at = 0; at < 3; at++) {
    arrays[at] = entry->uses_globals ? globals[at] : (char *)arena + at * used;
    memcpy(arrays[at], values + at * CELLS, used);
  }
  for (int row = 0; row < SIDE; row++)
    marks[row][7] = 1;
  char *a = arrays[0];
  char *b = call.b ? a + bytes * (call.b == SAME ? 0 : call.b) : arrays[1];
  char *c = call.c ? a + bytes * (call.c == SAME ? 0 : call.c) : arrays[2];
  struct box box = {call.n, call.m, call.ld, a, b, c};

  void *rows[3][SIDE], **planes[3][SIDE], *starts[] = {a, b, c};
  struct ragged ragged[SIDE];
  int *counts[SIDE], spare_counts[SIDE] = {0};
  for (int row = 0; row < SIDE; row++) {
    size_t start = bytes * call.ld * (call.is_odd ? SIDE - 1 - row : row);
    for (int at = 0; at < 3; at++)
      rows[at][row] = (char *)starts[at] + start, planes[at][row] = &rows[at][row];
    ragged[row] = (struct ragged){rows[2][row], call.m - (call.is_odd && row % 5 == 4)};
    counts[row] = call.is_odd && row == 2 ? &box.n_ : &spare_counts[row];
  }
  box.rows_a = rows[0], box.rows_b = rows[1], box.rows_c = rows[2];
  box.planes_a = planes[0], box.planes_b = planes[1], box.planes_c = planes[2];
  box.last_cells = on_ledge(0, values, call.m, bytes);
  box.last_indices = on_ledge(1, indices, call.n, sizeof(int));
  box.last_rows = on_ledge(2, ragged, call.n, sizeof *ragged);
  box.counts = on_ledge(3, counts, call.is_odd ? 3 : call.n, sizeof *counts);
  box.size = call.is_odd ? &box.n_ : box.spare;
  box.other_size = call.is_odd ? (int *)ledges[0] : &box.m_;
  box.slot = call.is_odd ? &box.a : &starts[0];

  uint64_t results[] = {values[0], values[1], values[2]};
  errno = 0;
  if (!setjmp(stopped))
    entry->run(call.n, call.m, call.n, call.m, call.ld, a, b, c, &box, results);
  int numbers[] = {errno, box.n_, box.spare[0], spare_counts[1], i, j, k, l, q, t, i0, i1, i2};
  for (size_t at = 0; at < sizeof numbers / sizeof *numbers; at++)
    hash = 31 * hash + numbers[at];
  for (int at = 0; at < SIDE; at++)
    hash = 31 * hash + line[at] + marks[at / 12][at % 12];
  absorb(entry, results, sizeof results);
  absorb(entry, &global_s, sizeof global_s);
  for (int at = 0; at < 3; at++)
    absorb(entry, arrays[at], used);
}

static void run_all(const struct entry *entry) {
  setrlimit(RLIMIT_CPU, &(struct rlimit){10, 10});
  for (const struct call *call = calls; call < calls + sizeof calls / sizeof *calls; call++)
    if ((entry->may_overlap || !(call->b || call->c)) &&
        (!entry->needs_natural_sizes || (call->n >= 0 && call->m >= 0)) &&
        (entry->takes_large_sizes || call->n <= 40))
      run(entry, *call);
  dprintf(1, "%016llx\n", (unsigned long long)hash);
}

int main(int count, char **numbers) {
  prepare();
  for (int at = 1, status; at < count; at++) {
    if (!fork()) {
      run_all(&entries[atoi(numbers[at])]);
      _exit(0);
    }
    if (wait(&status) < 0 || status)
      dprintf(1, "failed\n");
  }
}
