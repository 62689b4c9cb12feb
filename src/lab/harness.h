/* Stands in for Cache Lab's tracegen. It is compiled in front of the student's file. */
#include <stdio.h>
#line 1 "(harness)"

typedef void (*lxform_transpose)(int M, int N, int[N][M], int[M][N]);

/* Laid out as gcc lays out tracegen's variables; harness.rs has the same offsets. It is an array,
 * and the first, so that it is placed at a known address. */
struct {
  char before[1024 - 32];
  volatile char start, end;
  _Alignas(32) int a[256 * 256], b[256 * 256];
  int m, n;
  _Alignas(32) struct {
    lxform_transpose code;
    const char *description;
    int results[4];
  } functions[100];
  int count;
} lxform_lab[1] = {0};

/* Whether a call that cannot be counted ends the run. In a class's files it always does. */
static volatile int lxform_strict = LXFORM_CONFINED;
static const volatile int lxform_table[1024] = {0};

/* screen.rs puts calls of these two into the student's functions. */
void lxform_refuse(int status) {
  void _Exit(int);
  if (lxform_strict)
    _Exit(status);
}

void lxform_jump(unsigned long entry, unsigned long length, unsigned long start) {
  if (entry < length)
    (void)lxform_table[(start + entry) % 1024];
}

void registerTransFunction(lxform_transpose code, char *description) {
  int at = lxform_lab->count++;
  if (at < 100) {
    lxform_lab->functions[at].code = code;
    lxform_lab->functions[at].description = description;
  }
}

void correctTrans(int M, int N, int A[N][M], int B[M][N]) {
  for (int i = 0; i < N; i++)
    for (int j = 0; j < M; j++)
      B[j][i] = A[i][j];
}

/* One to one, so that no misplaced element goes unnoticed. */
static int lxform_value(unsigned at) {
  at = (at + 1) * 0x9e3779b1u & 0x7fffffff;
  return (int)(at ^ at >> 15);
}

static void lxform_check(FILE *report, int m, int n) {
  for (int at = 0; at < m * n; at++)
    if (lxform_lab->a[at] != lxform_value(at)) {
      fprintf(report, "changed %d %d", at / m, at % m);
      return;
    }
  for (int at = 0; at < m * n; at++)
    if (lxform_lab->b[at] != lxform_value(at % n * m + at / n)) {
      fprintf(report, "wrong %d %d", at / n, at % n);
      return;
    }
  fprintf(report, "correct");
}

void registerFunctions();

/* Takes "M N FUNCTION" and the name of a file. There it reports the number of functions and their
 * descriptions, each ending in a NUL, and then its verdict on the function. */
int lxform_lab_main(int argc, char **argv) {
  int m, n, chosen;
  FILE *report = argc == 3 ? fopen(argv[2], "w") : 0;
  if (!report || sscanf(argv[1], "%d %d %d", &m, &n, &chosen) != 3)
    return 1;
  registerFunctions();
  fprintf(report, "%d%c", lxform_lab->count, 0);
  for (int at = 0; at < lxform_lab->count && at < 100; at++)
    fprintf(report, "%s%c", lxform_lab->functions[at].description, 0);
  fflush(report);
  if (chosen >= lxform_lab->count)
    return 0;
  for (int at = 0; at < m * n; at++) {
    lxform_lab->a[at] = lxform_value(at);
    lxform_lab->b[at] = lxform_value(256 * 256 + at);
  }
  lxform_lab->m = m;
  lxform_lab->n = n;
  lxform_strict = 1;

  /* The five accesses that the real harness adds to each trace, in its order. */
  lxform_lab->start = 1;
  lxform_transpose code = lxform_lab->functions[chosen].code;
  int rows = lxform_lab->n, columns = lxform_lab->m;
  code(columns, rows, (void *)lxform_lab->a, (void *)lxform_lab->b);
  lxform_lab->end = 1;

  lxform_strict = LXFORM_CONFINED;
  lxform_check(report, m, n);
  return 0;
}
