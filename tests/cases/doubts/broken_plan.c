// The plan is broken on purpose: `restrict` hides a dependence that the interchange reverses.
// The IR is compiled without optimisation, so that only lxform believes the lie.
// holds: lxform $FILE --interchange --force --check -o x.ll && $CLANG -w x.ll && { ./a.out 2> err; [ $? = 134 ]; } && grep -x 'broken_plan.c:10: lxform --check: in shift, to\[0\]\[2\] is 1, but the original loops make it 2' err
// holds: lxform $FILE --interchange --force --check -o x.ll && $CLANG -w x.ll && ./a.out apart
enum { N = 16 };
double a[N + 1][N], b[N + 1][N];

void shift(double (*restrict to)[N], double (*restrict from)[N]) {
  for (int j = 1; j < N; j++)
    for (int i = 0; i < N; i++) to[i][j] = from[i + 1][j - 1] + 1;
}

int main(int count, char **words) { shift(a, count > 1 ? b : a); }
