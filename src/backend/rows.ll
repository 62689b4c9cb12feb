; Tests at run time that no stretch of memory overlaps one that is written.
; The time is linear if each table's rows ascend in address, and n log n at worst.

; A stretch is three i64: its first address, the address after it, and 1 if it is written.

; Lists `count` rows at `out`, from byte `low` to byte `high` of each. Their pointers are `step`
; bytes apart. Returns the end of the list.
define ptr @lxform.rows.list(ptr %out, ptr %table, i64 %count, i64 %step, i64 %low, i64 %high, i64 %written) #0 {
entry:
  br label %head
head:
  %to = phi ptr [ %out, %entry ], [ %to.next, %row ]
  %slot = phi ptr [ %table, %entry ], [ %slot.next, %row ]
  %left = phi i64 [ %count, %entry ], [ %left.next, %row ]
  %more = icmp sgt i64 %left, 0
  br i1 %more, label %row, label %done
row:
  ; The loops may skip this row, and then its pointer may never have been set.
  %pointer = load ptr, ptr %slot, align 1
  %bits = ptrtoint ptr %pointer to i64
  %base = freeze i64 %bits
  %start = add i64 %base, %low
  %end = add i64 %base, %high
  %wraps = icmp ult i64 %end, %start
  %first = select i1 %wraps, i64 0, i64 %start
  %after = select i1 %wraps, i64 -1, i64 %end
  %to.next = call ptr @lxform.rows.add(ptr %to, i64 %first, i64 %after, i64 %written)
  %slot.next = getelementptr i8, ptr %slot, i64 %step
  %left.next = sub i64 %left, 1
  br label %head
done:
  ret ptr %to
}

; Lists one stretch at `out`. Returns the end of the list.
define ptr @lxform.rows.add(ptr %out, i64 %start, i64 %end, i64 %written) nounwind {
  %end.at = getelementptr i64, ptr %out, i64 1
  %written.at = getelementptr i64, ptr %out, i64 2
  %next = getelementptr i64, ptr %out, i64 3
  store i64 %start, ptr %out
  store i64 %end, ptr %end.at
  store i64 %written, ptr %written.at
  ret ptr %next
}

; Whether the listed stretches are apart. As much room again must follow `limit`.
define i1 @lxform.rows.apart(ptr %list, ptr %limit) #0 {
entry:
  br label %sort
sort:
  %from = phi ptr [ %list, %entry ], [ %spare, %pass ]
  %until = phi ptr [ %limit, %entry ], [ %filled, %pass ]
  %spare = phi ptr [ %limit, %entry ], [ %from, %pass ]
  %ascent = call ptr @lxform.rows.ascent(ptr %from, ptr %until)
  %sorted = icmp eq ptr %ascent, %until
  br i1 %sorted, label %sweep, label %pass
pass:
  %left = phi ptr [ %from, %sort ], [ %rest, %pass ]
  %out = phi ptr [ %spare, %sort ], [ %filled, %pass ]
  %right = call ptr @lxform.rows.ascent(ptr %left, ptr %until)
  %rest = call ptr @lxform.rows.ascent(ptr %right, ptr %until)
  %filled = call ptr @lxform.rows.merge(ptr %out, ptr %left, ptr %right, ptr %rest)
  %merged = icmp eq ptr %rest, %until
  br i1 %merged, label %sort, label %pass
sweep:
  %at = phi ptr [ %from, %sort ], [ %at.next, %stretch ]
  %reach = phi i64 [ 0, %sort ], [ %reach.next, %stretch ]
  %dirty = phi i64 [ 0, %sort ], [ %dirty.next, %stretch ]
  %swept = icmp eq ptr %at, %until
  br i1 %swept, label %done, label %stretch
stretch:
  ; Earlier stretches end by `reach`, and the written ones by `dirty`.
  %end.at = getelementptr i64, ptr %at, i64 1
  %flag.at = getelementptr i64, ptr %at, i64 2
  %at.next = getelementptr i64, ptr %at, i64 3
  %start = load i64, ptr %at
  %end = load i64, ptr %end.at
  %flag = load i64, ptr %flag.at
  %written = icmp ne i64 %flag, 0
  %reach.next = call i64 @llvm.umax.i64(i64 %reach, i64 %end)
  %soiled = select i1 %written, i64 %end, i64 0
  %dirty.next = call i64 @llvm.umax.i64(i64 %dirty, i64 %soiled)
  %earliest = select i1 %written, i64 %reach, i64 %dirty
  %overlaps = icmp ult i64 %start, %earliest
  br i1 %overlaps, label %done, label %sweep
done:
  %apart = phi i1 [ true, %sweep ], [ false, %stretch ]
  ret i1 %apart
}

; The end of the ascending run that starts at `from`.
define internal ptr @lxform.rows.ascent(ptr %from, ptr %until) #0 {
entry:
  br label %head
head:
  %at = phi ptr [ %from, %entry ], [ %next, %look ]
  %previous = phi i64 [ 0, %entry ], [ %start, %look ]
  %ended = icmp eq ptr %at, %until
  br i1 %ended, label %done, label %look
look:
  %start = load i64, ptr %at
  %next = getelementptr i64, ptr %at, i64 3
  %descends = icmp ult i64 %start, %previous
  br i1 %descends, label %done, label %head
done:
  ret ptr %at
}

; Merges the adjacent runs at `left` and `right` into `out`. Returns the end of the result.
define internal ptr @lxform.rows.merge(ptr %out, ptr %left, ptr %right, ptr %rest) #0 {
entry:
  br label %head
head:
  %to = phi ptr [ %out, %entry ], [ %to.next, %take ]
  %a = phi ptr [ %left, %entry ], [ %a.next, %take ]
  %b = phi ptr [ %right, %entry ], [ %b.next, %take ]
  %a.spent = icmp eq ptr %a, %right
  %b.spent = icmp eq ptr %b, %rest
  %spent = and i1 %a.spent, %b.spent
  br i1 %spent, label %done, label %take
take:
  ; A run that is spent shows the other's head, so that nothing past it is read.
  %a.head = select i1 %a.spent, ptr %b, ptr %a
  %b.head = select i1 %b.spent, ptr %a, ptr %b
  %a.start = load i64, ptr %a.head
  %b.start = load i64, ptr %b.head
  %b.lower = icmp ult i64 %b.start, %a.start
  %b.first = or i1 %b.lower, %a.spent
  %taken = select i1 %b.first, ptr %b, ptr %a
  %stretch = load [3 x i64], ptr %taken
  store [3 x i64] %stretch, ptr %to
  %after = getelementptr i64, ptr %taken, i64 3
  %to.next = getelementptr i64, ptr %to, i64 3
  %a.next = select i1 %b.first, ptr %a, ptr %after
  %b.next = select i1 %b.first, ptr %after, ptr %b
  br label %head
done:
  ret ptr %to
}

declare i64 @llvm.umax.i64(i64, i64)

attributes #0 = { noinline nounwind }
