; No partial sum overflows in this order. In another order one may.
;
; RUN: %lxform %s --schedule 'interchange L2 L1' -S | FileCheck %s --check-prefixes=CHECK,REORDERED
; RUN: %lxform %s --schedule 'tile L2=8' -S | FileCheck %s --check-prefixes=CHECK,IN-ORDER
;
; CHECK:          mul nsw i32 %{{.*}}, 3
; REORDERED-NEXT: = add i32
; IN-ORDER-NEXT:  = add nuw nsw i32

@a = global [64 x [64 x i32]] zeroinitializer
@sum = global i32 0

define void @f() {
entry:
  br label %column

column:
  %j = phi i64 [ 0, %entry ], [ %j.next, %column.end ]
  br label %row

row:
  %i = phi i64 [ 0, %column ], [ %i.next, %row.end ]
  %cell = getelementptr inbounds [64 x i32], ptr @a, i64 %i, i64 %j
  %value = load i32, ptr %cell
  %term = mul nsw i32 %value, 3
  %old = load i32, ptr @sum
  %new = add nuw nsw i32 %old, %term
  store i32 %new, ptr @sum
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
