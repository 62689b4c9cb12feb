// Tiles of 2 by 2 are illegal here, and tiles one row high are legal.
int A[3][5];

void diagonal(void) {
  for (int i = 1; i <= 2; i++)
    for (int j = 1; j <= 3; j++)
      A[i][j] = A[i - 1][j + 1] + 1;
}
