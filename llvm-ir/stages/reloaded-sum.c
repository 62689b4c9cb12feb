// LLVM cannot tell force[j] from force[i], so the sums of body i wait for a store and a load in each iteration. Vectors
// gain from that, but only in long rows: each row of the triangle ends in a partial tile.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: cutoff L1={{[1-2][0-9][0-9]}}; vectorize L2=8 except

typedef struct { float x, y, z; } Vector;

void attract(int n, const Vector *at, const float *mass, Vector *force) {
  for (int i = 0; i < n; i++)
    for (int j = i + 1; j < n; j++) {
      float dx = at[j].x - at[i].x, dy = at[j].y - at[i].y, dz = at[j].z - at[i].z;
      float squared = dx * dx + dy * dy + dz * dz + 0.01f;
      float pull = mass[i] * mass[j] / (squared * __builtin_sqrtf(squared));
      force[i].x += pull * dx, force[i].y += pull * dy, force[i].z += pull * dz;
      force[j].x -= pull * dx, force[j].y -= pull * dy, force[j].z -= pull * dz;
    }
}
