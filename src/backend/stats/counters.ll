; The counters of `--stats`.
;
; Each region has a slot for each of the first 63 threads, which only that thread writes, and one
; that all later threads share. A region joins the module's list when it first runs.
;
; Reading the clock costs more than a short call does. So after a slot's first 1024 calls, a call
; that took t nanoseconds is followed by about 16384 / t that are not timed, and the next time that
; is measured counts for them all.
;
; WORD stands for the bytes in a pointer.

; The start of its line, the bytes in a slot, its outcomes, their names, and its state. Outcome 0 is
; the new loops, and each other is a test that failed.
%lxform.region = type { ptr, i64, i64, ptr, ptr }
; The next region in the list, and whether this one is in it. The slots follow, from byte 64.
%lxform.state = type { ptr, i32 }
; The calls until one is timed, the calls that it counts for, the calls timed, nanoseconds, and outcomes.
%lxform.slot = type { i32, i32, i64, i64, [0 x i64] }

@lxform.stats.regions = internal global ptr null
@lxform.stats.threads = internal global i32 0
@lxform.stats.thread = internal thread_local global i32 0

@lxform.stats.variable = private constant [13 x i8] c"LXFORM_STATS\00"
@lxform.stats.append = private constant [2 x i8] c"a\00"
@lxform.stats.create = private constant [2 x i8] c"w\00"
@lxform.stats.unwritable = private constant [33 x i8] c"lxform --stats: cannot write %s\0A\00"
@lxform.stats.head = private constant [57 x i8] c"%s,\22calls\22:%llu,\22new\22:%llu,\22nanoseconds\22:%llu,\22failed\22:{\00"
@lxform.stats.test = private constant [9 x i8] c",%s:%llu\00"
@lxform.stats.tail = private constant [4 x i8] c"}}\0A\00"

@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @lxform.stats.begin, ptr null }]
@llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 101, ptr @lxform.stats.end, ptr null }]

declare i32 @clock_gettime(i32, ptr)
declare i32 @pthread_atfork(ptr, ptr, ptr)
declare ptr @getenv(ptr)
declare ptr @fopen(ptr, ptr)
declare ptr @fdopen(i32, ptr)
declare i32 @dup(i32)
declare i32 @fprintf(ptr, ptr, ...)
declare i32 @dprintf(i32, ptr, ...)
declare i32 @fflush(ptr)
declare i32 @fclose(ptr)

; The monotonic clock in nanoseconds, which is never 0.
define i64 @lxform.stats.now() #0 {
  %time = alloca [2 x ptr]
  store [2 x ptr] zeroinitializer, ptr %time
  call i32 @clock_gettime(i32 1, ptr %time)
  ; Both fields are as wide as a pointer.
  %second = getelementptr ptr, ptr %time, i32 1
  %seconds.word = load ptr, ptr %time
  %rest.word = load ptr, ptr %second
  %seconds = ptrtoint ptr %seconds.word to i64
  %rest = ptrtoint ptr %rest.word to i64
  %scaled = mul i64 %seconds, 1000000000
  %sum = add i64 %scaled, %rest
  %odd = or i64 %sum, 1
  ret i64 %odd
}

define ptr @lxform.stats.slot(ptr %region, i32 %number) #1 {
  %fields = load %lxform.region, ptr %region
  %bytes = extractvalue %lxform.region %fields, 1
  %state = extractvalue %lxform.region %fields, 4
  %wide = zext i32 %number to i64
  %offset = mul i64 %wide, %bytes
  %slots = getelementptr i8, ptr %state, i64 64
  %slot = getelementptr i8, ptr %slots, i64 %offset
  ret ptr %slot
}

; Gives this thread a number from 1 to 64.
define i32 @lxform.stats.number() #0 {
  %before = atomicrmw add ptr @lxform.stats.threads, i32 1 monotonic
  %last = call i32 @llvm.umin.i32(i32 %before, i32 63)
  %number = add i32 %last, 1
  %own = call ptr @llvm.threadlocal.address.p0(ptr @lxform.stats.thread)
  store i32 %number, ptr %own
  ret i32 %number
}

; Comes before the guard. Returns the thread's slot, whether that is shared, and the time or else 0.
define { ptr, i1, i64 } @lxform.stats.enter(ptr %region) #1 {
entry:
  %own = call ptr @llvm.threadlocal.address.p0(ptr @lxform.stats.thread)
  %known = load i32, ptr %own
  %is.new = icmp eq i32 %known, 0
  br i1 %is.new, label %new, label %count, !prof !0
new:
  %given = call i32 @lxform.stats.number()
  br label %count
count:
  %number = phi i32 [ %known, %entry ], [ %given, %new ]
  %index = sub i32 %number, 1
  %is.shared = icmp eq i32 %number, 64
  %slot = call ptr @lxform.stats.slot(ptr %region, i32 %index)
  %wait = load atomic i32, ptr %slot monotonic, align 4
  %is.due = icmp ule i32 %wait, 1
  br i1 %is.due, label %time, label %skip, !prof !0
time:
  %now = call i64 @lxform.stats.now()
  br label %done
