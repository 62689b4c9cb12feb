//! Gives a column-by-column sweep its better loop order.

fn main() -> Result<(), lxform::Error> {
    let ir = r"
        define void @fill(ptr %a) {
        entry:
          br label %columns
        columns:
          %j = phi i64 [ 0, %entry ], [ %j.next, %column.done ]
          br label %rows
        rows:
          %i = phi i64 [ 0, %columns ], [ %i.next, %rows ]
          %cell = getelementptr inbounds [512 x double], ptr %a, i64 %i, i64 %j
          store double 1.0, ptr %cell
          %i.next = add nsw i64 %i, 1
          %more.rows = icmp slt i64 %i.next, 512
          br i1 %more.rows, label %rows, label %column.done
        column.done:
          %j.next = add nsw i64 %j, 1
          %more.columns = icmp slt i64 %j.next, 512
          br i1 %more.columns, label %columns, label %exit
        exit:
          ret void
        }";
    let result = lxform::optimise(ir.as_bytes(), &"--interchange".parse()?)?;
    assert!(
        result.remarks.iter().any(|remark| remark.applied() && remark.pass() == "loop-interchange")
    );
    result.remarks.iter().for_each(|remark| eprintln!("{remark}"));
    print!("{}", result.ir);
    Ok(())
}
