; The counters of `--stats`.
;
; Each region has a slot for each of the first 63 threads, which only that thread writes, and one
; that all later threads share. A region joins the module's list when it first runs.
;
; Reading the clock costs more than a short call does. So after a slot's first 1024 calls, a call
; that took t nanoseconds is followed by about 65536 / t that are not timed, and the next time that
; is measured counts for them all. Such a call only counts down in the thread's own `visit`, and adds
; one to its outcome. It keeps nothing in a register while the loops run.
;
; WORD stands for the bytes in a pointer.

; The start of its line, the bytes in a slot, its outcomes, their names, and its state. Outcome 0 is
; the new loops, and each other is a test that failed.
%lxform.region = type { ptr, i64, i64, ptr, ptr }
; The next region in the list, and whether this one is in it. The slots follow, from byte 64.
%lxform.state = type { ptr, i32 }
; The calls timed, nanoseconds, and the calls with each outcome.
%lxform.slot = type { i64, i64, [0 x i64] }
; The calls to let pass, which is negative during a timed one; how many those were at first; when the
; timed call started; and where outcomes are counted. A thread that shares its slot counts them from
; byte 24 of this record, times every call, and then moves the count.
%lxform.visit = type { i32, i32, i64, ptr }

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

; The monotonic clock in nanoseconds.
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
  ret i64 %sum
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

; This thread's number, from 0 to 63.
define i32 @lxform.stats.number() #0 {
entry:
  %own = call ptr @llvm.threadlocal.address.p0(ptr @lxform.stats.thread)
  %known = load i32, ptr %own
  %is.new = icmp eq i32 %known, 0
  br i1 %is.new, label %new, label %done
new:
  %before = atomicrmw add ptr @lxform.stats.threads, i32 1 monotonic
  %last = call i32 @llvm.umin.i32(i32 %before, i32 63)
  %given = add i32 %last, 1
  store i32 %given, ptr %own
  br label %done
done:
  %ordinal = phi i32 [ %known, %entry ], [ %given, %new ]
  %number = sub i32 %ordinal, 1
  ret i32 %number
}

; Comes before the guard.
define void @lxform.stats.enter(ptr %region, ptr %visit) #1 {
entry:
  %wait = load i32, ptr %visit
  %left = sub i32 %wait, 1
  store i32 %left, ptr %visit
  %is.due = icmp slt i32 %left, 0
  br i1 %is.due, label %time, label %done, !prof !0
time:
  call void @lxform.stats.start(ptr %region, ptr %visit)
  br label %done
done:
  ret void
}

; Comes once the guard has decided.
define void @lxform.stats.count(ptr %visit, i32 %outcome) #1 {
  %counts.field = getelementptr %lxform.visit, ptr %visit, i32 0, i32 3
  %counts = load ptr, ptr %counts.field
  %counter = getelementptr i64, ptr %counts, i32 %outcome
  %count = load atomic i64, ptr %counter monotonic, align 8
  %more = add i64 %count, 1
  store atomic i64 %more, ptr %counter monotonic, align 8
  ret void
}

; Comes after the loops, new or original.
define void @lxform.stats.leave(ptr %region, ptr %visit) #1 {
entry:
  %wait = load i32, ptr %visit
  %is.timed = icmp slt i32 %wait, 0
  br i1 %is.timed, label %timed, label %done, !prof !0
timed:
  call void @lxform.stats.stop(ptr %region, ptr %visit)
  br label %done
done:
  ret void
}

define void @lxform.stats.start(ptr %region, ptr %visit) #0 {
  %number = call i32 @lxform.stats.number()
  %is.shared = icmp eq i32 %number, 63
  %slot = call ptr @lxform.stats.slot(ptr %region, i32 %number)
  %in.slot = getelementptr %lxform.slot, ptr %slot, i32 0, i32 2
  %in.visit = getelementptr i8, ptr %visit, i32 24
  %counts = select i1 %is.shared, ptr %in.visit, ptr %in.slot
  %counts.field = getelementptr %lxform.visit, ptr %visit, i32 0, i32 3
  store ptr %counts, ptr %counts.field
  %now = call i64 @lxform.stats.now()
  %start.field = getelementptr %lxform.visit, ptr %visit, i32 0, i32 2
  store i64 %now, ptr %start.field
  ret void
}

