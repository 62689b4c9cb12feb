/* What generated kernels and their harness share. */
typedef __SIZE_TYPE__ size_t;
void *memset(void *, int, size_t), *memmove(void *, const void *, size_t);
void *memcpy(void *, const void *, size_t);
double sqrt(double), fabs(double), cos(double), log(double);
__attribute__((const)) int *__errno_location(void);
_Noreturn void stop(void);
#define ERRNO (*__errno_location())

enum { SIDE = 144 };
extern union grid {
  double of_double[SIDE][SIDE];
  float of_float[SIDE][SIDE];
  size_t of_size_t[SIDE][SIDE];
  unsigned of_unsigned[SIDE][SIDE];
  unsigned char of_unsigned_char[SIDE][SIDE];
} global_a, global_b, global_c;
extern int indices[SIDE], line[SIDE], marks[SIDE][SIDE];

/* The variables of a kernel that keeps them at file scope. */
extern union scalars {
  double of_double[3];
  float of_float[3];
  size_t of_size_t[3];
  unsigned of_unsigned[3];
  unsigned char of_unsigned_char[3];
} global_s;
extern int i, j, k, l, q, t, i0, i1, i2;

typedef unsigned char __attribute__((may_alias)) byte;
typedef unsigned __attribute__((may_alias, aligned(1))) word;

struct ragged {
  void *cells;
  long length;
};

struct box {
  int n_, m_, ld;
  void *a, *b, *c, **rows_a, **rows_b, **rows_c;
  void ***planes_a, ***planes_b, ***planes_c;
  int spare[8];
  /* In some calls these lead to `n_` and to `a`. */
  int *size;
  void **slot;
  /* This leads to `m_` in the other calls, and in those to an unreadable page. */
  int *other_size;
  /* An unreadable page follows `m` cells, `n` indices, and `n` rows of `c`. */
  void *last_cells;
  int *last_indices;
  struct ragged *last_rows;
  /* One also follows `n` of these, or else the one that leads to `n_`. */
  int **counts;
};

struct entry {
  void (*run)(int, int, long, long, int, void *, void *, void *, struct box *, void *);
  int bytes, is_float, uses_globals, may_overlap, needs_natural_sizes, takes_large_sizes;
  /* The kernel's sizes, if they are constants. */
  int n, m;
};
extern const struct entry entries[];

#define A(i, j) AT(a, i, j)
#define B(i, j) AT(b, i, j)
#define C(i, j) AT(c, i, j)
#define FOR(i, first, end) for (COUNTER i = first; i < end; i++)
#define DOWN(i, first, end) for (COUNTER i = end - 1; i >= first; i--)
#define CLAMP(i, n) ((i) < 0 ? 0 : (i) >= n ? n - 1 : (i))
static inline int mirror(int i, int n) {
  if (i < 0) return -i;
  if (i >= n) return n - 1 - (i - n) % 2 * (n > 1);
  return i;
}

/* Operations that keep information: floats stay finite, and integers do not become zero. */
#define HALF ((T)KIND(HALF))
#define MIX(x, y) ((T)(HALF * (T)((x) - (y)) KIND(MORE)))
#define OVER(x, y) ((T)((x) / KIND(DIVISOR)(y)))
#define ROOT(x) ((T)KIND(ROOT)(x))
#define WAVE(x) ((T)(5 + 4 * cos(x)))
#define FLOAT_HALF 0.4375
#define FLOAT_MORE
#define FLOAT_DIVISOR(y) (16 + (T)fabs(y))
#define FLOAT_ROOT(x) sqrt(fabs(x))
#define INT_HALF 3
#define INT_MORE +1
#define INT_DIVISOR(y) ((y) % 4 + 1)
#define INT_ROOT(x) ((x) >> 1)
