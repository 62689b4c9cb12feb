// An iterator may be compared with its row's end() in any usual way, and a helper with loops is inlined into each caller.
// same: $CXX -O2 $FILE && ./a.out
// holds: $CXX -O2 -c $FILE -Rpass-analysis=lxform 2> said && for line in 11 19 35 39; do grep -q "row_ends.cpp:$line:.*Schedule" said || exit; done
#include <cstdio>
#include <vector>

using Matrix = std::vector<std::vector<double>>;
#define KERNEL __attribute__((noinline)) void

KERNEL below(double *__restrict y, const Matrix &a) {
  for (size_t i = 0; i < a.size(); i++) {
    double sum = 0;
    for (auto it = a[i].begin(); it < a[i].end(); ++it) sum += *it * *it;
    y[i] = sum;
  }
}

KERNEL unequal(double *__restrict y, const Matrix &a) {
  for (size_t i = 0; i < a.size(); i++) {
    double sum = 0;
    for (auto it = a[i].begin(); it != a[i].end(); ++it) sum += *it;
    y[i] = sum;
  }
}

inline double total(int n, const double *a) {
  double sum = 0;
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) sum += a[i * n + j] > 0 ? a[i * n + j] / 3 : 0;
  return sum;
}

KERNEL first(int n, double *__restrict y, const double *a) {
  // Each has more to gain than the helper alone.
  for (int k = 0; k < n; k++) y[k] = total(n, a + k);
}

KERNEL second(int n, double *__restrict y, const double *a) {
  for (int k = 0; k < n; k++) y[k] -= total(n, a + k);
}

int main() {
  Matrix a(203, std::vector<double>(301));
  double y[203], next = 0;
  for (auto &row : a)
    for (double &cell : row) cell = 1 / ++next;
  for (int length : {301, 300, 0}) {
    a[100].resize(length);
    for (auto kernel : {below, unequal}) {
      kernel(y, a);
      for (double sum : y) printf("%a\n", sum);
    }
  }
  first(16, y, a[0].data()), second(15, y, a[1].data());
  for (double sum : y) printf("%a\n", sum);
}
