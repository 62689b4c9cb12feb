// Without SSSE3 it takes longer to shuffle bytes apart than to load each, so a constant stride gains nothing.
//
// RUN: %plan | FileCheck %s --check-prefix=V3
// RUN: clang --target=x86_64-linux-gnu -O2 -Xclang -disable-llvm-passes -S -emit-llvm %s -o - \
// RUN:   | %lxform --auto --print schedule -o /dev/null 2>&1 | FileCheck %s --implicit-check-not=specialize
// V3: steps: specialize L1 L1=3;
// CHECK: schedule of L1

void split(int h, int w, int channels, const unsigned char *in, unsigned char *out) {
  for (int c = 0; c < channels; c++)
    for (int y = 0; y < h; y++)
      for (int x = 0; x < w; x++) out[(c * h + y) * w + x] = in[(y * w + x) * channels + c];
}
