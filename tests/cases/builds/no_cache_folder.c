// The plugin reaches clang wherever HOME points, and however many builds start at once.
// holds: env -u HOME -u XDG_CACHE_HOME TMPDIR=/gone lxform cc -O2 -Rpass=interchange -c $FILE 2>&1 | grep -q interchanged
// holds: echo 'int main(void) {}' > m.c; HOME=$PWD/gone XDG_CACHE_HOME= lxform cc -O2 -Rpass=interchange $FILE m.c 2>&1 | grep -q interchanged && test ! -e gone
// holds: mkdir 'a b'; XDG_CACHE_HOME="$PWD/a b" lxform cc -O2 -Rpass=interchange -c $FILE 2>&1 | grep -q interchanged
// holds: export XDG_CACHE_HOME=$PWD/c; seq 4 | xargs -P4 -I@ lxform cc -O2 -Rpass=interchange -c $FILE -o @.o 2>log && test $(grep -c interchanged log) = 4 && test $(ls -A c/lxform | wc -l) = 1
// holds: export XDG_CACHE_HOME=$PWD/c; lxform cc --version && truncate -s 100 c/lxform/* && lxform cc -O2 -Rpass=interchange -c $FILE 2>&1 | grep -q interchanged
double A[256][256];
void kernel(void) {
  for (int j = 0; j < 256; j++)
    for (int i = 0; i < 256; i++)
      A[i][j] += 1;
}
