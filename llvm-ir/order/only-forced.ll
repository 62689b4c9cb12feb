; llvm.loop.disable_nonforced forbids every transformation that is not asked for by name.
;
; RUN: %lxform %s --auto --force -pass-remarks-missed=. -S -o %t 2>&1 | FileCheck %s
; RUN: %lxform %s -S | diff - %t
;
; CHECK: Cannot transform the loops unless the steps are named
;
; RUN: %lxform %s --schedule 'interchange L2 L1' -pass-remarks=. -o /dev/null 2>&1 \
; RUN:   | FileCheck %s --check-prefix=NAMED
;
; NAMED: Loop interchanged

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
  store i32 1, ptr %cell
  br label %row.end

row.end:
  %i.next = add nuw nsw i64 %i, 1
  %more.rows = icmp ult i64 %i.next, 64
  br i1 %more.rows, label %row, label %column.end

column.end:
  %j.next = add nuw nsw i64 %j, 1
  %more.columns = icmp ult i64 %j.next, 64
  br i1 %more.columns, label %column, label %done, !llvm.loop !0

done:
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.disable_nonforced"}
