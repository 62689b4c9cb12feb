// Sums of narrow products, at every length around a vector's, and with the most extreme factors.
#include <stdint.h>

#include "../nests/check.h"

#define PRODUCT(name, X, W, update)                                                          \
  __attribute__((noinline)) void name(int n, int m, int depth, uint32_t *out, X *x, W *w) { \
    for (int i = 0; i < n; i++)                                                              \
      for (int j = 0; j < m; j++) {                                                          \
        uint32_t sum = i;                                                                    \
        for (int k = 0; k < depth; k++) {                                                    \
          int a = x[i * depth + k], b = w[j * depth + k];                                    \
          update;                                                                            \
        }                                                                                    \
        out[i * m + j] = sum;                                                                \
      }                                                                                      \
  }

PRODUCT(mixed_bytes, int8_t, uint8_t, sum += a * b)
PRODUCT(distances, uint8_t, uint8_t, sum -= (a - b) * (a - b))
PRODUCT(words, int16_t, int16_t, sum += a * b)

int main(void) {
  static int16_t x[5 * 200], w[7 * 200];
  static uint32_t out[5 * 7];
  for (int at = 0; at < 7 * 200; at++) w[at] = at % 64 < 4 ? INT16_MIN : at * 40503, x[at / 2] = w[at];
  for (int depth = 0; depth <= 200; depth += 1 + depth / 70) {
    mixed_bytes(5, 7, depth, out, (int8_t *)x, (uint8_t *)w), HASH(out);
    distances(5, 7, depth, out, (uint8_t *)x, (uint8_t *)w), HASH(out);
    words(5, 7, depth, out, w, w), HASH(out);
  }
  return report();
}
