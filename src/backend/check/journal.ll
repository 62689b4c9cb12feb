; The journal of `--check`: for each byte that was written, one other value that it has had.
;
; Bytes are kept in chunks of 512. A chunk is found in a trie, by two bits of its hashed number at
; each level. Chunks are only ever added, with one compare-and-swap, so threads need no lock.
;
; A byte's mark is 0 if it was not written. Otherwise it holds the number of the store (from bit 5;
; 1 is any store of the new loops), the size of its element over 4 if that is a float or a double
; (bits 3 and 4), and the byte's place in that element (bits 0 to 2).
;
; SIZE stands for size_t, WORD for the bytes in a pointer, and ERRNO for the function that finds errno.

; The trie's root, and the last chunk that was added.
%lxform.journal = type { ptr, ptr }
; Its number, the chunk added before it, its children, its bytes and their marks.
%lxform.chunk = type { i64, ptr, [4 x ptr], [512 x i8], [512 x i16] }

@lxform.check.no_memory = private constant [31 x i8] c"lxform --check: out of memory\0A\00"

declare ptr @calloc(SIZE, SIZE)
declare void @free(ptr)
declare i32 @dprintf(i32, ptr, ...)
declare void @abort()
declare ptr @ERRNO()

; The chunk that holds an address.
define ptr @lxform.check.chunk(ptr %journal, i64 %address) #0 {
entry:
  %number = lshr i64 %address, 9
  %hash = mul i64 %number, -7046029254386353131
  br label %look
look:
  %slot = phi ptr [ %journal, %entry ], [ %child, %descend ], [ %slot, %lost ]
  %bits = phi i64 [ %hash, %entry ], [ %bits.next, %descend ], [ %bits, %lost ]
  %chunk = load atomic ptr, ptr %slot acquire, align WORD
  %absent = icmp eq ptr %chunk, null
  br i1 %absent, label %allocate, label %test
test:
  %held = load i64, ptr %chunk
  %same = icmp eq i64 %held, %number
  br i1 %same, label %found, label %descend
found:
  ret ptr %chunk
descend:
  %way = lshr i64 %bits, 62
  %child = getelementptr %lxform.chunk, ptr %chunk, i32 0, i32 2, i64 %way
  %bits.next = shl i64 %bits, 2
  br label %look
allocate:
  %errno = call ptr @ERRNO()
  %code = load volatile i32, ptr %errno
  %end = getelementptr %lxform.chunk, ptr null, i32 1
  %size = ptrtoint ptr %end to SIZE
  %new = call ptr @calloc(SIZE 1, SIZE %size)
  store volatile i32 %code, ptr %errno
  %failed = icmp eq ptr %new, null
  br i1 %failed, label %give.up, label %publish
give.up:
  call i32 (i32, ptr, ...) @dprintf(i32 2, ptr @lxform.check.no_memory)
  call void @abort()
  unreachable
publish:
  store i64 %number, ptr %new
  %outcome = cmpxchg ptr %slot, ptr null, ptr %new acq_rel acquire
  %won = extractvalue { ptr, i1 } %outcome, 1
  br i1 %won, label %list, label %lost
lost:
  call void @free(ptr %new)
  store volatile i32 %code, ptr %errno
  br label %look
list:
  %last = getelementptr %lxform.journal, ptr %journal, i32 0, i32 1
  %before = atomicrmw xchg ptr %last, ptr %new acq_rel
  %link = getelementptr %lxform.chunk, ptr %new, i32 0, i32 1
  store ptr %before, ptr %link
  ret ptr %new
}

; Comes before a store. Saves the bytes that have not been saved yet.
define void @lxform.check.note(ptr %journal, i64 %start, i64 %size, i32 %store) #0 {
entry:
  %mark = trunc i32 %store to i16
  %is.original = icmp uge i16 %mark, 64
  %none = icmp eq i64 %size, 0
  br i1 %none, label %done, label %find
find:
  %first = phi i64 [ 0, %entry ], [ %count.next, %more ]
  %from = add i64 %start, %first
  %chunk = call ptr @lxform.check.chunk(ptr %journal, i64 %from)
  br label %byte
