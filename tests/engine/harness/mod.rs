//! What the tests build their jobs from. They share few types, which keeps the build short.

#![allow(dead_code, unused_imports, reason = "each test program uses a part of it")]

mod events;
mod notices;
mod process;
mod running;
mod script;
mod services;
mod site;
mod skips;
mod tripwire;

pub use events::{Event, FAIL, at, event, keyed, random_events, running_counts, timed};
pub use notices::Notices;
pub use process::{Spawned, example, run_under_kills, succeed};
pub use running::{Running, Topic, wait_until};
pub use script::{Count, Ctx, Script, counting, say, sessions};
pub use services::{OwnService, eventually, service};
pub use site::Site;
pub use skips::skip;
pub use tripwire::Tripwire;

use std::fmt::Display;

pub fn sorted<T: Ord>(rows: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut rows = Vec::from_iter(rows);
    rows.sort();
    rows
}

#[track_caller]
pub fn assert_mentions(message: impl Display, parts: &[&str]) {
    let message = message.to_string();
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}

/// Asserts a failure of this kind, whose message has all these parts.
#[track_caller]
pub fn assert_fails<T>(result: forebay::Result<T>, kind: forebay::ErrorKind, parts: &[&str]) {
    let Err(error) = result else { panic!("no failure that mentions {parts:?}") };
    assert_mentions(&error, parts);
    assert_eq!(error.kind(), kind, "{error}");
}
