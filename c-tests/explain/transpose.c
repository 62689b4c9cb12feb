// In Cache Lab's cache, a column of B falls into a few sets.
void transpose(int A[32][32], int B[32][32]) {
  for (int i = 0; i < 32; i++)
    for (int j = 0; j < 32; j++)
      B[j][i] = A[i][j];
}
