; Lowering writes whole vectors without a mask, and the rest of each row under one. The program is
; then validated against the region.
;
; RUN: %lxform %s --schedule 'interchange L2 L1; vectorize L1=2' --print program -o /dev/null 2>&1 \
; RUN:   | FileCheck %s
;
; CHECK:      for (long i2 = 1; i2 <= 999; i2++) { // L2
; CHECK-NEXT:   for (long i1 = 0; {{.*}} // L1
; CHECK-NEXT:     for (int v = 0; v < 2; v++) a[i2][2*i1 + v] = {{.*}} // S1, vector
; CHECK-NEXT:   }
; CHECK-NEXT:   for (long i1 = {{.*}} // L1
; CHECK-NEXT:     for (int v = 0; v < 2; v++) if (v <= n - 2*i1 - 1) a[i2][2*i1 + v] =
; CHECK:      // validated on {{[1-9][0-9]+}} instances
; CHECK-NEXT: // proved for all sizes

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
