// One counter for several dimensions, and neighbours that are chosen as whole flat indices.
#include "habits.h"

struct box { int nx, ny, nz; double *to; };

KERNEL kernel_rows(int size, int m) {
  FOR(at, 0, size) c[at] += a[at / m + 99] * b[at % m] + at;
}

KERNEL kernel_spelt_out(size_t n, size_t m) {
  for (size_t at = 0; at < n * m; at++) {
    size_t i = at / m, j = at - i * m;
    for (size_t k = 0; k < m; k++) c[at] += a[i * m + k] * b[k * m + j];
  }
}

KERNEL kernel_box(struct box *box) {
  FOR(at, 0, box->nx * box->ny * box->nz) {
    int x = at % box->nx, y = at / box->nx % box->ny, z = at / (box->nx * box->ny);
    box->to[at] += x > 0 && y > 0 ? a[at - 1] - a[at - box->nx] : z;
  }
}

KERNEL kernel_planes(int size, int nx, int ny) {
  int plane = nx * ny;
  double total = 0, *to = c;
  FOR(at, 0, size) {
    int z = at / plane, rest = at - z * plane;
    total += a[at] * (rest / nx) - rest % nx, *to++ += z;
  }
  b[0] = total, *to = 1;
}

KERNEL kernel_constant(int size) {
  FOR(at, 0, size) c[at % 20 * COLS + at / 20] += a[at];
}

KERNEL kernel_wrapping_plane(unsigned size, unsigned nx, unsigned ny) {
  for (unsigned at = 0; at < size; at++) c[at] += at % nx + 100 * (at / (nx * ny));
}

KERNEL kernel_walls(int n, int m) {
  FOR(j, 0, m) FOR(i, 0, n) {
    int at = i * m + j, up = i > 0 ? at - m : at, down = at + (i + 1 < n) * m;
    c[at] += a[up] - a[down] * a[at - (j > 0)] + a[j + 1 < m ? at + 1 : at - j];
  }
}

KERNEL near_walls_that_leak(int n, int m) {
  FOR(j, 0, m) FOR(i, 0, n) {
    int at = i * m + j;
    c[at] += c[j > 0 ? at - 1 : at + m - 1] + c[j + 1 < m ? at : at + 1];
  }
}

KERNEL near_width_that_changes(int size, int *width, int *to) {
  FOR(at, 0, size) to[at] = 2 + at / *width + at % *width;
}

KERNEL near_division_that_is_spared(int size, int m) {
  FOR(at, 0, size) if (m) c[at] += at / m + at % m;
}

static void run(int n, int m) {
  if (m) kernel_rows(n * m - 1, m), kernel_rows(n, m), kernel_planes(n * m + 5, m, 3);
  if (m) kernel_planes(50, m, -2);
  kernel_rows(0, 0);
  if (n >= 0 && m >= 0) kernel_spelt_out(n, m);
  if (n > 0 || m > 0) kernel_box(&(struct box){m / 2, n / 3, 5, c});
  kernel_constant(n * 9 + m);
  kernel_wrapping_plane(300, 6, 0x80000003u), kernel_wrapping_plane(300, 6, 7);
  kernel_walls(n, m), near_walls_that_leak(n, m);
  numbers[4] = 3, near_width_that_changes(n, numbers + 4, numbers);
  near_division_that_is_spared(n, m);
}
