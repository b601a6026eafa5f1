use forebay::testing::Rig;
use forebay::{Time, seconds};

use crate::ordeal::{sorted, survive};

#[test]
fn passes_what_a_search_of_all_passed_events_would() {
    for seed in 0..2 {
        let mut random = fastrand::Rng::with_seed(seed);
        let events: Vec<(i64, u8, i64)> =
            (0..800).map(|id| (id, random.u8(..6), id / 2 - random.i64(0..=30))).collect();
        let mut passed: Vec<(i64, u8, i64)> = Vec::new();
        for &(id, key, time) in &events {
            if !passed.iter().any(|other| other.1 == key && (other.2 - time).abs() < 10) {
                passed.push((id, key, time));
            }
        }
        let results = survive(seed, move |job, stage| {
            let events = stage.read(job, "in", &events);
            let events = events.event_time(|event| Time::from_secs(event.2), seconds(30));
            Ok(events.key_by(|event| event.1).deduplicate("once", seconds(10)))
        });
        assert_eq!(sorted(results), passed);
    }
}

#[test]
fn key_is_forgotten_once_its_bound_has_passed() {
    let mut rig = Rig::new(|job| {
        let ids = job.read::<u32>("in", job.input()).key_by(|id| *id);
        ids.deduplicate("once", seconds(10)).write("out", job.output());
        Ok(())
    })
    .unwrap();
    rig.push_at("in", Time::from_secs(5), 1).unwrap();
    rig.set_watermark("in", Time::from_secs(14)).unwrap();
    assert_eq!(rig.key_count("once").unwrap(), 1);
    rig.set_watermark("in", Time::from_secs(15)).unwrap();
    assert_eq!(rig.key_count("once").unwrap(), 0);
}
