// Every way to write a counted loop. Each kernel sweeps an array against the grain.
#include "../nests/check.h"

#define KERNEL __attribute__((noinline)) void
#define BODY a[i][j] = a[i][j] * 0.5 + b[i][j]

double a[ROWS][COLS], b[ROWS][COLS];
double deep[16][2][2][2][2][2][2][8];

KERNEL kernel_while(int n, int m) {
  int j = 0;
  while (j < m) {
    int i = 0;
    while (i < n) {
      BODY;
      i++;
    }
    j++;
  }
}

KERNEL kernel_do(int n, int m) {
  int j = 0;
  do {
    int i = 0;
    do
      BODY;
    while (++i < n);
  } while (++j < m);
}

KERNEL kernel_down(int n, int m) {
  for (int j = m - 1; j >= 0; j--)
    for (int i = n - 1; i >= 0; i--)
      BODY;
}

KERNEL kernel_unsigned_down(size_t n, size_t m) {
  for (size_t j = m; j-- > 0;)
    for (size_t i = n; i--;)
      BODY;
}

KERNEL kernel_at_most(int n, int m) {
  for (int j = 1; j <= m; j++)
    for (int i = 1; i <= n; i++)
      BODY;
}

KERNEL kernel_unequal(int n, int m) {
  for (int j = 0; j != m; j++)
    for (int i = 0; i != n; i++)
      BODY;
}

KERNEL kernel_step(int n, int m) {
  for (int j = 1; j < m; j += 2)
    for (int i = 0; i < n; i += 3)
      BODY;
}

KERNEL kernel_unsigned(unsigned n, unsigned m, double *p) {
  for (unsigned j = 0; j < m; j++)
    for (unsigned i = 0; i < n; i++)
      p[i * m + j] += b[i][j];
}

KERNEL kernel_size(size_t n, size_t m, double *p) {
  for (size_t j = 0; j < m; j++)
    for (size_t i = 0; i < n; i++)
      p[i * m + j] += b[i][j];
}

KERNEL kernel_short(short n, short m) {
  for (short j = 0; j < m; j++)
    for (short i = 0; i < n; i++)
      BODY;
}

KERNEL kernel_byte(uint8_t n, uint8_t m) {
  for (uint8_t j = 0; j < m; j++)
    for (uint8_t i = 0; i < n; i++)
      BODY;
}

KERNEL kernel_pointer(int n, int m, double *first) {
  for (double *top = first; top != first + m; top++)
    for (double *p = top; p < top + n * COLS; p += COLS)
      *p = *p * 0.5 + 1;
}

KERNEL kernel_bumped(int n, int m, double *first) {
  for (int j = 0; j < m; j++) {
    double *p = first + j;
    for (int i = 0; i < n; i++, p += m)
      *p = *p * 0.5 + 1;
  }
}

KERNEL kernel_triangle(int n, int m) {
  for (int j = 0; j < m; j++)
    for (int i = j; i < n; i++)
      BODY;
}

KERNEL kernel_deep(int n, int m, int two) {
  for (int h = 0; h < m; h++)
    for (int g = 0; g < two; g++)
      for (int f = 0; f < two; f++)
        for (int e = 0; e < two; e++)
          for (int d = 0; d < two; d++)
            for (int c = 0; c < two; c++)
              for (int j = 0; j < two; j++)
                for (int i = 0; i < n; i++)
                  deep[i][j][c][d][e][f][g][h] += i - h;
}

int main(void) {
  FILL(a), FILL(b), FILL(deep);
  FOR_EACH_SHAPE(n, m) {
    kernel_while(n, m), kernel_do(n, m), kernel_down(n, m), kernel_at_most(n, m);
    kernel_step(n, m), kernel_short(n, m), kernel_bumped(n, m, *a), kernel_triangle(n, m);
    kernel_deep(n < 16 ? n : 16, m < 8 ? m : 8, 2);
    if (n >= 0 && m >= 0) {
      kernel_unsigned_down(n, m), kernel_unequal(n, m), kernel_byte(n, m);
      kernel_unsigned(n, m, *a), kernel_size(n, m, *a), kernel_pointer(n, m, *a);
    }
  }
  HASH(a), HASH(deep);
  return report();
}
