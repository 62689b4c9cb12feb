// The highest flagged reading of each sensor. LLVM already vectorises this along the row.
#include "../kernels/bench.h"

KERNEL void kernel(int sensors, int samples, int *peak, const int *reading, const int *flag) {
  for (int s = 0; s < sensors; s++) {
    int best = 0;
    for (int t = 0; t < samples; t++) {
      int now = reading[s * samples + t];
      if (flag[s * samples + t] & 1) best = now > best ? now : best;
    }
    peak[s] = best;
  }
}

int main(void) {
  int sensors = opaque(64), samples = opaque(1200);
  int *peak = ints(sensors), *reading = ints(sensors * samples), *flag = ints(sensors * samples);
  TIMED(for (int round = 0; round < 8000; round++) kernel(sensors, samples, peak, reading, flag));
  hash(peak, sizeof(int) * sensors);
  return report();
}