define void @lxform.stats.stop(ptr %region, ptr %visit) #0 {
entry:
  %end = call i64 @lxform.stats.now()
  %again = call i64 @lxform.stats.now()
  %fields = load %lxform.region, ptr %region
  %outcomes = extractvalue %lxform.region %fields, 2
  %state = extractvalue %lxform.region %fields, 4
  %own = load %lxform.visit, ptr %visit
  %passed = extractvalue %lxform.visit %own, 1
  %start = extractvalue %lxform.visit %own, 2
  %counts = extractvalue %lxform.visit %own, 3
  %number = call i32 @lxform.stats.number()
  %is.shared = icmp eq i32 %number, 63
  %slot = call ptr @lxform.stats.slot(ptr %region, i32 %number)

  %reading = sub i64 %again, %end
  %gross = sub i64 %end, %start
  %net = call i64 @llvm.usub.sat.i64(i64 %gross, i64 %reading)
  %weight = add i32 %passed, 1
  %factor = zext i32 %weight to i64
  %time = mul i64 %net, %factor
  %time.field = getelementptr %lxform.slot, ptr %slot, i32 0, i32 1
  atomicrmw add ptr %time.field, i64 %time monotonic, align 8
  %timed = atomicrmw add ptr %slot, i64 1 monotonic, align 8

  ; The clock's own low bits keep the samples out of step with any pattern in the calls.
  %noise = and i64 %again, 16383
  %budget = add i64 %noise, 57344
  %cost = call i64 @llvm.umax.i64(i64 %net, i64 16)
  %calls = udiv i64 %budget, %cost
  %narrow = trunc i64 %calls to i32
  %is.early = icmp ult i64 %timed, 1024
  %times.all = or i1 %is.early, %is.shared
  %next = select i1 %times.all, i32 0, i32 %narrow
  %passed.field = getelementptr %lxform.visit, ptr %visit, i32 0, i32 1
  store i32 %next, ptr %passed.field
  store i32 %next, ptr %visit
  br i1 %is.shared, label %move, label %counted
move:
  %outcome = phi i64 [ 0, %entry ], [ %following, %move ]
  %from = getelementptr i64, ptr %counts, i64 %outcome
  %to = getelementptr %lxform.slot, ptr %slot, i32 0, i32 2, i64 %outcome
  %count = atomicrmw xchg ptr %from, i64 0 monotonic, align 8
  atomicrmw add ptr %to, i64 %count monotonic, align 8
  %following = add i64 %outcome, 1
  %is.last = icmp eq i64 %following, %outcomes
  br i1 %is.last, label %counted, label %move
counted:
  %is.first = icmp eq i64 %timed, 0
  br i1 %is.first, label %claim, label %done
claim:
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

; A child of `fork` counts only its own calls. The regions stay listed, since it may time none of them.
define internal void @lxform.stats.forget() #0 {
entry:
  %first = load ptr, ptr @lxform.stats.regions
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
  %slots = call ptr @lxform.stats.slot(ptr %region, i32 0)
  %size = mul i64 %bytes, 64
  call void @llvm.memset.p0.i64(ptr %slots, i8 0, i64 %size, i1 false)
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
  %time = call i64 @lxform.stats.sum(ptr %region, i64 1, i64 1)
  %new = call i64 @lxform.stats.sum(ptr %region, i64 2, i64 1)
  %calls = call i64 @lxform.stats.sum(ptr %region, i64 2, i64 %outcomes)
  %is.idle = icmp eq i64 %calls, 0
  br i1 %is.idle, label %idle, label %open
idle:
  ret void
open:
  call i32 (ptr, ptr, ...) @fprintf(ptr %file, ptr @lxform.stats.head, ptr %start, i64 %calls, i64 %new, i64 %time)
  br label %head
head:
  %last = phi i64 [ 0, %open ], [ %at, %count ], [ %at, %print ]
  ; The first has no comma before it.
  %skipped = phi i32 [ 1, %open ], [ %skipped, %count ], [ 0, %print ]
  %at = add i64 %last, 1
  %is.end = icmp eq i64 %at, %outcomes
  br i1 %is.end, label %done, label %count
count:
  %word = add i64 %at, 2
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

attributes #0 = { cold noinline nounwind optsize noprofile nosanitize_coverage disable_sanitizer_instrumentation }
attributes #1 = { alwaysinline nounwind noprofile nosanitize_coverage }

!0 = !{!"branch_weights", i32 1, i32 1000}
