// Advice is given only if it works, and never if it would change the program.
// holds: $CC -O2 -c $FILE -Rpass-missed=lxform 2>&1 | grep -o 'It is transformed if you [^,.]*' > said; printf 'It is transformed if you %s\n' 'declare `out` restrict' 'declare `weight` __attribute__((const))' 'remove noinline from `twice`' 'declare `last` restrict' | diff - said
// holds: [ $($CC -O2 -c $FILE -DFOLLOWED -Rpass-analysis=lxform 2>&1 | grep -c 'remark: Schedule') = 4 ]
// holds: $CC -O2 -c $FILE -Rpass-missed=lxform -o asked.o && $CC -O2 -c $FILE -o plain.o && cmp asked.o plain.o
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef FOLLOWED
#define RESTRICT restrict
#define CONST __attribute__((const))
#define NOINLINE
#else
#define RESTRICT
#define CONST
#define NOINLINE __attribute__((noinline))
#endif

enum { N = 512 };
int a[N][N];
#define SWEEP for (int j = 0; j < N; j++) for (int i = 0; i < N; i++)

void gather(int (*RESTRICT out)[N], const int *table, const int (*at)[N]) { SWEEP out[i][j] = table[at[i][j] ^ j]; }

CONST int weight(int);
void weigh(void) { SWEEP a[i][j] += weight(i); }

static NOINLINE void twice(int *cell) { *cell *= 2; }
void scale(void) { SWEEP twice(&a[i][j]); }

void noise(void) { SWEEP a[i][j] += rand(); }
void print(void) { SWEEP a[i][j] = fprintf(stderr, "%d", i); }
void doze(void) { SWEEP a[i][j] = sleep(i); }

// With `restrict`, a dependence would still forbid every plan.
void chase(int *cell, const int *at) { SWEEP cell[at[i]] = cell[at[j]] / 3; }

static void copy(int (*out)[N], const int *table) { SWEEP out[i][j] = table[out[i][j]]; }
void in_place(int (*all)[N]) { copy(all, *all); }

// Of many pointers, only the one that matters is named.
void many(void (*call)(), int *p, int *q, int *r, int *s, int *t, int *u, int *v, int *w, int (*RESTRICT last)[N], const int *table) {
  call(p, q, r, s, t, u, v, w);
  SWEEP last[i][j] = table[last[i][j] ^ j];
}
