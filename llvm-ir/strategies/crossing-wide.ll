; A transpose of 16-byte cells wastes too little of each line to repay tiles.
;
; RUN: %lxform %s --auto --print schedule -o /dev/null 2>&1 | FileCheck %s
; CHECK: kept

target triple = "x86_64-unknown-linux-gnu"

define void @transpose(i64 %n, ptr noalias %a, ptr noalias %b) {
entry:
  %runs = icmp sgt i64 %n, 0
  br i1 %runs, label %rows, label %end
rows:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  br label %columns
columns:
  %j = phi i64 [ 0, %rows ], [ %j.next, %columns ]
  %jn = mul nsw i64 %j, %n
  %ji = add nsw i64 %jn, %i
  %from = getelementptr inbounds { double, double }, ptr %a, i64 %ji
  %cell = load { double, double }, ptr %from
  %in = mul nsw i64 %i, %n
  %ij = add nsw i64 %in, %j
  %to = getelementptr inbounds { double, double }, ptr %b, i64 %ij
  store { double, double } %cell, ptr %to
  %j.next = add nsw i64 %j, 1
  %more = icmp slt i64 %j.next, %n
  br i1 %more, label %columns, label %latch
latch:
  %i.next = add nsw i64 %i, 1
  %again = icmp slt i64 %i.next, %n
  br i1 %again, label %rows, label %end
end:
  ret void
}
