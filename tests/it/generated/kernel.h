/* What generated kernels and their harness share. */
typedef __SIZE_TYPE__ size_t;
void *memset(void *, int, size_t), *memmove(void *, const void *, size_t);
void *memcpy(void *, const void *, size_t);
double sqrt(double), fabs(double);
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
extern int indices[SIDE];

struct box {
  int n_, m_, ld;
  void *a, *b, *c, **rows_a, **rows_b, **rows_c;
  int spare[8];
};

struct entry {
  void (*run)(int, int, long, long, int, void *, void *, void *, struct box *, void *);
  int bytes, is_float, uses_globals, may_overlap, needs_natural_sizes, takes_large_sizes;
};
extern const struct entry entries[];

#define A(i, j) AT(a, i, j)
#define B(i, j) AT(b, i, j)
#define C(i, j) AT(c, i, j)
#define FOR(i, first, end) for (int i = first; i < end; i++)
#define DOWN(i, first, end) for (int i = end - 1; i >= first; i--)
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
#define FLOAT_HALF 0.4375
#define FLOAT_MORE
#define FLOAT_DIVISOR(y) (16 + (T)fabs(y))
#define FLOAT_ROOT(x) sqrt(fabs(x))
#define INT_HALF 3
#define INT_MORE +1
#define INT_DIVISOR(y) ((y) % 4 + 1)
#define INT_ROOT(x) ((x) >> 1)
