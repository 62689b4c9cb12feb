; A handler can see which stores were made before the exception.
;
; RUN: %lxform %s --auto --force -pass-remarks-missed=. -S -o %t 2>&1 | FileCheck %s
; RUN: %lxform %s -S | diff - %t
;
; CHECK: Cannot analyse L1

@a = global [64 x [64 x i32]] zeroinitializer

declare i32 @checked(i64) willreturn memory(none)
declare i32 @__gxx_personality_v0(...)

define void @f() personality ptr @__gxx_personality_v0 {
entry:
  br label %column

column:
  %j = phi i64 [ 0, %entry ], [ %j.next, %column.end ]
  br label %row

row:
  %i = phi i64 [ 0, %column ], [ %i.next, %row.end ]
  %cell = getelementptr inbounds [64 x i32], ptr @a, i64 %i, i64 %j
  %value = invoke i32 @checked(i64 %i) to label %store unwind label %caught

caught:
  %exception = landingpad { ptr, i32 } catch ptr null
  ret void

store:
  store i32 %value, ptr %cell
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
