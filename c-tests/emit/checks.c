// Nests whose C needs loops in its guard, or that data ends.
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 11 };
struct row { int *cells; long length; };

void orbit(int n, const int *start, int *restrict steps) {
  for (int i = 0; i < n; i++) {
    int x = start[i], k = 0;
    for (; k < 40 && x != 1; k++) x = x & 1 ? 3 * x + 1 : x >> 1;
    steps[i] = k;
  }
}

void cube(int n, int ***a, int ***b) {
  for (int k = 0; k < n; k++)
    for (int j = 0; j < n; j++)
      for (int i = 0; i < n; i++) b[i][j][k] += a[j][i][n - 1 - k];
}

void checked(long n, struct row *a, struct row *b) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) {
      if (j >= a[i].length) abort();
      b[i].cells[j] += a[i].cells[j] * i;
    }
}

void gather(int n, const int *index, const int *table, int *out) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) out[i * n + j] = table[index[i]] + j;
}

void power(int n, double base, double *a) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) a[i * n + j] += log(base);
}

void scale(int n, const int *in, int *out) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) out[i * n + j] = 3 * in[i * n + j] + i;
}

int area[4 * N * N * N], *rows[2 * N * N], **planes[2 * N], order[N];
double reals[N * N];
struct row lists[2 * N];

void show(void) {
  unsigned hash = 0;
  for (int at = 0; at < 4 * N * N * N; at++) hash = hash * 31 + area[at], area[at] = 1 + at * 7 % 53;
  printf("%u %g %d\n", hash, fabs(reals[N + 2]), errno);
}

int main(void) {
  for (int at = 0; at < 2 * N * N; at++) rows[at] = area + at * N;
  for (int at = 0; at < 2 * N; at++) planes[at] = rows + at * N, lists[at] = (struct row){rows[at], N};
  for (int at = 0; at < N; at++) order[at] = at * 5 % N * N;
  show();
  orbit(N, area, area + N), show();
  for (int apart = 0; apart < 2; apart++) {
    cube(N, planes, planes + apart * N), show();
    checked(N, lists + 1, lists + apart * (N + 1) - apart), show();
    gather(N, order, area, area + apart * N * N), show();
    power(N, apart ? -1 : 2, reals), show();
    scale(N, area, area + apart), show();
    lists[3].length++;
  }
  checked(N, lists + N, lists), show();
}
