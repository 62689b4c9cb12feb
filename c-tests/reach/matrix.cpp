// Matrices as C++ holds them. Each kernel sweeps one against the grain.
#include <array>
#include <vector>

#include "../nests/check.h"

#define KERNEL extern "C" __attribute__((noinline)) void

template <class T> class Matrix {
public:
  Matrix(size_t rows, size_t cols) : rows_(rows), cols_(cols), cells_(rows * cols) {
    fill_f64(cells_.data(), cells_.size() * sizeof(T));
  }
  T &operator()(size_t i, size_t j) { return cells_[i * cols_ + j]; }
  const T &operator()(size_t i, size_t j) const { return cells_[i * cols_ + j]; }
  size_t rows() const { return rows_; }
  size_t cols() const { return cols_; }
  void hash() const { hash_bytes(cells_.data(), cells_.size() * sizeof(T)); }

private:
  size_t rows_, cols_;
  std::vector<T> cells_;
};

using Vector = std::vector<double>;
using Table = std::array<std::array<double, COLS>, ROWS>;

KERNEL kernel_vector(Vector &a, const Vector &b, size_t n, size_t m) {
  for (size_t j = 0; j < m; j++)
    for (size_t i = 0; i < n; i++)
      a[i * m + j] += b[i * m + j];
}

KERNEL kernel_checked(Vector &a, const Vector &b, size_t n, size_t m) {
  for (size_t j = 0; j < m; j++)
    for (size_t i = 0; i < n; i++)
      a.at(i * m + j) += b.at(i * m + j);
}

KERNEL kernel_class(Matrix<double> &a, const Matrix<double> &b) {
  for (size_t j = 0; j < a.cols(); j++)
    for (size_t i = 0; i < a.rows(); i++)
      a(i, j) = a(i, j) * 0.5 + b(i, j);
}

KERNEL kernel_array(Table &a, int n, int m) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++)
      a[i][j] += i;
}

KERNEL kernel_nested(std::vector<Vector> &a, const Vector &scale) {
  for (size_t j = 0; j < scale.size(); j++)
    for (size_t i = 0; i < a.size(); i++)
      a[i][j] = a[i][j] * scale[j] + 1;
}

Table table;

int main() {
  FOR_EACH_SHAPE(n, m) {
    if (n < 0 || m < 0)
      continue;
    Vector a(n * m, 1), b(n * m), scale(m);
    fill_f64(b.data(), b.size() * sizeof(double)), fill_f64(scale.data(), m * sizeof(double));
    Matrix<double> p(n, m), q(n, m);
    std::vector<Vector> nested(n, scale);
    kernel_vector(a, b, n, m), kernel_checked(a, b, n, m), kernel_class(p, q);
    kernel_array(table, n, m), kernel_nested(nested, scale);
    try {
      if (n < 40)
        kernel_checked(a, b, n + 1, m);
    } catch (...) {
      hash_int(n);
    }
    hash_bytes(a.data(), a.size() * sizeof(double)), p.hash();
    for (const Vector &row : nested)
      hash_bytes(row.data(), m * sizeof(double));
  }
  HASH(table);
  return report();
}
