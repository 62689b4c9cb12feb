; Tests at run time that no row overlaps one that is written. It takes no memory but a fixed frame.
;
; A list describes rows of one length in twelve fields of 64 bits:
;
;   0  where the first pointer is              6  the rows in each inner table; 0 if there is none
;   1  the number of rows                      7  the bytes from an inner table to its first pointer
;   2  the bytes from one pointer to the next  8  the bytes from one of those to the next
;   3  the bytes from a pointer to its row     9  the least address in any row
;   4  the bytes in a row                     10  the address after the greatest
;   5  1 if the rows are written              11  1 if the rows ascend in address
;
; `survey` fills in the last three. A plain stretch of memory is one row whose pointer is null.

; Whether no row of the lists from `first` to `end` overlaps one that is written.
define i1 @lxform.rows.apart(ptr %first, ptr %end) nounwind {
entry:
  br label %lists
lists:
  %list = phi ptr [ %first, %entry ], [ %list.next, %earlier ]
  %over = icmp eq ptr %list, %end
  br i1 %over, label %yes, label %survey
survey:
  %list.next = getelementptr [12 x i64], ptr %list, i64 1
  %sound = call i1 @lxform.rows.survey(ptr %list)
  br i1 %sound, label %earlier, label %no
earlier:
  %other = phi ptr [ %first, %survey ], [ %other.next, %pair ]
  %all.seen = icmp eq ptr %other, %list.next
  br i1 %all.seen, label %lists, label %pair
pair:
  %other.next = getelementptr [12 x i64], ptr %other, i64 1
  %apart = call i1 @lxform.rows.pair(ptr %list, ptr %other)
  br i1 %apart, label %earlier, label %no
yes:
  ret i1 true
no:
  ret i1 false
}

; Fills in a list's last three fields. Fails if a row wraps round the end of memory, or is written
; and starts within the one before.
define internal i1 @lxform.rows.survey(ptr %list) nounwind {
entry:
  %count = call i64 @lxform.rows.get(ptr %list, i64 1)
  %length = call i64 @lxform.rows.get(ptr %list, i64 4)
  %written = call i64 @lxform.rows.get(ptr %list, i64 5)
  %least.gap = mul i64 %length, %written
  br label %rows
rows:
  %row = phi i64 [ 0, %entry ], [ %row.next, %read ]
  %previous = phi i64 [ 0, %entry ], [ %start, %read ]
  %low = phi i64 [ -1, %entry ], [ %low.next, %read ]
  %high = phi i64 [ 0, %entry ], [ %high.next, %read ]
  %ascends = phi i1 [ true, %entry ], [ %ascends.next, %read ]
  %more = icmp slt i64 %row, %count
  br i1 %more, label %read, label %done
read:
  %start = call i64 @lxform.rows.start(ptr %list, i64 %row)
  %end = add i64 %start, %length
  %low.next = call i64 @llvm.umin.i64(i64 %low, i64 %start)
  %high.next = call i64 @llvm.umax.i64(i64 %high, i64 %end)
  %rises = icmp uge i64 %start, %previous
  %ascends.next = and i1 %ascends, %rises
  %row.next = add i64 %row, 1
  %gap = sub i64 %start, %previous
  %is.near = icmp ult i64 %gap, %least.gap
  %has.previous = icmp ne i64 %row, 0
  %overlaps = and i1 %is.near, %has.previous
  %wraps = icmp ult i64 %end, %start
  %fails = or i1 %overlaps, %wraps
  br i1 %fails, label %no, label %rows
done:
  %flag = zext i1 %ascends to i64
  call void @lxform.rows.set(ptr %list, i64 9, i64 %low)
  call void @lxform.rows.set(ptr %list, i64 10, i64 %high)
  call void @lxform.rows.set(ptr %list, i64 11, i64 %flag)
  ret i1 true
no:
  ret i1 false
}

