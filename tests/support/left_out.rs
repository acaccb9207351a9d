//! Tests that need a program which is not downloaded, and which this machine may lack.

use std::io::{Write, stderr};

/// Says that this test is left out, or fails it if the variable `setting` is `required`.
pub fn leave_out(program: &str, setting: &str) {
    let required = std::env::var(setting).is_ok_and(|it| it == "required");
    assert!(!required, "{program} was not found");
    let test = std::thread::current();
    let test = test.name().unwrap_or_default();
    // Written past the test harness, which would keep it quiet.
    _ = writeln!(stderr(), "left out, for want of {program}: {test}");
}
