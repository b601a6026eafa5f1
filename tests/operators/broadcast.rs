use forebay::operator_state::{BroadcastHandler, BroadcastState};
use forebay::testing::Rig;
use forebay::{Error, Iter, Job, MemorySink, Output, Result, Time, seconds};

use crate::ordeal::{diverting, rejected, sorted, survive};

/// Time, item and price. A price of 13 fails after wiping the map.
type Rule = (i64, u8, Option<i64>);
/// Time, item and id.
type Order = (i64, u8, u32);
type Priced = (u32, Option<i64>);

struct Prices;

impl BroadcastHandler<Order, Rule> for Prices {
    type Key = u8;
    type Value = i64;
    type Output = Priced;

    fn on_rule(&self, (_, item, price): Rule, prices: &mut BroadcastState<u8, i64>) -> Result<()> {
        match price {
            Some(price) => prices.insert(item, price),
            None => prices.remove(&item),
        }
        if price == Some(13) {
            prices.clear();
            return Err(Error::new("unlucky"));
        }
        Ok(())
    }

    fn on_event(
        &mut self,
        (_, item, id): Order,
        prices: &BroadcastState<u8, i64>,
        out: &mut Output<Priced>,
    ) -> Result<()> {
        out.emit((id, prices.get(&item).copied()));
        if id == u32::MAX { Err(Error::new("no such order")) } else { Ok(()) }
    }
}

fn pricing(job: &Job) -> Result<()> {
    let rules = job.read::<Rule>("rules", job.input()).event_time(|rule| at(rule.0), seconds(0));
    let orders = job.read::<Order>("orders", job.input());
    let orders = orders.event_time(|order| at(order.0), seconds(0));
    orders.process_broadcast("price", rules, Prices).write("out", job.output());
    Ok(())
}

fn at(time: i64) -> Time {
    Time::from_secs(time)
}

#[test]
fn events_see_the_rules_of_their_time_through_crashes_and_changes_of_workers() {
    for seed in 0..2 {
        let mut random = fastrand::Rng::with_seed(seed);
        let rules: Vec<Rule> = (0..200)
            .map(|n| (n - random.i64(0..9), random.u8(..4), (n % 5 > 0).then_some(100 + n)))
            .collect();
        let orders: Vec<Order> =
            (0..700).map(|id| (i64::from(id) / 3 - random.i64(0..9), random.u8(..4), id)).collect();
        let expected = sorted(orders.iter().map(|&(time, item, id)| {
            let in_force = rules.iter().filter(|rule| rule.1 == item && rule.0 <= time);
            (id, in_force.max_by_key(|rule| rule.0).and_then(|rule| rule.2))
        }));
        let results = survive(seed, move |job, stage| {
            let rules = stage.read(job, "rules", &rules).event_time(|rule| at(rule.0), seconds(9));
            let orders = stage.read(job, "orders", &orders);
            let orders = orders.event_time(|order| at(order.0), seconds(9));
            Ok(orders.process_broadcast("price", rules, Prices))
        });
        assert_eq!(sorted(results), expected);
    }
}

#[test]
fn event_waits_for_the_rules_of_its_own_time() {
    let mut rig = Rig::new(pricing).unwrap();
    rig.push_all("orders", [(5, 0, 1), (9, 0, 2)]).unwrap();
    rig.push("rules", (5, 0, Some(50))).unwrap();
    assert_eq!(rig.output::<Priced>("out").unwrap(), []);
    rig.push_all("rules", [(5, 0, Some(55)), (6, 0, Some(60))]).unwrap();
    assert_eq!(rig.output::<Priced>("out").unwrap(), [(1, Some(55))]);
}

#[test]
fn removed_entry_takes_no_neighbours_value_when_the_map_was_spilled() {
    let mut rig = Rig::with_settings(forebay::Settings::new().memory(1 << 10), pricing).unwrap();
    rig.push_all("rules", [(1, 0, Some(10)), (1, 0, None), (1, 1, Some(7)), (9, 2, None)]).unwrap();
    rig.push("orders", (3, 2, 0)).unwrap();
    rig.commit().unwrap();
    rig.crash().unwrap();
    rig.push_all("orders", [(4, 0, 1), (4, 1, 2)]).unwrap();
    rig.finish().unwrap();
    assert_eq!(rig.output::<Priced>("out").unwrap(), [(0, None), (1, None), (2, Some(7))]);
}

#[test]
fn failed_calls_leave_nothing_behind() {
    let mut rig = Rig::with_settings(diverting(), pricing).unwrap();
    rig.push_all("rules", [(1, 0, Some(10)), (2, 0, Some(13)), (9, 1, None)]).unwrap();
    rig.push_all("orders", [(3, 0, 1), (3, 0, u32::MAX), (4, 0, 2)]).unwrap();
    rig.commit().unwrap();
    rig.crash().unwrap();
    rig.finish().unwrap();
    assert_eq!(rig.output::<Priced>("out").unwrap(), [(1, Some(10)), (2, Some(10))]);
    assert_eq!(rejected(&mut rig, "event"), ["[2,0,13]", "[3,0,4294967295]"]);
}

#[test]
fn failed_rule_is_set_aside_once_however_many_workers_there_are() {
    let folder = tempfile::tempdir().unwrap();
    let summary = forebay::run(diverting().workers(3).state(folder.path()), |job| {
        let rules = job.read::<Rule>("rules", Iter::new([(0, 0, Some(13))]));
        let orders = job.read::<Order>("orders", Iter::new([(0, 0, 1)]));
        orders.process_broadcast("price", rules, Prices).write("out", MemorySink::new());
        Ok(())
    });
    assert_eq!(summary.unwrap().counts("price").unwrap().rejected, 1);
}

#[test]
fn map_can_be_migrated_but_not_dropped_by_accident() {
    let mut rig = Rig::new(pricing).unwrap();
    rig.push_all("rules", [(1, 0, Some(10)), (1, 1, Some(7)), (2, 1, None), (9, 2, None)]).unwrap();
    rig.push("orders", (3, 0, 1)).unwrap();
    let error = rig.upgrade(|job| {
        job.read::<Rule>("rules", job.input()).write("unused", job.output());
        job.read::<Order>("orders", job.input()).write("out", job.output());
        Ok(())
    });
    assert!(error.unwrap_err().to_string().contains("job.drop_step(\"price\")"));
    rig.upgrade(|job| {
        job.migrate("price", "state", "cents", |price: i64| Ok(price * 100));
        pricing(job)
    })
    .unwrap();
    rig.push("orders", (4, 1, 2)).unwrap();
    rig.finish().unwrap();
    assert_eq!(rig.output::<Priced>("out").unwrap(), [(1, Some(1000)), (2, None)]);
}
