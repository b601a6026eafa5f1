//! What a window costs, counted in calls to its aggregate.

use std::cell::Cell;
use std::rc::Rc;

use forebay::aggregate::Aggregate;
use forebay::window::{Window, Windows};
use forebay::{Result, Settings, ticks};

use crate::trial::{Event, STEP, at, keyed, rig};

#[derive(Clone, Default)]
struct Metered {
    adds: Rc<Cell<usize>>,
    merges: Rc<Cell<usize>>,
}

impl Aggregate<Event> for Metered {
    type Accumulator = u64;
    type Output = u64;

    fn empty(&self) -> u64 {
        0
    }

    fn add(&self, count: &mut u64, _: &Event) -> Result<()> {
        self.adds.update(|adds| adds + 1);
        *count += 1;
        Ok(())
    }

    fn merge(&self, count: &mut u64, other: &u64) -> Result<()> {
        self.merges.update(|merges| merges + 1);
        *count += other;
        Ok(())
    }

    fn result(&self, count: &u64) -> Result<u64> {
        Ok(*count)
    }
}

#[test]
fn the_cost_of_an_event_and_of_a_result_does_not_grow_with_the_overlap() -> Result<()> {
    const EVENTS: usize = 3000;
    for overlap in [2, 60, 500] {
        let meter = Metered::default();
        let aggregate = meter.clone();
        let mut rig = rig(Settings::new(), move |job| {
            let windows = Windows::sliding(ticks(3 * overlap), ticks(3))?;
            Ok(keyed(job, "in").window(windows).aggregate(STEP, aggregate.clone()))
        })?;
        rig.push_all("in", (0..EVENTS as i64).map(at))?;
        rig.finish()?;
        let results: Vec<Window<u8, u64>> = rig.output("results")?;
        assert_eq!(results.iter().map(|window| window.value).sum::<u64>(), EVENTS as u64 * overlap);
        assert_eq!(meter.adds.get(), EVENTS);
        // A partial result, of two events or more, is also merged into its pane.
        let most = 3 * results.len() + EVENTS / 2;
        assert!(meter.merges.get() <= most, "{} merges", meter.merges.get());
    }
    Ok(())
}

#[test]
fn a_keys_events_of_one_pane_reach_their_window_as_one() -> Result<()> {
    let kinds =
        [Windows::tumbling(ticks(50))?, Windows::sessions(ticks(50))?, Windows::days("UTC")?];
    for windows in kinds {
        let meter = Metered::default();
        let aggregate = meter.clone();
        let mut rig = rig(Settings::new(), move |job| {
            Ok(keyed(job, "in").window(windows.clone()).aggregate(STEP, aggregate.clone()))
        })?;
        rig.push("in", at(0))?;
        rig.push_all("in", (1..40).map(at))?;
        rig.finish()?;
        let results: Vec<Window<u8, u64>> = rig.output("results")?;
        assert_eq!(Vec::from_iter(results.iter().map(|window| window.value)), [40]);
        assert_eq!(meter.adds.get(), 40);
        assert!((1..=8).contains(&meter.merges.get()), "{} merges", meter.merges.get());
    }
    Ok(())
}
