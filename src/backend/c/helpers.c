//: lx_min
static inline long lx_min(long a, long b) { return a < b ? a : b; }
//: lx_max
static inline long lx_max(long a, long b) { return a > b ? a : b; }
//: lx_floord
static inline long lx_floord(long a, long b) { return a / b - (a % b < 0); }
//: lx_apart
/* Whether bytes a0 to a1 of a, without the last, share none with bytes b0 to b1 of b. */
static inline int lx_apart(const volatile void *a, __int128 a0, __int128 a1,
                           const volatile void *b, __int128 b0, __int128 b1) {
  return (unsigned long)a + a1 <= (unsigned long)b + b0 || (unsigned long)b + b1 <= (unsigned long)a + a0;
}
//: lx_rows_apart
/* Bytes `from` to `to` of the rows to which `depth` levels of tables lead from `start`. Each level has
   `count` pointers, `step` bytes apart from byte `first` on. With no level, `start` is the one row. */
typedef struct {
  const volatile void *start;
  __int128 from, to;
  int written, depth;
  struct { long first, count, step; } level[2];
} lx_rows;

static inline long lx_count(const lx_rows *rows) {
  long count = rows->from < rows->to;
  for (int at = 0; at < rows->depth; at++) count *= rows->level[at].count > 0 ? rows->level[at].count : 0;
  return count;
}

static inline __int128 lx_row(const lx_rows *rows, long r) {
  unsigned long row = (unsigned long)rows->start;
  for (int at = 0; at < rows->depth; at++) {
    long slot = at + 1 < rows->depth ? r / rows->level[1].count : r % rows->level[at].count;
    __builtin_memcpy(&row, (const char *)row + rows->level[at].first + slot * rows->level[at].step, sizeof row);
  }
  return row;
}

/* Whether nothing overlaps what is written. Rows that are written must ascend or descend, and two lists
   whose rows are interleaved must both ascend. */
static inline int lx_rows_apart(int lists, const lx_rows *list) {
  __int128 low[lists], high[lists];
  int ascends[lists];
  for (int at = 0; at < lists; at++) {
    const lx_rows *a = list + at;
    low[at] = high[at] = 0, ascends[at] = 1;
    for (long r = 0; r < lx_count(a); r++) {
      __int128 from = lx_row(a, r) + a->from, to = lx_row(a, r) + a->to;
      if (r > 0 && a->written && from < high[at] && low[at] < to) return 0;
      if (r == 0 || from < low[at]) low[at] = from;
      if (r == 0 || to >= high[at]) high[at] = to; else ascends[at] = 0;
    }
    for (int other = 0; other < at; other++) {
      const lx_rows *b = list + other;
      if (!(a->written || b->written) || high[other] <= low[at] || high[at] <= low[other]) continue;
      if (!ascends[at] || !ascends[other]) return 0;
      for (long r = 0, s = 0; r < lx_count(a) && s < lx_count(b);)
        if (lx_row(a, r) + a->to <= lx_row(b, s) + b->from) r++;
        else if (lx_row(b, s) + b->to <= lx_row(a, r) + a->from) s++;
        else return 0;
    }
  }
  return 1;
}
