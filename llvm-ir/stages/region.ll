; A region is its statements, each with a domain and accesses, and the run-time checks under which
; that description is true.
;
; RUN: %lxform %s --interchange --print region -o /dev/null 2>&1 | FileCheck %s
;
; CHECK:      region of L1 in sums:
; CHECK-NEXT:   S1 in [L1 L2]: a[i2][i1] = a[i2][i1] + a[i2 - 1][i1];
; CHECK-NEXT:     domain i1 >= 0 && i1 <= n - 1 && i2 >= 1 && i2 <= 999
; CHECK-NEXT:     read a[i2][i1]
; CHECK-NEXT:     read a[i2 - 1][i1]
; CHECK-NEXT:     write a[i2][i1]
; CHECK-NEXT:   check subscripts stay within the rows of a: n <= 1000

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
