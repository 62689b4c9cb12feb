// -fno-vectorize is not in the IR, and lxform obeys it however it reaches clang.
// holds: lxform cc -O2 -march=x86-64-v3 -S -emit-llvm $FILE -o - -fno-slp-vectorize -mllvm -force-vector-width=1 | grep -q 'x double>'
// holds: echo -fno-vectorize > rsp; lxform cc -O2 -march=x86-64-v3 -S -emit-llvm $FILE -fno-slp-vectorize @rsp && ! grep -q 'x double>' *.ll
// holds: lxform cc -O2 -c $FILE -Rpass=. 2>&1 | grep -q jammed && ! lxform cc -O2 -fno-unroll-loops -c $FILE -Rpass=. 2>&1 | grep -q jammed
// same: $CC -O2 --target=nvptx64-nvidia-cuda -S $FILE -o -
double A[256][256], B[256][256], C[256][256];
void kernel(void) {
  for (int i = 0; i < 256; i++)
    for (int j = 0; j < 256; j++)
      for (int k = 0; k < 256; k++)
        C[i][j] += A[i][k] * B[k][j];
}
