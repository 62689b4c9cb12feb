; The new loops are a function of their own. The run-time checks choose between it and the original.
;
; RUN: %lxform %s --schedule 'interchange L2 L1; vectorize L1=2' -S | FileCheck %s
;
; CHECK-LABEL: define void @sums(
; CHECK:         br i1 %{{.*}}, label %[[NEW:.*]], label %column
; CHECK:       row:
; CHECK:         fadd double
; CHECK:       [[NEW]]:
; CHECK-NEXT:    call void @sums.lxform(
; CHECK-LABEL: define internal void @sums.lxform(
; CHECK:         fadd <2 x double>

target triple = "x86_64-unknown-linux-gnu"

; for (j = 0; j < n; j++)
;   for (i = 1; i < 1000; i++)
;     a[i][j] += a[i - 1][j];
define void @sums(ptr %a, i32 %n) "target-cpu"="x86-64-v3" {
entry:
  %columns = sext i32 %n to i64
  br label %column

column:
  %j = phi i64 [ 0, %entry ], [ %j.next, %column.end ]
  %more.columns = icmp slt i64 %j, %columns
  br i1 %more.columns, label %row, label %done

row:
  %i = phi i64 [ 1, %column ], [ %i.next, %row ]
  %i.before = add nsw i64 %i, -1
  %above = getelementptr inbounds [1000 x double], ptr %a, i64 %i.before, i64 %j
  %cell = getelementptr inbounds [1000 x double], ptr %a, i64 %i, i64 %j
  %old = load double, ptr %cell
  %term = load double, ptr %above
  %new = fadd double %old, %term
  store double %new, ptr %cell
  %i.next = add nuw nsw i64 %i, 1
  %more.rows = icmp ult i64 %i.next, 1000
  br i1 %more.rows, label %row, label %column.end

column.end:
  %j.next = add nuw nsw i64 %j, 1
  br label %column

done:
  ret void
}
