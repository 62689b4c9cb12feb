; A volatile memset keeps its order, as a volatile store does.
;
; RUN: %lxform %s --auto --force -pass-remarks-missed=. -S -o %t 2>&1 | FileCheck %s
; RUN: %lxform %s -S | diff - %t
;
; CHECK: Cannot analyse L1: volatile and atomic accesses must keep their order

@a = global [64 x [64 x i32]] zeroinitializer

define void @f() {
entry:
  br label %column

column:
  %j = phi i64 [ 0, %entry ], [ %j.next, %column.end ]
  br label %row

row:
  %i = phi i64 [ 0, %column ], [ %i.next, %row.end ]
  %cell = getelementptr inbounds [64 x i32], ptr @a, i64 %i, i64 %j
  call void @llvm.memset.p0.i64(ptr %cell, i8 0, i64 4, i1 true)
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