skip:
  %left = sub i32 %wait, 1
  store atomic i32 %left, ptr %slot monotonic, align 4
  br label %done
done:
  %start = phi i64 [ %now, %time ], [ 0, %skip ]
  %one = insertvalue { ptr, i1, i64 } poison, ptr %slot, 0
  %two = insertvalue { ptr, i1, i64 } %one, i1 %is.shared, 1
  %all = insertvalue { ptr, i1, i64 } %two, i64 %start, 2
  ret { ptr, i1, i64 } %all
}

; Comes after the loops, new or original.
define void @lxform.stats.leave(ptr %region, { ptr, i1, i64 } %visit, i32 %outcome) #1 {
entry:
  %slot = extractvalue { ptr, i1, i64 } %visit, 0
  %is.shared = extractvalue { ptr, i1, i64 } %visit, 1
  %start = extractvalue { ptr, i1, i64 } %visit, 2
  %counter = getelementptr %lxform.slot, ptr %slot, i32 0, i32 4, i32 %outcome
  br i1 %is.shared, label %shared, label %own, !prof !0
shared:
  atomicrmw add ptr %counter, i64 1 monotonic, align 8
  br label %counted
own:
  %count = load atomic i64, ptr %counter monotonic, align 8
  %more = add i64 %count, 1
  store atomic i64 %more, ptr %counter monotonic, align 8
  br label %counted
counted:
  %is.timed = icmp ne i64 %start, 0
  br i1 %is.timed, label %timed, label %done, !prof !0
timed:
  call void @lxform.stats.timed(ptr %region, ptr %slot, i64 %start)
  br label %done
done:
  ret void
}

define void @lxform.stats.timed(ptr %region, ptr %slot, i64 %start) #0 {
entry:
  %end = call i64 @lxform.stats.now()
  %again = call i64 @lxform.stats.now()
  %reading = sub i64 %again, %end
  %gross = sub i64 %end, %start
  %net = call i64 @llvm.usub.sat.i64(i64 %gross, i64 %reading)
  %period.field = getelementptr %lxform.slot, ptr %slot, i32 0, i32 1
  %timed.field = getelementptr %lxform.slot, ptr %slot, i32 0, i32 2
  %time.field = getelementptr %lxform.slot, ptr %slot, i32 0, i32 3
  %period = load atomic i32, ptr %period.field monotonic, align 4
  %weight = call i32 @llvm.umax.i32(i32 %period, i32 1)
  %factor = zext i32 %weight to i64
  %time = mul i64 %net, %factor
  atomicrmw add ptr %time.field, i64 %time monotonic, align 8
  %timed = atomicrmw add ptr %timed.field, i64 1 monotonic, align 8

  ; The clock's own low bits keep the samples out of step with any pattern in the calls.
  %noise = and i64 %again, 4095
  %budget = add i64 %noise, 14336
  %cost = call i64 @llvm.umax.i64(i64 %net, i64 8)
  %calls = udiv i64 %budget, %cost
  %narrow = trunc i64 %calls to i32
  %is.early = icmp ult i64 %timed, 1024
  %next = select i1 %is.early, i32 1, i32 %narrow
  store atomic i32 %next, ptr %slot monotonic, align 4
  store atomic i32 %next, ptr %period.field monotonic, align 4
  %is.first = icmp eq i64 %timed, 0
  br i1 %is.first, label %claim, label %done
claim:
  %state.field = getelementptr %lxform.region, ptr %region, i32 0, i32 4
  %state = load ptr, ptr %state.field
  %listed.field = getelementptr %lxform.state, ptr %state, i32 0, i32 1
  %listed = atomicrmw xchg ptr %listed.field, i32 1 monotonic
  %is.listed = icmp ne i32 %listed, 0
  br i1 %is.listed, label %done, label %list
list:
  %head = load atomic ptr, ptr @lxform.stats.regions monotonic, align WORD
  store ptr %head, ptr %state
  %swap = cmpxchg ptr @lxform.stats.regions, ptr %head, ptr %region acq_rel monotonic
  %won = extractvalue { ptr, i1 } %swap, 1
  br i1 %won, label %done, label %list
done:
  ret void
}

define internal void @lxform.stats.begin() #0 {
  call i32 @pthread_atfork(ptr null, ptr null, ptr @lxform.stats.forget)
  ret void
}

; A child of `fork` counts only its own calls.
define internal void @lxform.stats.forget() #0 {
entry:
  %first = load ptr, ptr @lxform.stats.regions
  store ptr null, ptr @lxform.stats.regions
  br label %head
head:
  %region = phi ptr [ %first, %entry ], [ %next, %clear ]
  %is.end = icmp eq ptr %region, null
  br i1 %is.end, label %done, label %clear
clear:
  %fields = load %lxform.region, ptr %region
  %bytes = extractvalue %lxform.region %fields, 1
  %state = extractvalue %lxform.region %fields, 4
  %next = load ptr, ptr %state
  %slots = mul i64 %bytes, 64
  %size = add i64 %slots, 64
  call void @llvm.memset.p0.i64(ptr %state, i8 0, i64 %size, i1 false)
  br label %head
