// Pixels get versions for three and four channels. The last side of a grid gets none.
//
// RUN: %plan | FileCheck %s
// CHECK-LABEL: blur
// CHECK: steps: specialize L1 L3=3; {{.*}}collapse L2 L3; {{.*}}otherwise L1; specialize L1 L3=4;
// CHECK-LABEL: scale_planes
// CHECK-NOT: specialize

void blur(int h, int w, int channels, const float *in, float *out) {
  for (int y = 1; y < h - 1; y++)
    for (int x = 1; x < w - 1; x++)
      for (int c = 0; c < channels; c++) {
        float sum = 0;
        for (int i = -1; i <= 1; i++)
          for (int j = -1; j <= 1; j++) sum += in[((y + i) * w + x + j) * channels + c];
        out[(y * w + x) * channels + c] = sum;
      }
}

void scale_planes(int planes, int h, int w, const float *gain, float *a) {
  for (int c = 0; c < planes; c++)
    for (int y = 0; y < h; y++)
      for (int x = 0; x < w; x++) a[(c * h + y) * w + x] *= gain[c];
}

void smooth_grid(int nz, int ny, int nx, const float *in, float *out) {
  for (int z = 0; z < nz; z++)
    for (int y = 1; y < ny; y++)
      for (int x = 1; x < nx; x++)
        out[(z * ny + y) * nx + x] = in[(z * ny + y - 1) * nx + x] + in[(z * ny + y) * nx + x - 1];
}
