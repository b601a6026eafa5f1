//! State, input and output on a real S3 server. Jobs run as processes, since `AWS_*` variables
//! name the server.

mod bucket;
mod faults;
mod input;
mod refusals;
mod relay;
mod state;

use std::collections::BTreeMap;

use crate::harness::sorted;
use crate::purchases::{Purchase, Report, purchases, running_totals};

/// Purchases by this many users, with names long enough to spill soon.
fn by_users(count: i64, users: u32) -> Vec<Purchase> {
    let mut random = fastrand::Rng::with_seed(2);
    let rename = |it| Purchase { user: format!("user-{:020}", random.u32(..users)), ..it };
    purchases(count).into_iter().map(rename).collect()
}

/// Each user has one report for each count, and the last has the whole sum. That holds in
/// whatever order the input's objects were read.
#[track_caller]
fn assert_counted_once(reports: &[Report], purchases: &[Purchase]) {
    let gist = |reports: &[Report]| {
        let counts = sorted(reports.iter().map(|it| (it.user.clone(), it.count)));
        (counts, BTreeMap::from_iter(reports.iter().map(|it| (it.user.clone(), it.sum))))
    };
    assert_eq!(reports.len(), purchases.len());
    assert!(gist(reports) == gist(&running_totals(purchases)));
}