; Whether two surveyed lists, or one given twice, have no overlap that involves a written row.
define internal i1 @lxform.rows.pair(ptr %a, ptr %b) nounwind {
entry:
  %a.written = call i64 @lxform.rows.get(ptr %a, i64 5)
  %b.written = call i64 @lxform.rows.get(ptr %b, i64 5)
  %written = or i64 %a.written, %b.written
  %is.written = icmp ne i64 %written, 0
  %a.low = call i64 @lxform.rows.get(ptr %a, i64 9)
  %a.high = call i64 @lxform.rows.get(ptr %a, i64 10)
  %b.low = call i64 @lxform.rows.get(ptr %b, i64 9)
  %b.high = call i64 @lxform.rows.get(ptr %b, i64 10)
  %mingle = call i1 @lxform.rows.meet(i64 %a.low, i64 %a.high, i64 %b.low, i64 %b.high)
  %matters = and i1 %is.written, %mingle
  br i1 %matters, label %choose, label %yes
choose:
  %a.ascends = call i64 @lxform.rows.get(ptr %a, i64 11)
  %b.ascends = call i64 @lxform.rows.get(ptr %b, i64 11)
  %both = and i64 %a.ascends, %b.ascends
  %in.order = icmp ne i64 %both, 0
  br i1 %in.order, label %ordered, label %scattered
ordered:
  %same = icmp eq ptr %a, %b
  br i1 %same, label %yes, label %merge
merge:
  %merged = call i1 @lxform.rows.merge(ptr %a, ptr %b)
  ret i1 %merged
scattered:
  %a.count = call i64 @lxform.rows.get(ptr %a, i64 1)
  %b.count = call i64 @lxform.rows.get(ptr %b, i64 1)
  %a.fewer = icmp slt i64 %a.count, %b.count
  %fewer = select i1 %a.fewer, ptr %a, ptr %b
  %more = select i1 %a.fewer, ptr %b, ptr %a
  %searched = call i1 @lxform.rows.blocks(ptr %fewer, ptr %more)
  ret i1 %searched
yes:
  ret i1 true
}

; Whether two lists that ascend are apart, in one pass.
define internal i1 @lxform.rows.merge(ptr %a, ptr %b) nounwind {
entry:
  %a.count = call i64 @lxform.rows.get(ptr %a, i64 1)
  %b.count = call i64 @lxform.rows.get(ptr %b, i64 1)
  %a.length = call i64 @lxform.rows.get(ptr %a, i64 4)
  %b.length = call i64 @lxform.rows.get(ptr %b, i64 4)
  br label %rows
rows:
  %i = phi i64 [ 0, %entry ], [ %i.next, %compare ]
  %j = phi i64 [ 0, %entry ], [ %j.next, %compare ]
  %a.more = icmp slt i64 %i, %a.count
  %b.more = icmp slt i64 %j, %b.count
  %more = and i1 %a.more, %b.more
  br i1 %more, label %compare, label %yes
compare:
  %a.start = call i64 @lxform.rows.start(ptr %a, i64 %i)
  %b.start = call i64 @lxform.rows.start(ptr %b, i64 %j)
  %a.end = add i64 %a.start, %a.length
  %b.end = add i64 %b.start, %b.length
  %a.below = icmp ule i64 %a.end, %b.start
  %b.below = icmp ule i64 %b.end, %a.start
  %a.step = zext i1 %a.below to i64
  %b.step = zext i1 %b.below to i64
  %i.next = add i64 %i, %a.step
  %j.next = add i64 %j, %b.step
  %apart = or i1 %a.below, %b.below
  br i1 %apart, label %rows, label %no
yes:
  ret i1 true
no:
  ret i1 false
}

