/* confine SECONDS MIB [RESULTS] -- [PROGRAM ARGS...]
 *
 * Runs a program within limits on processor time, memory and file size. With RESULTS, that file
 * becomes descriptor 3, and is all that the program can change: it may not open a file to write,
 * start a process, or signal another. Without a program this only tries the limits out. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined __x86_64__
#define ARCH AUDIT_ARCH_X86_64
#elif defined __aarch64__
#define ARCH AUDIT_ARCH_AARCH64
#else
#error "grading needs Linux on x86-64 or AArch64"
#endif

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define IF(test, value, yes, no) BPF_JUMP(BPF_JMP | test | BPF_K, value, yes, no)
#define YES BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define NO BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)
#define ALLOW(call) IF(BPF_JEQ, SYS_##call, 0, 1), YES
#define ALLOW_WITH(call, at, value) \
  IF(BPF_JEQ, SYS_##call, 0, 4), LOAD(args[at]), IF(BPF_JEQ, value, 0, 1), YES, NO
#define ALLOW_WITHOUT(call, at, bits) \
  IF(BPF_JEQ, SYS_##call, 0, 4), LOAD(args[at]), IF(BPF_JSET, bits, 1, 0), YES, NO
#define WRITING (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC)

static void need(int done, const char *what) {
  if (!done) {
    perror(what);
    exit(125);
  }
}

static void limit(int resource, rlim_t soft, rlim_t hard) {
  struct rlimit old;
  need(!getrlimit(resource, &old), "getrlimit");
  hard = hard < old.rlim_max ? hard : old.rlim_max;
  need(!setrlimit(resource, &(struct rlimit){soft < hard ? soft : hard, hard}), "setrlimit");
}

static void filter(void) {
  struct sock_filter rules[] = {
      LOAD(arch), IF(BPF_JEQ, ARCH, 1, 0), NO, LOAD(nr),
      ALLOW(read), ALLOW(write), ALLOW(readv), ALLOW(writev), ALLOW(pread64), ALLOW(lseek),
      ALLOW(close), ALLOW(dup), ALLOW(fstat), ALLOW(newfstatat), ALLOW(statx), ALLOW(faccessat),
      ALLOW(getcwd), ALLOW(readlinkat), ALLOW(brk), ALLOW(mmap), ALLOW(munmap), ALLOW(mremap),
      ALLOW(mprotect), ALLOW(execve), ALLOW(exit), ALLOW(exit_group), ALLOW(getpid), ALLOW(gettid),
      ALLOW(set_tid_address), ALLOW(getrandom), ALLOW(clock_gettime), ALLOW(gettimeofday),
      ALLOW_WITH(fcntl, 1, F_GETFL), ALLOW_WITH(tgkill, 0, (unsigned)getpid()),
      ALLOW_WITHOUT(openat, 2, WRITING),
#ifdef __x86_64__
      ALLOW(arch_prctl), ALLOW(access), ALLOW(stat), ALLOW(readlink), ALLOW(time),
      ALLOW_WITHOUT(open, 1, WRITING),
#endif
      NO};
  struct sock_fprog program = {sizeof rules / sizeof *rules, rules};
  need(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "no_new_privs");
  need(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), "seccomp");
}

int main(int argc, char **argv) {
  need(argc > 3, "usage");
  rlim_t seconds = strtoull(argv[1], 0, 10), bytes = strtoull(argv[2], 0, 10) << 20;
  int sealed = strcmp(argv[3], "--") != 0;
  char **command = argv + 4 + sealed;
  need(!prctl(PR_SET_PDEATHSIG, SIGKILL), "pdeathsig");
  limit(RLIMIT_CORE, 0, 0);
  limit(RLIMIT_CPU, seconds, seconds + 1);
  limit(sealed ? RLIMIT_AS : RLIMIT_DATA, bytes, bytes);
  limit(RLIMIT_FSIZE, sealed ? 1 << 20 : 64 << 20, sealed ? 1 << 20 : 64 << 20);
  /* For a program that waits, and so spends no processor time. */
  alarm(10 * seconds);
  if (sealed) {
    int results = open(argv[3], O_WRONLY | O_CREAT | O_TRUNC, 0600);
    need(results >= 0 && dup2(results, 3) == 3, argv[3]);
    for (int other = 4; other < 256; other++)
      close(other);
    filter();
  }
  need(!*command || !execv(*command, command), *command);
}
