// Elements that gather their corners run as lanes: with a triangular helper, beside an ordered sum, and not when the
// result overlaps what is gathered.
// same: $CXX -O2 -fopenmp $FILE && OMP_NUM_THREADS=1 ./a.out
// holds: $CXX -O2 -fopenmp -c $FILE -Rpass=loop-vectorize 2> said && grep -q 'elements.cpp:24:.*vectorization width: 4)' said && grep -q 'elements.cpp:30:.*lane by lane' said
#include <cstdio>
#include <vector>

struct Mesh {
  float *x, *out;
  std::vector<int> corner;
};

static float strain(const Mesh &mesh, int e) {
  float x[4], total = 0;
  for (int c = 0; c < 4; c++) x[c] = mesh.x[mesh.corner[4 * e + c]];
  for (int a = 0; a < 4; a++)
    for (int b = a + 1; b < 4; b++) total += (x[a] - x[b]) / (1 + x[a] * x[b]) / (2 + x[a] / (1 + x[b] * x[b]));
  return total;
}

// The remarks are expected at these two pragmas.

__attribute__((noinline)) void each(Mesh &mesh, int elements) {
#pragma omp parallel for
  for (int e = 0; e < elements; e++) mesh.out[e] = strain(mesh, e);
}

__attribute__((noinline)) float all(Mesh &mesh, int elements) {
  float total = 0;
#pragma omp parallel for reduction(+ : total)
  for (int e = 0; e < elements; e++) total += strain(mesh, e);
  return total;
}

int main() {
  enum { N = 1003 };
  static float x[N], out[N];
  Mesh mesh{x, out, {}};
  for (int at = 0; at < N; at++) x[at] = at % 17 / 17.0f;
  for (int at = 0; at < 4 * N; at++) mesh.corner.push_back((at / 4 + at % 4 * 334) % N);
  for (float *target : {out, x}) {
    mesh.out = target;
    each(mesh, N);
    for (int at = 0; at < N; at++) printf("%a\n", target[at]);
    printf("%a\n", all(mesh, N));
  }
}
