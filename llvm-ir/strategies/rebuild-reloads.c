// A store of bytes might change the size or the pointer, so LLVM loads both again in each iteration.
// A store of floats cannot, and LLVM makes its own vectors.
//
// RUN: %plan | FileCheck %s
// CHECK: in brighten:
// CHECK: steps: {{.*}}rebuild L1
// CHECK-NOT: rebuild

struct bytes { int length; unsigned char *at; };
struct floats { int length; float *at; };

void brighten(struct bytes *line) {
  for (int i = 0; i < line->length; i++)
    line->at[i] += 9;
}

void scale(int n, struct floats *line) {
  for (int t = 0; t < n; t++)
    for (int i = 0; i < line->length; i++)
      line->at[t * line->length + i] *= 9;
}
