// Accelerations of bodies kept as structs, each summed over all the others.
#include "../kernels/bench.h"

typedef struct { double x, y, z, ax, ay, az, mass; } Body;

KERNEL void kernel(int n, Body *body) {
  for (int i = 0; i < n; i++) {
    double ax = 0, ay = 0, az = 0;
    for (int j = 0; j < n; j++) {
      if (j == i) continue;
      double dx = body[j].x - body[i].x, dy = body[j].y - body[i].y, dz = body[j].z - body[i].z;
      double r = sqrt(dx * dx + dy * dy + dz * dz), pull = body[j].mass / (r * r * r);
      ax += pull * dx, ay += pull * dy, az += pull * dz;
    }
    body[i].ax = ax, body[i].ay = ay, body[i].az = az;
  }
}

int main(void) {
  int n = opaque(5000);
  Body *body = doubles(7 * n);
  TIMED(kernel(n, body));
  hash(body, sizeof(Body) * n);
  return report();
}
