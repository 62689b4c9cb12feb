// A blur of bytes. Any store might change the sizes and pointers beside them, for all that C can tell.
#include "../kernels/bench.h"

RANDOM_ARRAY(bytes, uint8_t, 256 * uniform())

typedef struct { int width, height; uint8_t *pixel; } Image;

static int at(const Image *image, int x, int y) { return image->pixel[y * image->width + x]; }

KERNEL void kernel(Image *out, const Image *in) {
  for (int y = 1; y < in->height - 1; y++)
    for (int x = 1; x < in->width - 1; x++)
      out->pixel[y * out->width + x] = (at(in, x - 1, y) + at(in, x + 1, y) + at(in, x, y - 1) + at(in, x, y + 1)) / 4;
}

int main(void) {
  int width = opaque(801), height = opaque(600);
  Image a = {width, height, bytes(width * height)}, b = {width, height, bytes(width * height)};
  TIMED(for (int round = 0; round < 40; round++) kernel(&b, &a), kernel(&a, &b));
  hash(a.pixel, width * height);
  return report();
}
