// Loops from a row's begin() to its end() are part of the nest, and rows of other lengths keep their own.
// same: $CXX -O2 $FILE && ./a.out
// holds: $CXX -O2 -c $FILE -Rpass-analysis=lxform -Rpass-missed=lxform 2> said && grep -q 'row_iterators.cpp:13:.*Schedule' said && ! grep 'row_iterators.cpp:\(1[34]\|1[89]\):.*Cannot analyse' said
#include <complex>
#include <cstdio>
#include <numeric>
#include <vector>

using Matrix = std::vector<std::vector<float>>;
using Pair = std::complex<float>;

__attribute__((noinline)) void products(Matrix &c, const Matrix &a, const Matrix &b) {
  for (size_t i = 0; i < a.size(); i++)
    for (size_t j = 0; j < b.size(); j++) c[i][j] = std::inner_product(a[i].begin(), a[i].end(), b[j].begin(), 0.0f);
}

__attribute__((noinline)) void turn(int n, Pair *z, Pair by) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) z[i * n + j] = z[i * n + j] * by;
}

int main() {
  enum { N = 130 };
  Matrix a(N, std::vector<float>(N)), c = a;
  std::vector<Pair> z;
  for (int at = 0; at < N * N; at++) a[at / N][at % N] = at % 23 / 7.0f, z.emplace_back(at % 5, at % 7);
  const Matrix b = a;
  for (int length : {N + 0, N - 1, 0}) {
    a[N / 2].resize(length);
    products(c, a, b);
    for (auto &row : c) printf("%a\n", std::accumulate(row.begin(), row.end(), 0.0));
  }
  turn(N, z.data(), {0.6f, 0.8f});
  for (Pair value : z) printf("%a %a\n", value.real(), value.imag());
}
