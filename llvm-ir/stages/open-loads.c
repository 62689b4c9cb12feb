// A load that the first iteration of a loop is sure to make needs no mask in the later ones.
//
// RUN: %plan --print region 2>&1 | FileCheck %s
// CHECK-LABEL: in iterate
// CHECK: {{^ *}}read offset[
// CHECK: may read steps[
// CHECK: may read late[
// CHECK-LABEL: in maybe_iterate
// CHECK: may read offset[

void iterate(int n, int most, float *restrict x, float *offset, float *steps, float *late) {
  for (int i = 0; i < n; i++) {
    float value = x[i];
    for (int k = 0; k < most; k++) {
      value = value / 2 + offset[i] + steps[k];
      if (value < 1) break;
      value *= late[i];
    }
    x[i] = value;
  }
}

void maybe_iterate(int n, int most, float *restrict x, float *offset) {
  for (int i = 0; i < n; i++) {
    float value = x[i];
    if (value > 0)
      for (int k = 0; k < most; k++) {
        value = value / 2 + offset[i];
        if (value < 1) break;
      }
    x[i] = value;
  }
}
