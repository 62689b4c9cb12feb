; The call touches no memory but may never return, so later stores must stay after it.
;
; RUN: %lxform %s --auto --force -pass-remarks-missed=. -S -o %t 2>&1 | FileCheck %s
; RUN: %lxform %s -S | diff - %t
;
; CHECK: Cannot analyse L1: it calls `search`

@a = global [64 x [64 x i32]] zeroinitializer

declare i32 @search(i64) nounwind memory(none)

define void @f() {
entry:
  br label %column

column:
  %j = phi i64 [ 0, %entry ], [ %j.next, %column.end ]
  br label %row

row:
  %i = phi i64 [ 0, %column ], [ %i.next, %row.end ]
  %cell = getelementptr inbounds [64 x i32], ptr @a, i64 %i, i64 %j
  %found = call i32 @search(i64 %i)
  store i32 %found, ptr %cell
  br label %row.end

row.end:
  %i.next = add nuw nsw i64 %i, 1
  %more.rows = icmp ult i64 %i.next, 64
  br i1 %more.rows, label %row, label %column.end

column.end:
  %j.next = add nuw nsw i64 %j, 1
  %more.columns = icmp ult i64 %j.next, 64
  br i1 %more.columns, label %column, label %done

done:
  ret void
}
