// These loops go to lxform, which changes none. Every output is then clang's own, to the byte.
// same: $CXX -O2 -g -grecord-command-line -frecord-command-line -fdebug-compilation-dir=. -c $FILE -o -
// same: $CXX -O0 -frecord-command-line -c $FILE -o -
// same: $CXX -O3 -flto=thin -fsanitize=address,undefined -c $FILE -o -
// same: $CXX -O2 -fprofile-instr-generate -S -emit-llvm -fno-discard-value-names $FILE -o -
// same: $CXX -O2 -save-temps -c $FILE && cat *.bc *.s *.o
// same: $CXX -O2 -Werror -MD -MJ db.json -c $FILE && cat *.d && sed "s|$PWD||" db.json
// same: echo nop > a.s && $CXX -Werror -c a.s 2>&1 && $CXX -O2 -Werror -shared a.o 2>&1 && cat a.out
// same: $CXX -O2 -DBAD_ASSEMBLY -c $FILE 2>&1; echo $?
// same: $CXX --no-such-option 2>&1; $CXX 2>&1; $CXX --version
void visit(int);
int length(const char *text) {
  int n = 0;
  while (text[n])
    visit(n++);
#ifdef BAD_ASSEMBLY
  asm("no such instruction");
#endif
  return n;
}
