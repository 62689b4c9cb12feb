// No option that names an output overwrites a file that the run reads, by whatever name.
// holds: cp $FILE kept; ln -s $FILE soft; ln $FILE hard; for name in soft hard ../work/$FILE; do ! lxform $FILE -o $name || exit; done; cmp $FILE kept
// holds: cp $FILE kept; for option in -pass-remarks-output --trace --score-json; do ! lxform $FILE $option $FILE -o /dev/null || exit; done; cmp $FILE kept
// holds: cp $FILE kept; for command in explain compare trace; do ! lxform $command $FILE -o $FILE || exit; done; cmp $FILE kept
// holds: lxform $FILE -o a.ll; cp a.ll kept; ! lxform --auto -o a.ll < a.ll && ! lxform --auto a.ll -o /dev/stdout >> a.ll && cmp a.ll kept
// holds: echo 'tile i=8' > s; lxform $FILE --schedule @s -o /dev/null && ! lxform $FILE --schedule @s -o s && grep -q tile s
// holds: echo data > in; ! lxform trace $FILE --stdin in -o in && grep -q data in
// holds: echo '#define N 1' > a.h; ! lxform $FILE -o a.h -- -include a.h && ! lxform $FILE -o check.h -- -DHEADER && grep -q define a.h
// holds: echo ' L 10,1' > .csim_results; ! lxform csim --cache cachelab -t .csim_results && grep -q L .csim_results
// holds: ! lxform $FILE --auto -pass-remarks-output=x -o ./x 2>log && grep -q 'two outputs' log && test ! -e x
#ifdef HEADER
#include "check.h"
#endif
void kernel(double a[16][16]) {
  for (int j = 0; j < 16; j++)
    for (int i = 0; i < 16; i++)
      a[i][j] += 1;
}
