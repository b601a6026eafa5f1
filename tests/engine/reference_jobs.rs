//! The examples that are not on flights, against plain loops.

use std::collections::BTreeMap;

use forebay::Time;
use serde_json::{Value, json};

use crate::harness::*;

struct Purchase {
    id: i64,
    millis: i64,
    user: String,
    item: Option<String>,
    amount: i64,
}

/// Sites with the same purchases as CSV and as JSON Lines, and the purchases that are on time.
fn purchases() -> ([Site; 2], Vec<Purchase>) {
    let (mut random, mut mark, mut on_time) = (fastrand::Rng::with_seed(1), i64::MIN, Vec::new());
    let (mut csv, mut lines) = (String::from("id,time,user,item,amount\n"), String::new());
    for id in 0..3000 {
        let millis = 1_700_000_000_000 + 1000 * (id - random.i64(0..8));
        let (user, amount) = (format!("u{}", random.u8(..20)), random.i64(-50..1000));
        let item = Some(random.u8(..12)).filter(|n| *n > 0).map(|n| format!("i{n}"));
        let (time, cell) = (Time::from_millis(millis), item.as_deref().unwrap_or_default());
        csv += &format!("{id},{time},{user},{cell},{amount}\n");
        lines += &format!(
            "{}\n",
            json!({"id": id, "time": millis, "user": user, "item": item, "amount": amount})
        );
        if millis >= mark {
            on_time.push(Purchase { id, millis, user, item, amount });
        }
        mark = mark.max(millis - 5000);
    }
    let sites = [("events.csv", csv), ("events.jsonl", lines)].map(|(name, text)| {
        let site = Site::new();
        site.append(name, text);
        site
    });
    (sites, on_time)
}

fn results(site: &Site) -> Vec<String> {
    sorted(site.rows::<Value>("out/results").iter().map(Value::to_string))
}

#[test]
fn totals_reports_each_user_at_the_end_or_after_every_event() {
    let (sites, on_time) = purchases();
    let (mut totals, mut last, mut each) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
    for Purchase { user, amount, .. } in &on_time {
        let (count, sum) = totals.entry(user).or_insert((0, 0));
        (*count, *sum) = (*count + 1, *sum + amount);
        each.push(json!({"user": user, "count": count, "sum": sum}).to_string());
        last.insert(user, each[each.len() - 1].clone());
    }
    for (site, workers) in sites.iter().zip(["1", "2"]) {
        succeed(site.example("totals").args(["--workers", workers]));
        assert_eq!(results(site), sorted(last.values().cloned()));
        assert_eq!(site.rows::<Value>("out/late").len(), 3000 - on_time.len());
        site.reset();
        succeed(site.example("totals").arg("--every-event"));
        assert_eq!(results(site), sorted(each.clone()));
    }
}

#[test]
fn totals_fails_on_overflow() {
    let site = Site::new();
    site.append("a.csv", format!("id,time,user,amount\n1,0,ann,{}\n2,0,ann,1\n", i64::MAX));
    let (status, said) = Spawned::new(&mut site.example("totals")).wait();
    assert_eq!(status.code(), Some(1));
    assert_mentions(said, &["a.csv:3", "overflows"]);
}

#[test]
fn dedupe_passes_an_item_once_in_ten_minutes() {
    let (sites, on_time) = purchases();
    let (mut expiries, mut passed) = (BTreeMap::new(), Vec::new());
    for Purchase { id, millis, user, item, .. } in &on_time {
        if expiries.get(&(user, item)).is_none_or(|expiry| expiry <= millis) {
            expiries.insert((user, item), millis + 600_000);
            passed.push(json!({"id": id}).to_string());
        }
    }
    for (site, workers) in sites.iter().zip(["2", "1"]) {
        succeed(site.example("dedupe").args(["--workers", workers]));
        assert_eq!(results(site), sorted(passed.clone()));
    }
}

#[test]
fn the_running_totals_end_at_2450_and_2500_and_reset_after_a_gap() {
    let last_two = |flags: &[&str]| {
        let (printed, _) = succeed(example("running_total").args(flags));
        let totals = Vec::from_iter(printed.lines().map(|line| line.parse::<i64>().unwrap()));
        [totals[98], totals[99]]
    };
    assert_eq!(last_two(&[]), [2450, 2500]);
    assert_eq!(
        last_two(&["--gap", "15"]),
        [50, 51].map(|first| (first..100).step_by(2).sum::<i64>())
    );
}

#[test]
fn recent_words_joins_each_word_to_the_one_before() {
    let (printed, _) = succeed(&mut example("recent_words"));
    let lines = Vec::from_iter(printed.lines().map(|line| line.trim_matches('"')));
    assert_eq!(lines, ["foo", "foo|bar", "bar|hello", "hello|world", "world|baz"]);
}
