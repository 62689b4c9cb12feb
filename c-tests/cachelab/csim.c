// Part A of Cache Lab: a cache with 2^s sets of E lines of 2^b bytes, which evicts the oldest.
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include "cachelab.h"

static struct line { unsigned long block, used; } *lines;
static int s, E, b, hits, misses, evictions;

static void touch(unsigned long address) {
  static unsigned long now;
  unsigned long block = address >> b;
  struct line *set = lines + block % (1 << s) * E, *oldest = set;
  for (struct line *line = set; line < set + E; line++) {
    if (line->used && line->block == block) {
      line->used = ++now;
      hits++;
      return;
    }
    oldest = line->used < oldest->used ? line : oldest;
  }
  misses++;
  evictions += oldest->used != 0;
  *oldest = (struct line){block, ++now};
}

int main(int argc, char **argv) {
  FILE *trace = 0;
  for (int flag; (flag = getopt(argc, argv, "s:E:b:t:")) != -1;)
    if (flag == 't')
      trace = fopen(optarg, "r");
    else
      *(flag == 's' ? &s : flag == 'E' ? &E : &b) = atoi(optarg);
  lines = calloc(E << s, sizeof *lines);
  char kind;
  for (unsigned long address; fscanf(trace, " %c %lx,%*d", &kind, &address) == 2;)
    for (int times = kind == 'M' ? 2 : kind != 'I'; times > 0; times--)
      touch(address);
  printSummary(hits, misses, evictions);
}
