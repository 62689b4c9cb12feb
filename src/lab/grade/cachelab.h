/* What a student's csim.c uses of the handout's header. */
void printSummary(int hits, int misses, int evictions);
