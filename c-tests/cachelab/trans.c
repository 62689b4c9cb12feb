// Three steps towards a good transpose, in the form that Cache Lab's handout asks for.
#include "cachelab.h"

void by_rows(int M, int N, int A[N][M], int B[M][N]) {
  for (int i = 0; i < N; i++)
    for (int j = 0; j < M; j++)
      B[j][i] = A[i][j];
}

void by_tiles(int M, int N, int A[N][M], int B[M][N]) {
  for (int top = 0; top < N; top += 8)
    for (int left = 0; left < M; left += 8)
      for (int i = top; i < top + 8 && i < N; i++)
        for (int j = left; j < left + 8 && j < M; j++)
          B[j][i] = A[i][j];
}

// Reads a whole line of A before a store to B can evict it.
void staged(int M, int N, int A[N][M], int B[M][N]) {
  int j;
  for (j = 0; j + 8 <= M; j += 8)
    for (int i = 0; i < N; i++) {
      int a = A[i][j], b = A[i][j + 1], c = A[i][j + 2], d = A[i][j + 3];
      int e = A[i][j + 4], f = A[i][j + 5], g = A[i][j + 6], h = A[i][j + 7];
      B[j][i] = a, B[j + 1][i] = b, B[j + 2][i] = c, B[j + 3][i] = d;
      B[j + 4][i] = e, B[j + 5][i] = f, B[j + 6][i] = g, B[j + 7][i] = h;
    }
  for (int i = 0; i < N; i++)
    for (int rest = j; rest < M; rest++)
      B[rest][i] = A[i][rest];
}

void registerFunctions() {
  registerTransFunction(staged, "Transpose submission");
  registerTransFunction(by_tiles, "8x8 tiles");
  registerTransFunction(by_rows, "Row by row");
}
