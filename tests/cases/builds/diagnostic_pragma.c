// The source's diagnostic pragmas reach the back end.
// same: $CC -O2 -Werror -c $FILE
#pragma clang diagnostic ignored "-Wpass-failed"

void visit(int);

void kernel(int n) {
#pragma clang loop vectorize(enable)
  for (int i = 0; i < n; i++)
    visit(i);
}
