// A triangle that is narrower than a register tile takes as many tiles as its whole box, for half of the work.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: cutoff L1={{[2-3][0-9]}}; expand sum

void distances(int count, int dims, const float *point, float *distance) {
  unsigned long at = 0;
  for (int i = 0; i < count; i++)
    for (int j = i + 1; j < count; j++) {
      float sum = 0;
      for (int d = 0; d < dims; d++) {
        float gap = point[i * dims + d] - point[j * dims + d];
        sum += gap * gap;
      }
      distance[at++] = __builtin_sqrtf(sum);
    }
}
