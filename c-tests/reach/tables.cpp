// Rows that keep their own lengths, and tables of tables. Each kernel sweeps one against the grain.
#include <stdlib.h>
#include <vector>

#include "../nests/check.h"

#define KERNEL extern "C" __attribute__((noinline)) void

using Matrix = std::vector<std::vector<double>>;
using Volume = std::vector<Matrix>;

struct Row { long *item; size_t length; };

static inline long &checked(const Row *rows, size_t r, size_t c) {
  if (c >= rows[r].length) abort();
  return rows[r].item[c];
}

KERNEL kernel_own_lengths(Matrix &c, const Matrix &a, const Matrix &b) {
  for (size_t i = 0; i < c.size(); i++)
    for (size_t j = 0; j < c[i].size(); j++)
      for (size_t k = 0; k < a[i].size(); k++) c[i][j] += a[i][k] * b[k][j];
}

KERNEL kernel_at(Matrix &to, const Matrix &from, size_t n, size_t m) {
  for (size_t j = 0; j < m; j++)
    for (size_t i = 0; i < n; i++) to.at(i).at(j) += from.at(i).at(j);
}

// The elements have the type of the lengths, so a store might change one.
KERNEL kernel_checked(const Row *to, const Row *from, size_t n, size_t m) {
  for (size_t j = 0; j < m; j++)
    for (size_t i = 1; i < n; i++) checked(to, i, j) += checked(from, i - 1, j);
}

KERNEL kernel_volume(int n, int m, double ***to, double ***from) {
  for (int k = 1; k < m - 1; k++)
    for (int j = 1; j < n - 1; j++)
      for (int i = 1; i < n - 1; i++)
        to[i][j][k] = from[i - 1][j][k] + from[i + 1][j][k] + from[i][j - 1][k] - from[i][j + 1][k + 1];
}

KERNEL kernel_nested(Volume &v, size_t n, size_t m) {
  for (size_t k = 0; k < m; k++)
    for (size_t j = 0; j < n; j++)
      for (size_t i = 1; i < n; i++) v[i][j].at(k) += v[i - 1][j].at(k);
}

static Matrix filled(size_t n, size_t m) {
  Matrix matrix(n, std::vector<double>(m));
  for (auto &row : matrix) fill_f64(row.data(), m * sizeof(double));
  return matrix;
}

static void hash(const Matrix &matrix) {
  for (auto &row : matrix) hash_bytes(row.data(), row.size() * sizeof(double));
}

int main() {
  volatile int n = 96, few = 12;
  Matrix c = filled(few, n), a = filled(few, n), b = filled(n, n), d = filled(n, n);
  kernel_own_lengths(c, a, b), kernel_at(d, b, n, n);
  hash(c), hash(d);

  // Rows of other lengths take the original loops. Where those are empty, `a` need have no row.
  c.resize(3), c[1].resize(5), a[2].resize(7), d[2].resize(n + 1);
  kernel_own_lengths(c, a, b), kernel_at(d, b, 4, 4);
  c[1].clear(), c[2].clear(), a = filled(1, 4);
  kernel_own_lengths(c, a, b);
  hash(c), hash(d);

  static long cells[2][96][96];
  Row rows[2][96];
  for (int i = 0; i < 2 * n; i++) rows[i % 2][i / 2] = {cells[i % 2][i / 2], 96}, cells[1][i / 2][i / 3] = i;
  kernel_checked(rows[0], rows[1], n, n);
  HASH(cells);

  // The corners of the volume are not used, and do not exist.
  Volume u(few), v(few);
  double *pointers[2][12][12] = {}, **planes[2][12];
  for (int i = 0; i < few; i++) {
    u[i] = filled(few, n), v[i] = filled(few, n);
    planes[0][i] = pointers[0][i], planes[1][i] = pointers[1][i];
    for (int j = 0; j < few; j++)
      if (i % 11 || j % 11) pointers[0][i][j] = u[i][j].data(), pointers[1][i][j] = v[i][j].data();
  }
  kernel_volume(few, n, planes[0], planes[1]), kernel_nested(v, few, n);
  // Rows that are written are also read.
  kernel_volume(5, 6, planes[0], planes[0]);
  pointers[1][0][3] = pointers[0][3][1];
  kernel_volume(5, 6, planes[0], planes[1]);
  for (int i = 0; i < few; i++) hash(u[i]), hash(v[i]);
  return report();
}
