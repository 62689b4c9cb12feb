/* Runs each kernel of `entries` at many sizes, and prints one hash of all its effects. */
#include "kernel.h"
#include <errno.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

/* The elements that a kernel may reach from one pointer. */
enum { CELLS = (SIDE + 4) * (SIDE + 4) };

union grid global_a, global_b, global_c;
int indices[SIDE];
static uint64_t arena[3 * CELLS], fresh[3][3 * CELLS], hash;

/* Sizes, a row length, and where `b` and `c` start within `a`, if they do. */
static const struct call {
  int n, m, ld, b, c;
} calls[] = {
    {0, 0, 1},    {0, 5, 99},   {5, 0, 99},       {-3, 4, 99},        {4, -3, 99},
    {1, 1, 99},   {1, 7, 99},   {7, 1, 99},       {2, 3, 99},         {9, 9, 9},
    {17, 13, 5},  {16, 32, 64}, {33, 19, 99},     {37, 40, 100},      {12, 11, 16, 1},
    {9, 9, 0},    {8, 8, 8, 63}, {9, 20, 24, 0, 25}, {20, 18, 99, 99, 2}, {67, 75, 80},
};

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
  char *a = (char *)arena;
  char *b = a + bytes * (call.b ? call.b : CELLS), *c = a + bytes * (call.c ? call.c : 2 * CELLS);
  void *rows[3][SIDE], *globals[] = {&global_a, &global_b, &global_c};
  for (int row = 0; row < SIDE; row++) {
    size_t start = bytes * row * call.ld;
    rows[0][row] = a + start, rows[1][row] = b + start, rows[2][row] = c + start;
  }
  struct box box = {call.n, call.m, call.ld, a, b, c, rows[0], rows[1], rows[2]};
  uint64_t results[] = {values[0], values[1], values[2]};
  size_t used = bytes * (entry->uses_globals ? SIDE * SIDE : CELLS);
  void *arrays[3];
  for (int at = 0; at < 3; at++) {
    arrays[at] = entry->uses_globals ? globals[at] : a + at * used;
    memcpy(arrays[at], values + at * CELLS, used);
  }
  errno = 0;
  if (!setjmp(stopped))
    entry->run(call.n, call.m, call.n, call.m, call.ld, a, b, c, &box, results);
  hash += errno;
  absorb(entry, results, sizeof results);
  for (int at = 0; at < 3; at++)
    absorb(entry, arrays[at], used);
}

int main(void) {
  setrlimit(RLIMIT_CPU, &(struct rlimit){20, 20});
  prepare();
  for (const struct entry *entry = entries; entry->run; entry++) {
    hash = 0;
    for (const struct call *call = calls; call < calls + sizeof calls / sizeof *calls; call++)
      if ((entry->may_overlap || !(call->b || call->c)) &&
          (!entry->needs_natural_sizes || (call->n >= 0 && call->m >= 0)) &&
          (entry->takes_large_sizes || call->n <= 40))
        run(entry, *call);
    printf("%016llx\n", (unsigned long long)hash);
    fflush(stdout);
  }
}
