// Remarks give the cause that the source shows, and no name that only the IR has.
// holds: $CXX -O2 -g -c $FILE -Rpass-missed=lxform -Rpass-analysis=lxform 2>&1 | grep 'remark:' > said; grep -q ':16:.*it calls `may_throw(int)`' said && ! grep 'more than one way' said && grep -q 'usage.*because it never returns' said && grep -q '`bank->sums` has a subscript' said && grep -q '`mesh.weights` has a subscript' said && grep -q 'dependence:.* carried,' said && ! grep -E '\b(array|[a-z]+_[0-9]+|p[0-9]+)\b' said
#include <cstdlib>

struct Lock {
  ~Lock();
};
void may_throw(int);
extern "C" void *grow(unsigned long) __attribute__((malloc));
void keep(void *);
float a[512][512];

void locked() {
  Lock lock;
  for (int j = 0; j < 512; j++)
    for (int i = 0; i < 512; i++) may_throw(i);
}

void usage() { exit(1); }
void parse(int count) {
  for (int j = 0; j < count; j++)
    if (a[0][j] < 0) usage();
}

struct Bank {
  float *sums;
  int *bin;
};
void fill(Bank *bank, int n) {
  keep(bank);
  bank->sums = (float *)grow(n);
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) bank->sums[bank->bin[i] ^ j] += 1;
}

// Its constructor is elsewhere, so the debug information here has no fields.
struct Mesh {
  Mesh();
  int *nodes;
  float *weights;
};
void scatter(Mesh &mesh, int n) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) mesh.weights[mesh.nodes[i] ^ j] += 1;
}

void twice(int n) {
  float carried = 0;
  for (int i = 0; i < n; i++) a[0][i] = carried = carried / 2 + a[0][i];
  keep(a);
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) a[i][j] = carried = carried / 2 + a[i][j];
}
