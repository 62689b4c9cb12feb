// Neither loop is parallel, and they can be tiled only after a skew.
int A[10][10];

void wavefront(void) {
  for (int i = 1; i <= 8; i++)
    for (int j = 1; j <= 8; j++)
      A[i][j] = A[i - 1][j + 1] + A[i][j - 1];
}
