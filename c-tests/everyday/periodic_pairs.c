// Forces within a cutoff in a periodic box, applied to both atoms of each pair.
#include "../kernels/bench.h"

typedef struct { double x, y, z; } Vector;

KERNEL void kernel(int n, const Vector *at, Vector *force, double box, double cutoff) {
  for (int i = 0; i < n - 1; i++)
    for (int j = i + 1; j < n; j++) {
      double x = at[i].x - at[j].x, y = at[i].y - at[j].y, z = at[i].z - at[j].z;
      x -= box * round(x / box), y -= box * round(y / box), z -= box * round(z / box);
      double square = x * x + y * y + z * z;
      if (square > cutoff * cutoff) continue;
      double inverse = 1 / square, cube = inverse * inverse * inverse, size = 48 * inverse * cube * (cube - 0.5);
      force[i].x += size * x, force[i].y += size * y, force[i].z += size * z;
      force[j].x -= size * x, force[j].y -= size * y, force[j].z -= size * z;
    }
}

int main(void) {
  int n = opaque(5000);
  Vector *at = doubles(3 * n), *force = doubles(3 * n);
  TIMED(kernel(n, at, force, opaque(1), 0.14));
  hash(force, sizeof *force * n);
  return report();
}
