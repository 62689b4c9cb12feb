// Only the scratch line ties the columns together. With one for each lane, they run as vectors.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: {{.*}}privatize L1 line=
// CHECK-SAME: vectorize L1=

void smooth(int h, int w, float image[restrict][w], float *restrict line) {
  for (int x = 0; x < w; x++) {
    for (int y = 0; y < h; y++)
      line[y] = image[y][x];
    for (int y = 1; y < h - 1; y++)
      image[y][x] = (line[y - 1] + line[y] + line[y + 1]) / 3;
  }
}