byte:
  %count = phi i64 [ %first, %find ], [ %count.next, %more ]
  %address = add i64 %start, %count
  %at = and i64 %address, 511
  %mark.slot = getelementptr %lxform.chunk, ptr %chunk, i32 0, i32 4, i64 %at
  %old = load i16, ptr %mark.slot
  %is.new = icmp eq i16 %old, 0
  br i1 %is.new, label %save, label %saved
save:
  %cell = inttoptr i64 %address to ptr
  %value = load i8, ptr %cell
  %byte.slot = getelementptr %lxform.chunk, ptr %chunk, i32 0, i32 3, i64 %at
  store i8 %value, ptr %byte.slot
  br label %label
saved:
  br i1 %is.original, label %label, label %next
label:
  %short = trunc i64 %count to i16
  %place = and i16 %short, 7
  %whole = or i16 %mark, %place
  store i16 %whole, ptr %mark.slot
  br label %next
next:
  %count.next = add i64 %count, 1
  %finished = icmp eq i64 %count.next, %size
  br i1 %finished, label %done, label %more
more:
  %at.end = icmp eq i64 %at, 511
  br i1 %at.end, label %find, label %byte
done:
  ret void
}

; Exchanges each written byte with its saved value.
define void @lxform.check.exchange(ptr %journal) #0 {
entry:
  %last = getelementptr %lxform.journal, ptr %journal, i32 0, i32 1
  br label %head
head:
  %link = phi ptr [ %last, %entry ], [ %link.next, %next ]
  %chunk = load ptr, ptr %link
  %finished = icmp eq ptr %chunk, null
  br i1 %finished, label %done, label %open
open:
  %number = load i64, ptr %chunk
  %base = shl i64 %number, 9
  %link.next = getelementptr %lxform.chunk, ptr %chunk, i32 0, i32 1
  br label %byte
byte:
  %at = phi i64 [ 0, %open ], [ %at.next, %next ]
  %mark.slot = getelementptr %lxform.chunk, ptr %chunk, i32 0, i32 4, i64 %at
  %mark = load i16, ptr %mark.slot
  %is.written = icmp ne i16 %mark, 0
  br i1 %is.written, label %swap, label %next
swap:
  %address = or i64 %base, %at
  %cell = inttoptr i64 %address to ptr
  %byte.slot = getelementptr %lxform.chunk, ptr %chunk, i32 0, i32 3, i64 %at
  %now = load i8, ptr %cell
  %saved = load i8, ptr %byte.slot
  store i8 %saved, ptr %cell
  store i8 %now, ptr %byte.slot
  br label %next
next:
  %at.next = add i64 %at, 1
  %at.end = icmp eq i64 %at.next, 512
  br i1 %at.end, label %head, label %byte
done:
  ret void
}

; Copies the saved values of `size` bytes, at least one, to `out`.
define void @lxform.check.recall(ptr %journal, i64 %start, i64 %size, ptr %out) #0 {
entry:
  br label %byte
byte:
  %count = phi i64 [ 0, %entry ], [ %count.next, %byte ]
  %address = add i64 %start, %count
  %chunk = call ptr @lxform.check.chunk(ptr %journal, i64 %address)
  %at = and i64 %address, 511
  %byte.slot = getelementptr %lxform.chunk, ptr %chunk, i32 0, i32 3, i64 %at
  %saved = load i8, ptr %byte.slot
  %to = getelementptr i8, ptr %out, i64 %count
  store i8 %saved, ptr %to
  %count.next = add i64 %count, 1
  %finished = icmp eq i64 %count.next, %size
  br i1 %finished, label %done, label %byte
done:
  ret void
}

; Whether a float or double and its saved value are both NaN or, with `any.zero`, both zero.
define i1 @lxform.check.alike(ptr %journal, i64 %start, i64 %size, i1 %any.zero) #0 {
entry:
  %saved = alloca double
  call void @lxform.check.recall(ptr %journal, i64 %start, i64 %size, ptr %saved)
  %cell = inttoptr i64 %start to ptr
  %is.float = icmp eq i64 %size, 4
  br i1 %is.float, label %float, label %double
float:
  %f.old = load float, ptr %saved
  %f.now = load float, ptr %cell, align 1
  %f.old.wide = fpext float %f.old to double
  %f.now.wide = fpext float %f.now to double
  br label %compare
