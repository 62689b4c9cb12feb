// A crash in lxform costs a warning, even under -Werror, and the object is then clang's.
// holds: lxform cc -O2 -Werror -c $FILE -o x.o 2>log & p=$!; until test $(pgrep -c -P $p) = 2; do kill -0 $p || exit; done; kill -ABRT $(pgrep -P $p -x lxform); wait $p && grep -q 'lxform: warning: compiling fault_costs' log && ! grep -q error: log && $CLANG -O2 -c $FILE -o - | cmp - x.o
// A refused schedule is an error.
// holds: ! LXFORM_FLAGS='--schedule "f0: tile nowhere=8"' lxform cc -O2 -c $FILE -o x.o 2>log && grep -q 'error: lxform: ' log && test ! -e x.o
// Killing the wrapper kills its compiler and its worker.
// holds: lxform cc -O2 -c $FILE -o x.o & p=$!; until test $(pgrep -c -P $p) = 2; do kill -0 $p || exit; done; all=$(pgrep -P $p); kill -KILL $p; for child in $all; do timeout 5 sh -c "while ps -o stat= $child | grep -qv Z; do sleep .02; done" || exit; done; test ! -e x.o
double A[512][512], B[512][512];
#define NAME(n) f##n
#define ONE(n) void NAME(n)(void) { for (int j = 0; j < 512; j++) for (int i = 0; i < 512; i++) A[i][j] += B[i][j] * n; }
#define F ONE(__COUNTER__)
#define TEN F F F F F F F F F F
TEN TEN TEN
