// A helper with many loops is planned once, and not again in the loop that calls it.
// holds: $CC -O2 -c $FILE -Rpass-missed=lxform 2>&1 | grep 'calls `passes`, which was not inlined because it is too long'
#define PASS for (int i = 0; i < n; i++) row[i] = row[i] * 3 + 1;
#define FIVE PASS PASS PASS PASS PASS

static void passes(int n, int *row) { FIVE FIVE FIVE FIVE FIVE }

void all(int n, int *rows) {
  for (int r = 0; r < n; r++) passes(n, rows + r * n);
}