; Whether two lists in any order, or the rows of one, are apart. It sorts the pointers of `a` a block
; at a time, and looks up the rows of `b` in each block. That is quadratic in the number of blocks, so
; it fails if they are more than the length of the rows pays for.
define internal i1 @lxform.rows.blocks(ptr %a, ptr %b) nounwind {
entry:
  %pointers = alloca [2048 x i64], align 8
  %block = alloca [12 x i64], align 8
  %count = call i64 @lxform.rows.get(ptr %a, i64 1)
  %offset = call i64 @lxform.rows.get(ptr %a, i64 3)
  %length = call i64 @lxform.rows.get(ptr %a, i64 4)
  %same = icmp eq ptr %a, %b
  %written = zext i1 %same to i64
  store ptr %pointers, ptr %block, align 8
  call void @lxform.rows.set(ptr %block, i64 2, i64 8)
  call void @lxform.rows.set(ptr %block, i64 3, i64 %offset)
  call void @lxform.rows.set(ptr %block, i64 4, i64 %length)
  call void @lxform.rows.set(ptr %block, i64 5, i64 %written)
  call void @lxform.rows.set(ptr %block, i64 6, i64 0)
  %needed = lshr i64 %count, 11
  %earned = lshr i64 %length, 6
  %allowed = add i64 %earned, 8
  %pays = icmp ult i64 %needed, %allowed
  br i1 %pays, label %blocks, label %no
blocks:
  %from = phi i64 [ 0, %entry ], [ %to, %search ]
  %left = sub i64 %count, %from
  %more = icmp sgt i64 %left, 0
  %size = call i64 @llvm.umin.i64(i64 %left, i64 2048)
  %to = add i64 %from, %size
  br i1 %more, label %copy, label %yes
copy:
  %at = phi i64 [ 0, %blocks ], [ %at.next, %copy ]
  %row = add i64 %from, %at
  %pointer = call ptr @lxform.rows.pointer(ptr %a, i64 %row)
  %place = getelementptr i64, ptr %pointers, i64 %at
  store ptr %pointer, ptr %place, align 8
  %at.next = add i64 %at, 1
  %full = icmp eq i64 %at.next, %size
  br i1 %full, label %sort, label %copy
sort:
  call void @lxform.rows.sort(ptr %pointers, i64 %size)
  call void @lxform.rows.set(ptr %block, i64 1, i64 %size)
  %sound = call i1 @lxform.rows.survey(ptr %block)
  br i1 %sound, label %check, label %no
check:
  ; Rows are in another order than their pointers if the offset takes some round the end of memory.
  %ascends = call i64 @lxform.rows.get(ptr %block, i64 11)
  %in.order = icmp ne i64 %ascends, 0
  br i1 %in.order, label %search, label %no
search:
  %first = select i1 %same, i64 %to, i64 0
  %apart = call i1 @lxform.rows.search(ptr %block, ptr %b, i64 %first)
  br i1 %apart, label %blocks, label %no
yes:
  ret i1 true
no:
  ret i1 false
}

; Whether the rows of `list` from `first` on overlap none of `sorted`, which ascends.
define internal i1 @lxform.rows.search(ptr %sorted, ptr %list, i64 %first) nounwind {
entry:
  %size = call i64 @lxform.rows.get(ptr %sorted, i64 1)
  %width = call i64 @lxform.rows.get(ptr %sorted, i64 4)
  %low = call i64 @lxform.rows.get(ptr %sorted, i64 9)
  %high = call i64 @lxform.rows.get(ptr %sorted, i64 10)
  %count = call i64 @lxform.rows.get(ptr %list, i64 1)
  %length = call i64 @lxform.rows.get(ptr %list, i64 4)
  br label %rows
rows:
  %row = phi i64 [ %first, %entry ], [ %row.next, %read ], [ %row.next, %found ]
  %more = icmp slt i64 %row, %count
  br i1 %more, label %read, label %yes
read:
  %start = call i64 @lxform.rows.start(ptr %list, i64 %row)
  %end = add i64 %start, %length
  %row.next = add i64 %row, 1
  %near = call i1 @lxform.rows.meet(i64 %start, i64 %end, i64 %low, i64 %high)
  br i1 %near, label %halve, label %rows
halve:
  ; The last row that starts before `end` is among the `span` from `base` on.
  %base = phi i64 [ 0, %read ], [ %base.next, %halve ]
  %span = phi i64 [ %size, %read ], [ %span.next, %halve ]
  %half = lshr i64 %span, 1
  %middle = add i64 %base, %half
  %probe = call i64 @lxform.rows.start(ptr %sorted, i64 %middle)
  %before = icmp ult i64 %probe, %end
  %base.next = select i1 %before, i64 %middle, i64 %base
  %span.next = sub i64 %span, %half
  %several = icmp ugt i64 %span.next, 1
  br i1 %several, label %halve, label %found
found:
  %last = call i64 @lxform.rows.start(ptr %sorted, i64 %base.next)
  %last.end = add i64 %last, %width
  %overlaps = icmp ult i64 %start, %last.end
  br i1 %overlaps, label %no, label %rows
yes:
  ret i1 true
no:
  ret i1 false
}

