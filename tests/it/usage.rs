//! Options, help and exit statuses.

use crate::support::{Run, lxform};

#[test]
fn bad_usage_exits_with_2() {
    for bad in ["--no-such-option", "--tile=0", "--tile=x", "--function=(", "--arg=n"] {
        let done = lxform().arg(bad).attempt();
        assert_eq!(done.status, Some(2), "{bad}");
        assert!(done.stderr.starts_with("error:"), "{bad}: {}", done.stderr);
    }
}
