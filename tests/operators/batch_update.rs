use std::collections::BTreeMap;

use forebay::testing::Rig;
use forebay::{Error, Job, Result};

use crate::ordeal::{diverting, rejected, survive};

type Update = (char, Option<i64>);

/// A balance per account, dropped at zero and at the end of input.
fn balances(job: &Job) -> Result<()> {
    job.read::<(char, i64)>("in", job.input())
        .key_by(|change| change.0)
        .visit_at_end()
        .update_by_key("balance", |changes, balance: Option<i64>| {
            if changes.iter().any(|change| change.1 == 13) {
                return Err(Error::new("unlucky"));
            }
            let new = changes.iter().fold(balance.unwrap_or(0), |sum, change| sum + change.1);
            Ok(Some(new).filter(|new| *new != 0 && !changes.is_empty()))
        })
        .write("out", job.output());
    Ok(())
}

#[test]
fn each_key_gets_one_call_a_batch_and_none_drops_its_state() {
    let mut rig = Rig::new(balances).unwrap();
    rig.push_all("in", [('a', 1), ('b', 5), ('a', 2)]).unwrap();
    assert_eq!(rig.output::<Update>("out").unwrap(), [('a', Some(3)), ('b', Some(5))]);
    rig.push("in", ('a', -3)).unwrap();
    assert_eq!(rig.key_count("balance").unwrap(), 1);
    rig.finish().unwrap();
    assert_eq!(rig.output::<Update>("out").unwrap(), [('a', None), ('b', None)]);
}

#[test]
fn failed_batch_is_retried_one_value_at_a_time() {
    let mut rig = Rig::with_settings(diverting(), balances).unwrap();
    rig.push("in", ('a', 100)).unwrap();
    rig.push_all("in", [('a', 1), ('a', 13), ('a', 2)]).unwrap();
    let updates = rig.output::<Update>("out").unwrap();
    assert_eq!(updates, [('a', Some(100)), ('a', Some(101)), ('a', Some(103))]);
    assert_eq!(rejected(&mut rig, "event"), ["[\"a\",13]"]);
}

#[test]
fn values_come_once_and_in_order_through_crashes_and_changes_of_workers() {
    let updates = survive(1, |job, stage| {
        let numbers: Vec<u32> = (0..800).collect();
        let by_key = stage.read(job, "in", &numbers).key_by(|number| number % 7);
        Ok(by_key.update_by_key("all", |new, old: Option<Vec<u32>>| {
            Ok(Some([old.unwrap_or_default(), new].concat()))
        }))
    });
    let expected = (0..7).map(|key| (key, Some((key..800).step_by(7).collect())));
    assert_eq!(BTreeMap::from_iter(updates), BTreeMap::from_iter(expected));
}
