// No loop here runs in parallel, so the link needs no libomp, of which Debian has no archive.
// same: LXFORM_FLAGS='--auto --parallel' $CC -O2 -static $FILE && ./a.out
int main(void) { return 0; }