; Shell's sort of `size` pointers, 8 bytes apart. It is quick on those that are nearly in order.
define internal void @lxform.rows.sort(ptr %pointers, i64 %size) nounwind {
entry:
  br label %pass
pass:
  %wider = phi i64 [ %size, %entry ], [ %gap, %pass.done ]
  %triple = mul i64 %wider, 3
  %narrower = lshr i64 %triple, 3
  %gap = or i64 %narrower, 1
  br label %items
items:
  %item = phi i64 [ %gap, %pass ], [ %item.next, %place ]
  %more = icmp ult i64 %item, %size
  br i1 %more, label %take, label %pass.done
take:
  %taken.at = getelementptr i64, ptr %pointers, i64 %item
  %taken = load ptr, ptr %taken.at, align 8
  br label %sink
sink:
  %hole = phi i64 [ %item, %take ], [ %below, %shift ]
  %hole.at = getelementptr i64, ptr %pointers, i64 %hole
  %has.below = icmp uge i64 %hole, %gap
  br i1 %has.below, label %compare, label %place
compare:
  %below = sub i64 %hole, %gap
  %below.at = getelementptr i64, ptr %pointers, i64 %below
  %neighbour = load ptr, ptr %below.at, align 8
  %is.greater = icmp ugt ptr %neighbour, %taken
  br i1 %is.greater, label %shift, label %place
shift:
  store ptr %neighbour, ptr %hole.at, align 8
  br label %sink
place:
  store ptr %taken, ptr %hole.at, align 8
  %item.next = add i64 %item, 1
  br label %items
pass.done:
  %is.last = icmp eq i64 %gap, 1
  br i1 %is.last, label %done, label %pass
done:
  ret void
}

; The address of a row's first byte.
define internal i64 @lxform.rows.start(ptr %list, i64 %row) nounwind {
  %pointer = call ptr @lxform.rows.pointer(ptr %list, i64 %row)
  %bits = ptrtoint ptr %pointer to i64
  %offset = call i64 @lxform.rows.get(ptr %list, i64 3)
  %start = add i64 %bits, %offset
  ret i64 %start
}

define internal ptr @lxform.rows.pointer(ptr %list, i64 %row) nounwind {
entry:
  %table = load ptr, ptr %list, align 8
  %step = call i64 @lxform.rows.get(ptr %list, i64 2)
  %each = call i64 @lxform.rows.get(ptr %list, i64 6)
  %is.flat = icmp eq i64 %each, 0
  br i1 %is.flat, label %flat, label %nested
flat:
  %own = call ptr @lxform.rows.entry(ptr %table, i64 %row, i64 %step)
  ret ptr %own
nested:
  %outer = udiv i64 %row, %each
  %inner = urem i64 %row, %each
  %start = call ptr @lxform.rows.entry(ptr %table, i64 %outer, i64 %step)
  %offset = call i64 @lxform.rows.get(ptr %list, i64 7)
  %inner.table = getelementptr i8, ptr %start, i64 %offset
  %inner.step = call i64 @lxform.rows.get(ptr %list, i64 8)
  %pointer = call ptr @lxform.rows.entry(ptr %inner.table, i64 %inner, i64 %inner.step)
  ret ptr %pointer
}

define internal ptr @lxform.rows.entry(ptr %table, i64 %number, i64 %step) nounwind {
  %bytes = mul i64 %number, %step
  %slot = getelementptr i8, ptr %table, i64 %bytes
  ; The loops may skip this row, and then its pointer may never have been set.
  %loaded = load ptr, ptr %slot, align 1
  %pointer = freeze ptr %loaded
  ret ptr %pointer
}

; Whether two stretches share a byte.
define internal i1 @lxform.rows.meet(i64 %a.start, i64 %a.end, i64 %b.start, i64 %b.end) nounwind {
  %a.reaches = icmp ult i64 %b.start, %a.end
  %b.reaches = icmp ult i64 %a.start, %b.end
  %meet = and i1 %a.reaches, %b.reaches
  ret i1 %meet
}

define internal i64 @lxform.rows.get(ptr %list, i64 %field) nounwind {
  %at = getelementptr i64, ptr %list, i64 %field
  %value = load i64, ptr %at, align 8
  ret i64 %value
}

define internal void @lxform.rows.set(ptr %list, i64 %field, i64 %value) nounwind {
  %at = getelementptr i64, ptr %list, i64 %field
  store i64 %value, ptr %at, align 8
  ret void
}

declare i64 @llvm.umax.i64(i64, i64)
declare i64 @llvm.umin.i64(i64, i64)
