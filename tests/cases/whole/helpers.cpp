// A helper of any depth is inlined where its arguments follow the loop, and a check that throws is tested in advance
// even if the function has objects to destroy.
// same: $CXX -O2 $FILE && ./a.out
// holds: $CXX -O2 -c $FILE -Rpass=loop-interchange -Rpass-missed=lxform 2> said && grep -q 'helpers.cpp:15:.*interchanged' said && grep -q 'helpers.cpp:31:.*interchanged' said && grep -q 'helpers.cpp:24:.*not inlined' said
#include "check.h"
#include <stdexcept>
#include <vector>

enum { N = 64 };
static int cube[N][N][N];

// Its caller's loop belongs innermost.
static void plane(int k, int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) cube[i][j][k] += i + k;
}

__attribute__((noinline)) void planes(int n) {
  for (int k = 0; k < n; k++) plane(k, n);
}

__attribute__((noinline)) void repeated(int n) {
  // Nothing differs between these calls.
  for (int time = 0; time < 3; time++) plane(0, n);
}

__attribute__((noinline)) void checked(std::vector<int> &all, int n) {
  std::vector<int> weights(N, 3);
  // `at` unwinds to the destructor.
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) all.at(i * N + j) += weights.at(j) + i;
}

int main() {
  volatile int n = N;
  std::vector<int> all(N * N);
  planes(n), repeated(n), checked(all, n);
  try {
    checked(all, n + 1);
  } catch (std::out_of_range &) {
    puts("caught");
  }
  HASH(cube), hash_bytes(all.data(), N * N * sizeof(int));
  return report();
}
