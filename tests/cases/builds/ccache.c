// ccache serves an object again only to the same lxform with the same options and schedule.
// holds: export CCACHE_DIR=$PWD/c; for n in 1 2; do lxform ccache $CLANG -O2 -c $FILE -o x.o; done; ccache --print-stats | grep -qx 'direct_cache_hit.1' && lxform cc -O2 -c $FILE -o - | cmp - x.o
// holds: export CCACHE_DIR=$PWD/c; lxform ccache $CLANG -O2 -c $FILE -o x.o; LXFORM_FLAGS=--function=none lxform ccache $CLANG -O2 -c $FILE -o x.o; $CLANG -O2 -c $FILE -o - | cmp - x.o
// holds: export CCACHE_DIR=$PWD/c LXFORM_FLAGS='--schedule @s'; for size in 8 16; do echo "tile L1=$size" > s; lxform ccache $CLANG -O2 -c $FILE -o x.o && mv x.o $size.o || exit; done; ! cmp 8.o 16.o
// holds: export CCACHE_DIR=$PWD/c; cp $(command -v lxform) other; echo >> other; for program in lxform ./other; do $program ccache $CLANG -O2 -c $FILE; done; ccache --print-stats | grep -qx 'cache_miss.2'
// holds: export CCACHE_DIR=$PWD/c; mkdir bin; ln -s $(command -v ccache) bin/$CLANG; for flags in --auto --function=none; do PATH=$PWD/bin:$PATH LXFORM_FLAGS=$flags lxform cc -O2 -c $FILE -o x.o; done; $CLANG -O2 -c $FILE -o - | cmp - x.o
double A[256][256];
void kernel(void) {
  for (int j = 0; j < 256; j++)
    for (int i = 0; i < 256; i++)
      A[i][j] += 1;
}
