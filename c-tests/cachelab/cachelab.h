// What a trans.c needs of the handout's header of this name.
void registerTransFunction(void (*function)(int M, int N, int A[N][M], int B[M][N]), char *description);