done:
  ret void
}

; The sum over all slots of `count` words, from word `first` on.
define internal i64 @lxform.stats.sum(ptr %region, i64 %first, i64 %count) #0 {
entry:
  %words = mul i64 %count, 64
  br label %add
add:
  %at = phi i64 [ 0, %entry ], [ %next, %add ]
  %sum = phi i64 [ 0, %entry ], [ %more, %add ]
  %low = and i64 %at, 63
  %number = trunc i64 %low to i32
  %high = lshr i64 %at, 6
  %word = add i64 %first, %high
  %slot = call ptr @lxform.stats.slot(ptr %region, i32 %number)
  %cell = getelementptr i64, ptr %slot, i64 %word
  %value = load atomic i64, ptr %cell monotonic, align 8
  %more = add i64 %sum, %value
  %next = add i64 %at, 1
  %is.end = icmp eq i64 %next, %words
  br i1 %is.end, label %done, label %add
done:
  ret i64 %more
}

; Writes a region's line at once, so that processes can share the file.
define internal void @lxform.stats.write(ptr %file, ptr %region) #0 {
entry:
  %fields = load %lxform.region, ptr %region
  %start = extractvalue %lxform.region %fields, 0
  %outcomes = extractvalue %lxform.region %fields, 2
  %names = extractvalue %lxform.region %fields, 3
  %time = call i64 @lxform.stats.sum(ptr %region, i64 2, i64 1)
  %new = call i64 @lxform.stats.sum(ptr %region, i64 3, i64 1)
  %calls = call i64 @lxform.stats.sum(ptr %region, i64 3, i64 %outcomes)
  call i32 (ptr, ptr, ...) @fprintf(ptr %file, ptr @lxform.stats.head, ptr %start, i64 %calls, i64 %new, i64 %time)
  br label %head
head:
  %last = phi i64 [ 0, %entry ], [ %at, %count ], [ %at, %print ]
  ; The first has no comma before it.
  %skipped = phi i32 [ 1, %entry ], [ %skipped, %count ], [ 0, %print ]
  %at = add i64 %last, 1
  %is.end = icmp eq i64 %at, %outcomes
  br i1 %is.end, label %done, label %count
count:
  %word = add i64 %at, 3
  %failed = call i64 @lxform.stats.sum(ptr %region, i64 %word, i64 1)
  %is.none = icmp eq i64 %failed, 0
  br i1 %is.none, label %head, label %print
print:
  %name.slot = getelementptr ptr, ptr %names, i64 %last
  %name = load ptr, ptr %name.slot
  %format = getelementptr i8, ptr @lxform.stats.test, i32 %skipped
  call i32 (ptr, ptr, ...) @fprintf(ptr %file, ptr %format, ptr %name, i64 %failed)
  br label %head
done:
  call i32 (ptr, ptr, ...) @fprintf(ptr %file, ptr @lxform.stats.tail)
  call i32 @fflush(ptr %file)
  ret void
}

define internal void @lxform.stats.end() #0 {
entry:
  %first = load atomic ptr, ptr @lxform.stats.regions acquire, align WORD
  %is.idle = icmp eq ptr %first, null
  br i1 %is.idle, label %done, label %ask
ask:
  %path = call ptr @getenv(ptr @lxform.stats.variable)
  %is.unset = icmp eq ptr %path, null
  br i1 %is.unset, label %stderr, label %named
named:
  %letter = load i8, ptr %path
  %is.empty = icmp eq i8 %letter, 0
  br i1 %is.empty, label %stderr, label %open
open:
  %opened = call ptr @fopen(ptr %path, ptr @lxform.stats.append)
  %failed = icmp eq ptr %opened, null
  br i1 %failed, label %complain, label %each
complain:
  call i32 (i32, ptr, ...) @dprintf(i32 2, ptr @lxform.stats.unwritable, ptr %path)
  br label %stderr
stderr:
  %descriptor = call i32 @dup(i32 2)
  %stream = call ptr @fdopen(i32 %descriptor, ptr @lxform.stats.create)
  %is.closed = icmp eq ptr %stream, null
  br i1 %is.closed, label %done, label %each
each:
  %file = phi ptr [ %opened, %open ], [ %stream, %stderr ], [ %file, %each ]
  %region = phi ptr [ %first, %open ], [ %first, %stderr ], [ %next, %each ]
  call void @lxform.stats.write(ptr %file, ptr %region)
  %state.field = getelementptr %lxform.region, ptr %region, i32 0, i32 4
  %state = load ptr, ptr %state.field
  %next = load ptr, ptr %state
  %is.last = icmp eq ptr %next, null
  br i1 %is.last, label %close, label %each
close:
  call i32 @fclose(ptr %file)
  br label %done
done:
  ret void
}

attributes #0 = { noinline nounwind noprofile nosanitize_coverage disable_sanitizer_instrumentation }
attributes #1 = { alwaysinline nounwind noprofile nosanitize_coverage }

!0 = !{!"branch_weights", i32 1, i32 1000}
