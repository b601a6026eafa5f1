//! Input for the examples `totals` and `windows`, and what they must make of it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use forebay::{Files, MemorySink, Settings, Time};
use serde::{Deserialize, Serialize};

use crate::harness::sorted;

#[derive(Clone, Serialize, Deserialize)]
pub struct Purchase {
    pub id: i64,
    pub time: Time,
    pub user: String,
    pub amount: i64,
}

/// What both examples report. Only a window has a start.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Report {
    pub user: String,
    pub start: Option<Time>,
    pub count: u64,
    pub sum: i64,
}

/// Ten a second, up to two seconds out of order.
pub fn purchases(count: i64) -> Vec<Purchase> {
    let mut random = fastrand::Rng::with_seed(1);
    let purchase = |id| Purchase {
        id,
        time: Time::from_millis(1_700_000_000_000 + id * 100 + random.i64(0..2000)),
        user: format!("u{}", random.u8(..20)),
        amount: random.i64(-50..1000),
    };
    (0..count).map(purchase).collect()
}

pub fn json_lines<'a>(purchases: impl IntoIterator<Item = &'a Purchase>) -> String {
    purchases.into_iter().map(|it| serde_json::to_string(it).unwrap() + "\n").collect()
}

/// The reports after each purchase, sorted.
pub fn running_totals(purchases: &[Purchase]) -> Vec<Report> {
    let mut totals = BTreeMap::new();
    sorted(purchases.iter().map(|Purchase { user, amount, .. }| {
        let (count, sum) = totals.entry(user).or_insert((0, 0));
        (*count, *sum) = (*count + 1, *sum + amount);
        Report { user: user.clone(), start: None, count: *count, sum: *sum }
    }))
}

/// The reports of windows ten seconds long, sorted.
pub fn window_totals(purchases: &[Purchase]) -> Vec<Report> {
    let mut totals = BTreeMap::new();
    for Purchase { user, amount, time, .. } in purchases {
        let start = Some(Time::from_millis(time.millis() / 10_000 * 10_000));
        let empty = Report { user: user.clone(), start, count: 0, sum: 0 };
        let total = totals.entry((user, start)).or_insert(empty);
        (total.count, total.sum) = (total.count + 1, total.sum + amount);
    }
    totals.into_values().collect()
}

/// The reports in a folder, whatever their format, sorted.
pub fn reports_in(folder: PathBuf) -> Vec<Report> {
    let reports = MemorySink::new();
    let sink = reports.clone();
    forebay::run(Settings::new(), move |job| {
        job.read("reports", Files::<Report>::new(&folder)).write("all", sink.clone());
        Ok(())
    })
    .unwrap();
    sorted(reports.take())
}
