// A wavelet's lifting steps down each column, through a local line.
#include "../kernels/bench.h"

enum { MOST = 2048 };

KERNEL void kernel(int height, int width, int *image) {
  int line[MOST];
  for (int x = 0; x < width; x++) {
    for (int y = 0; y < height; y++) line[y] = image[y * width + x];
    for (int y = 1; y < height - 1; y += 2) line[y] -= (line[y - 1] + line[y + 1]) >> 1;
    for (int y = 2; y < height - 1; y += 2) line[y] += (line[y - 1] + line[y + 1] + 2) >> 2;
    for (int y = 0; y < height; y++) image[y * width + x] = line[y];
  }
}

int main(void) {
  int height = opaque(1080), width = opaque(1920), *image = ints(height * width);
  TIMED(for (int level = 0; level < 12; level++) kernel(height, width, image));
  hash(image, sizeof(int) * height * width);
  return report();
}
