; Each row seeks its least cell from the greatest unsigned number on, which has the other sign.
;
; RUN: %lxform %s --schedule 'rebuild L1' -S | FileCheck %s --implicit-check-not=samesign
;
; CHECK: %best = phi i32 {{.*}}[ -1, %rows ]

target triple = "x86_64-linux-gnu"

define i64 @least(i64 %n, ptr noalias %cells, ptr noalias %copy) {
entry:
  br label %rows

rows:
  %i = phi i64 [ 0, %entry ], [ %i.next, %next ]
  %best.rows = phi i32 [ 255, %entry ], [ %best, %next ]
  %at.rows = phi i64 [ 0, %entry ], [ %at, %next ]
  %has.row = icmp slt i64 %i, %n
  br i1 %has.row, label %columns, label %exit

columns:
  %j = phi i64 [ 0, %rows ], [ %j.next, %body ]
  %best = phi i32 [ %best.rows, %rows ], [ %best.next, %body ]
  %at = phi i64 [ %at.rows, %rows ], [ %at.next, %body ]
  %has.column = icmp slt i64 %j, 40
  br i1 %has.column, label %body, label %next

body:
  %from = getelementptr inbounds [40 x i8], ptr %cells, i64 %i, i64 %j
  %byte = load i8, ptr %from
  %to = getelementptr inbounds [40 x i8], ptr %copy, i64 %i, i64 %j
  store i8 %byte, ptr %to
  %cell = zext i8 %byte to i32
  %is.less = icmp samesign ult i32 %cell, %best
  %best.next = select i1 %is.less, i32 %cell, i32 %best
  %at.next = select i1 %is.less, i64 %j, i64 %at
  %j.next = add nsw i64 %j, 1
  br label %columns

next:
  %i.next = add nsw i64 %i, 1
  br label %rows

exit:
  ret i64 %at.rows
}
