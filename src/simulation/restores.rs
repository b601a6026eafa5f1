//! Going back and then forward again, with crashes on the way.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::crashes::{count_operations, crashing, small_world};
use super::world::Run;
use super::{ensure, stored, try_all};

#[test]
fn returning_to_an_abandoned_commit_is_refused_or_loses_nothing() {
    let mut start = small_world(8);
    let run = Run { batch: Some(3), rounds_per_commit: 2, keep_commits: true, ..Run::default() };
    start.run(&Run { pause: Some(1), savepoint: Some("early".into()), ..run.clone() }).unwrap();
    let back_to = |point: String| Run { restore: Some(point), replace: true, ..Run::default() };
    let (accepted, refused) = (AtomicU64::new(0), AtomicU64::new(0));
    try_all("operation", 0..count_operations(&start, &run), |first| {
        let mut world = start.branch();
        world.run(&crashing(first, &run))?;
        world.kill(Some(first))?;
        let abandoned = stored::last_commit(&world.disk).unwrap().epoch;
        for second in [10 + first % 10, 20 + first * 7 % 30] {
            let mut world = world.branch();
            world.run(&crashing(second, &back_to("early".into())))?;
            world.kill(None)?;
            world.forget_seen();
            match world.launch(&back_to(abandoned.to_string()))? {
                Ok(summary) => {
                    accepted.fetch_add(1, Relaxed);
                    world.check_finished(&summary)?;
                }
                Err(error) => {
                    refused.fetch_add(1, Relaxed);
                    let cause = error.to_string();
                    ensure(cause.contains("no longer has all output"), || cause)?;
                }
            }
        }
        Ok(())
    });
    assert!(accepted.into_inner() > 0 && refused.into_inner() > 0);
}
