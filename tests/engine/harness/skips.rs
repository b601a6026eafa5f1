//! Tests that need something which may be missing.

use std::io::Write;

/// Says that a test is skipped. `.ci/run` sets `FOREBAY_NO_SKIPS`, which makes that a failure.
pub fn skip(advice: &str) {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    assert!(std::env::var_os("FOREBAY_NO_SKIPS").is_none(), "{test} must not be skipped: {advice}");
    // Not `eprintln!`, which the test runner would hide.
    std::io::stderr().write_all(format!("skipped {test}: {advice}\n").as_bytes()).unwrap();
}
