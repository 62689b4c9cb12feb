// A build tool stops a compiler by sending SIGTERM to its process. When that has ended, no clang may
// run on to write the object file, and no draft of it may stay.
// holds: lxform cc -O2 -c $FILE -o x.o & p=$!; until compgen -G 'x-*.tmp' >/dev/null; do kill -0 $p || exit; sleep .02; done; all=$(pgrep -d, -P $p); kill $p; wait $p; test $? = 143 && ! ps -p $all && ! compgen -G 'x*'
double A[512][512], B[512][512];
#define NAME(n) f##n
#define ONE(n) void NAME(n)(void) { for (int j = 0; j < 512; j++) for (int i = 0; i < 512; i++) A[i][j] += B[i][j] * n; }
#define F ONE(__COUNTER__)
#define TEN F F F F F F F F F F
TEN TEN TEN TEN TEN TEN TEN TEN TEN TEN TEN TEN
