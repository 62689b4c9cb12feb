// However lxform is stopped, a process that the input has detached ends too, and no file stays.
// holds: for signal in TERM KILL; do rm -f pid; lxform trace $FILE -o t & p=$!; until test -s pid; do sleep .02; done; kill -$signal $p; wait $p; test $? -gt 128 || exit; timeout 5 tail --pid=$(cat pid) -s .02 -f /dev/null || exit; done; ! ls -A | grep 'lxform\|^t$'
// holds: mkdir tmp; TMPDIR=$PWD/tmp lxform lab $FILE -- -DLAB & p=$!; until test -s pid; do sleep .02; done; test -n "$(ls -A tmp)" || exit; kill $p; wait $p; test -z "$(ls -A tmp)"
#include <stdio.h>
#include <unistd.h>
#ifdef LAB
void registerFunctions(void) {
#else
int main(void) {
#endif
  if (!fork()) {
    setsid();
    FILE *file = fopen("pid", "w");
    fprintf(file, "%d\n", getpid());
    fclose(file);
  }
  sleep(30);
}
