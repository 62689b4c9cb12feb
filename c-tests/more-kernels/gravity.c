// Forces between bodies in an array of structs, with a square root that may set errno.
#include "../kernels/bench.h"

struct body {
  double x, y, z, m, vx, vy, vz;
};

KERNEL void kernel(int n, struct body *b) {
  for (int i = 0; i < n; i++) {
    double ax = 0, ay = 0, az = 0;
    for (int j = 0; j < n; j++) {
      double dx = b[j].x - b[i].x, dy = b[j].y - b[i].y, dz = b[j].z - b[i].z;
      double r2 = dx * dx + dy * dy + dz * dz + 0.01, inv = b[j].m / (r2 * sqrt(r2));
      ax += dx * inv;
      ay += dy * inv;
      az += dz * inv;
    }
    b[i].vx += ax;
    b[i].vy += ay;
    b[i].vz += az;
  }
}

int main(void) {
  int n = opaque(5000);
  void *b = doubles(7 * n);
  TIMED(kernel(n, b));
  hash(b, 56 * n);
  return report();
}
