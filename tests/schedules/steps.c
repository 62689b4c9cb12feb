// One function for each step of steps.schedule. Each runs for several sizes, and prints a hash.
#include <stdio.h>

#define N 24
#define FOR(i, first, end) for (int i = first; i < end; i++)

unsigned long A[N][N], B[N][N], C[N][N], a[N], b[N], c[N];
int edge;

void interchange(int n) { FOR(j, 0, n) FOR(i, 0, j + 1) A[i][j] += B[j][i]; }
void reverse(int n) { FOR(i, 1, n) FOR(j, 0, n) A[i][j] = A[i - 1][j + 1] + 1; }
void skew(int n) { FOR(i, 1, n) FOR(j, 1, n) A[i][j] = A[i - 1][j + 1] + A[i][j - 1]; }
void matrix(int n) { FOR(i, 1, n) FOR(j, 1, n) A[i][j] = A[i - 1][j] * 3 + A[i][j - 1]; }
void tile(int n) { FOR(i, 0, n) FOR(j, 0, n) FOR(k, 0, n) C[i][j] = C[i][j] * 3 + A[i][k] * B[k][j]; }
void tile_by_argument(int n, int size) { FOR(i, 1, n) FOR(j, 1, n) A[i][j] = A[i - 1][j + 1] + A[i][j - 1]; }

void tile_by_global(int n) {
  FOR(i, 0, n) FOR(j, 0, n) {
    unsigned long sum = 0;
    FOR(k, 0, n) sum = sum * 3 + A[i][k] * B[k][j];
    C[i][j] = sum;
  }
}

void distribute(int n) { FOR(i, 1, n) { a[i] = b[i] + 1; c[i] = c[i - 1] * 3 + a[i - 1]; } }
void groups(int n) { FOR(i, 1, n) { a[i] += 1; b[i] *= 3; c[i] += a[i]; } }
void fuse(int n) { FOR(i, 0, n) a[i] = b[i] + 1; FOR(i, 0, n - 2) c[i] = a[i + 1] * 2; }
void peel(int n) { FOR(i, 1, n) FOR(j, i, n) A[i][j] += A[i][j - 1]; }
void unroll_jam(int n) { FOR(i, 0, n) FOR(j, 0, n) a[i] = a[i] * 3 + A[i][j]; }
void vectorize(int n) { FOR(i, 0, n) FOR(j, 0, n) a[i] = a[i] * 3 + A[j][i]; }

void expand(int n) {
  FOR(i, 0, n) {
    unsigned long sum = 1;
    FOR(j, 0, n) sum = sum * 3 + A[j][i];
    a[i] = sum;
  }
}

void expand_into(int n) {
  FOR(i, 0, n) {
    unsigned long sum = 1;
    FOR(j, 0, n) sum = sum * 3 + A[j][i];
    a[i] = sum;
  }
}

void pack(int n) { FOR(i, 0, n) FOR(j, 0, n) A[i][j] = B[j][i] + 1; }
void split(int n) { FOR(k, 0, n) FOR(j, 0, n) a[j] += a[k] * 2; }
void split_bulk(int n) { FOR(k, 0, n) FOR(i, k + 1, n) FOR(j, k + 1, n) A[i][j] = A[i][j] * 3 - A[i][k] * A[k][j]; }
void idiom(int n) { FOR(i, 0, n) { a[i] = b[i]; c[i] = 0; } }
void cutoff(int n) { FOR(j, 0, n) FOR(i, 0, n) A[i][j] += B[i][j]; }
void cutoff_product(int n) { FOR(j, 0, n) FOR(i, 0, n) A[i][j] += B[i][j]; }
void stage(int n) { FOR(i, 0, n) FOR(j, 0, n) B[j][i] = A[i][j]; }
void sequence(int n) { FOR(i, 0, n) FOR(j, 0, n) B[j][i] = A[i][j]; }
void interior(int n) { FOR(i, 0, n) FOR(j, 0, n) B[i][j] = A[i][(j + 1) % n] - A[i][j ? j - 1 : 0]; }
void collapse(int n) { FOR(i, 0, n) FOR(j, 1, 4) B[i][j] += A[i][j] * 3; }
void map(int n) { FOR(i, 1, n) FOR(j, 1, n) A[i][j] = A[i - 1][j + 1] + A[i][j - 1]; }

void pluto(int n) {
  FOR(t, 0, n) {
    FOR(i, 1, n) b[i] = a[i - 1] + a[i] * 3 + a[i + 1];
    FOR(i, 1, n) a[i] = b[i];
  }
}

void feautrier(int n) {
  FOR(i, 0, n) {
    unsigned long sum = b[i];
    FOR(j, 0, i) sum -= A[i][j] * a[j];
    a[i] = sum * 3;
  }
}

static void show(const char *name, int n) {
  static unsigned long seed;
  unsigned long hash = 0;
#define MIX(x) (hash = hash * 1099511628211 + (x), (x) = seed = seed * 6364136223846793005 + 1)
  FOR(i, 0, N) {
    MIX(a[i]), MIX(b[i]), MIX(c[i]);
    FOR(j, 0, N) MIX(A[i][j]), MIX(B[i][j]), MIX(C[i][j]);
  }
  printf("%s %d %lx\n", name, n, hash);
}

#define RUN(name, ...) name(n, ##__VA_ARGS__), show(#name, n)

int main(void) {
  show("start", 0);
  FOR(n, -1, N - 1) {
    RUN(interchange), RUN(reverse), RUN(skew), RUN(matrix), RUN(tile);
    for (edge = -1; edge < 9; edge++) RUN(tile_by_argument, edge), RUN(tile_by_global);
    RUN(distribute), RUN(groups), RUN(fuse), RUN(peel), RUN(unroll_jam), RUN(vectorize);
    RUN(expand), RUN(expand_into), RUN(pack), RUN(split), RUN(split_bulk), RUN(idiom);
    RUN(cutoff), RUN(map), RUN(pluto), RUN(feautrier);
    RUN(cutoff_product), RUN(stage), RUN(sequence), RUN(interior), RUN(collapse);
  }
}