double:
  %d.old = load double, ptr %saved
  %d.now = load double, ptr %cell, align 1
  br label %compare
compare:
  %old = phi double [ %f.old.wide, %float ], [ %d.old, %double ]
  %now = phi double [ %f.now.wide, %float ], [ %d.now, %double ]
  %old.nan = fcmp uno double %old, 0.0
  %now.nan = fcmp uno double %now, 0.0
  %nans = and i1 %old.nan, %now.nan
  %equal = fcmp oeq double %old, %now
  %zeros = and i1 %equal, %any.zero
  %alike = or i1 %nans, %zeros
  ret i1 %alike
}

; Finds the lowest element that differs from its saved value, and leaves its address in `lowest`.
; Returns the number of its store, or 0 if there is none.
define i32 @lxform.check.compare(ptr %journal, i1 %any.zero, ptr %lowest) #0 {
entry:
  %culprit = alloca i16
  store i16 0, ptr %culprit
  store i64 -1, ptr %lowest
  %last = getelementptr %lxform.journal, ptr %journal, i32 0, i32 1
  br label %head
head:
  %link = phi ptr [ %last, %entry ], [ %link.next, %next ]
  %chunk = load ptr, ptr %link
  %finished = icmp eq ptr %chunk, null
  br i1 %finished, label %done, label %open
open:
  %number = load i64, ptr %chunk
  %base = shl i64 %number, 9
  %link.next = getelementptr %lxform.chunk, ptr %chunk, i32 0, i32 1
  br label %byte
byte:
  %at = phi i64 [ 0, %open ], [ %at.next, %next ]
  %mark.slot = getelementptr %lxform.chunk, ptr %chunk, i32 0, i32 4, i64 %at
  %mark = load i16, ptr %mark.slot
  %is.written = icmp ne i16 %mark, 0
  br i1 %is.written, label %test, label %next
test:
  %address = or i64 %base, %at
  %cell = inttoptr i64 %address to ptr
  %byte.slot = getelementptr %lxform.chunk, ptr %chunk, i32 0, i32 3, i64 %at
  %now = load i8, ptr %cell
  %saved = load i8, ptr %byte.slot
  %differs = icmp ne i8 %now, %saved
  br i1 %differs, label %element, label %next
element:
  %wide = zext i16 %mark to i64
  %place = and i64 %wide, 7
  %start = sub i64 %address, %place
  %kind = and i64 %wide, 24
  %size = lshr i64 %kind, 1
  %is.float = icmp ne i64 %size, 0
  br i1 %is.float, label %excuse, label %rank
excuse:
  %alike = call i1 @lxform.check.alike(ptr %journal, i64 %start, i64 %size, i1 %any.zero)
  br i1 %alike, label %next, label %rank
rank:
  %so.far = load i64, ptr %lowest
  %is.lower = icmp ult i64 %start, %so.far
  br i1 %is.lower, label %record, label %next
record:
  store i64 %start, ptr %lowest
  store i16 %mark, ptr %culprit
  br label %next
next:
  %at.next = add i64 %at, 1
  %at.end = icmp eq i64 %at.next, 512
  br i1 %at.end, label %head, label %byte
done:
  %found = load i16, ptr %culprit
  %store = lshr i16 %found, 5
  %result = zext i16 %store to i32
  ret i32 %result
}

define void @lxform.check.close(ptr %journal) #0 {
entry:
  %errno = call ptr @ERRNO()
  %code = load volatile i32, ptr %errno
  %last = getelementptr %lxform.journal, ptr %journal, i32 0, i32 1
  %first = load ptr, ptr %last
  br label %head
head:
  %chunk = phi ptr [ %first, %entry ], [ %before, %free ]
  %finished = icmp eq ptr %chunk, null
  br i1 %finished, label %done, label %free
free:
  %link = getelementptr %lxform.chunk, ptr %chunk, i32 0, i32 1
  %before = load ptr, ptr %link
  call void @free(ptr %chunk)
  br label %head
done:
  store volatile i32 %code, ptr %errno
  ret void
}

attributes #0 = { noinline nounwind noprofile nosanitize_coverage disable_sanitizer_instrumentation }
