//! Outside calls in the test rig, where the test decides when each ends.

use std::cell::RefCell;
use std::rc::Rc;

use forebay::aggregate::count;
use forebay::outside::{Attempt, Failed, Policy};
use forebay::testing::Rig;
use forebay::{Error, Job, Result, Time, millis, seconds};
use tokio::sync::oneshot;

use crate::ordeal::{diverting, rejected};

/// The attempts that have begun and not been answered.
#[derive(Clone, Default)]
struct Desk(Rc<RefCell<Vec<Pending>>>);

type Pending = (u32, Attempt, oneshot::Sender<Result<u32>>);

impl Desk {
    fn call(&self, event: u32, attempt: Attempt) -> impl Future<Output = Result<u32>> + use<> {
        let (sender, answer) = oneshot::channel();
        self.0.borrow_mut().push((event, attempt, sender));
        async move { answer.await? }
    }

    fn waiting(&self) -> Vec<u32> {
        self.0.borrow_mut().retain(|(.., sender)| !sender.is_closed());
        self.0.borrow().iter().map(|(event, ..)| *event).collect()
    }

    fn answer(&self, rig: &mut Rig, event: u32, answer: Result<u32>) -> Attempt {
        let place = self.waiting().iter().position(|other| *other == event).unwrap();
        let (_, attempt, sender) = self.0.borrow_mut().remove(place);
        sender.send(answer).unwrap();
        rig.advance_clock(millis(0)).unwrap();
        attempt
    }
}

/// Events are keyed by their tens. Results also go on to a step in time order.
fn rig_with(policy: Policy) -> (Rig, Desk) {
    let desk = Desk::default();
    let service = desk.clone();
    let rig = Rig::new(move |job| {
        let service = service.clone();
        let (results, failures) = job
            .read::<u32>("in", job.input())
            .key_by(|event| event / 10)
            .call_outside_with_failures("ask", policy, move |event, attempt| {
                service.call(event, attempt)
            });
        let (results, copies) = results.fork("fork");
        results.write("out", job.output());
        let in_order = copies.key_by(|_| ()).in_time_order();
        in_order
            .apply("sort", |event, _: &mut (), ctx| {
                ctx.emit(event);
                Ok(())
            })
            .write("sorted", job.output());
        failures.write("failed", job.output());
        Ok(())
    });
    (rig.unwrap(), desk)
}

fn failures(rig: &mut Rig) -> Vec<(u32, String, u32)> {
    let failed = rig.output::<Failed<u32>>("failed").unwrap();
    failed.into_iter().map(|failed| (failed.event, failed.cause, failed.attempts)).collect()
}

#[test]
fn calls_are_bounded_and_each_key_has_one_at_a_time() {
    let (mut rig, desk) = rig_with(Policy::new().concurrency(2));
    rig.push_all("in", [10, 11, 20, 30]).unwrap();
    assert_eq!(desk.waiting(), [10, 20]);
    desk.answer(&mut rig, 20, Ok(2));
    assert_eq!(desk.waiting(), [10, 30]);
    desk.answer(&mut rig, 10, Ok(1));
    assert_eq!(desk.waiting(), [30, 11]);
    assert_eq!(rig.output::<u32>("out").unwrap(), [2, 1]);
}

#[test]
fn unfinished_call_is_committed_holds_the_watermark_and_is_made_again() {
    let (mut rig, desk) = rig_with(Policy::new());
    rig.push_at("in", Time::from_secs(1), 10).unwrap();
    rig.push_at("in", Time::from_secs(2), 20).unwrap();
    rig.set_watermark("in", Time::from_secs(9)).unwrap();
    desk.answer(&mut rig, 20, Ok(2));
    let first = desk.0.borrow()[0].1;
    assert_eq!(rig.output::<u32>("out").unwrap(), [2]);
    rig.commit().unwrap();
    rig.crash().unwrap();
    assert_eq!(desk.waiting(), [10]);
    assert_eq!(rig.output::<u32>("sorted").unwrap(), [0; 0]);
    assert_eq!(desk.answer(&mut rig, 10, Ok(1)), first);
    assert_eq!(rig.output::<u32>("sorted").unwrap(), [1, 2]);
    rig.crash().unwrap();
    assert_eq!(desk.waiting(), [0; 0]);
}

#[test]
fn retries_back_off_and_end_in_the_failure_stream() {
    let policy = Policy::new()
        .retries(2)
        .timeout(seconds(5))
        .first_wait(seconds(10))
        .longest_wait(seconds(60));
    let (mut rig, desk) = rig_with(policy);
    rig.push_all("in", [10, 11]).unwrap();
    for longest in [10, 20] {
        desk.answer(&mut rig, 10, Err(Error::new("busy")));
        rig.advance_clock(seconds(longest / 2)).unwrap();
        assert_eq!(desk.waiting(), [0; 0]);
        rig.advance_clock(seconds(longest / 2)).unwrap();
        assert_eq!(desk.waiting(), [10]);
    }
    rig.advance_clock(seconds(5)).unwrap();
    assert_eq!(desk.waiting(), [11]);
    desk.answer(&mut rig, 11, Err(Error::refused("unknown")));
    assert_eq!(
        failures(&mut rig),
        [(10, "no answer within 5s".into(), 3), (11, "unknown".into(), 1)]
    );
}

fn panicky(job: &Job) -> Result<()> {
    let call = |event: u32, _| async move {
        assert!(event != 13, "unlucky");
        Ok(event)
    };
    let events = job.read::<u32>("in", job.input()).key_by(|_| 0);
    events.call_outside("ask", Policy::new(), call).write("out", job.output());
    Ok(())
}

#[test]
fn without_a_failure_stream_a_failed_call_follows_on_error() {
    let error = Rig::new(panicky).unwrap().push_all("in", [1, 13]).unwrap_err().to_string();
    assert!(
        error.starts_with("in:2: step \"ask\", key 0: attempt 1: panicked: unlucky"),
        "{error}"
    );
    let mut rig = Rig::with_settings(diverting(), panicky).unwrap();
    rig.push_all("in", [1, 13, 2]).unwrap();
    assert_eq!(rig.output::<u32>("out").unwrap(), [1, 2]);
    assert_eq!(rejected(&mut rig, "event"), ["13"]);
}

#[test]
fn finish_waits_for_calls_that_it_causes_itself() {
    let mut rig = Rig::new(|job| {
        let counts = job.read::<u32>("in", job.input()).key_by(|n| *n).aggregate("count", count());
        let call = |row, attempt: Attempt| async move {
            tokio::time::sleep(millis(3)).await;
            if attempt.number == 1 { Err(Error::new("busy")) } else { Ok(row) }
        };
        counts.key_by(|_| ()).call_outside("ask", Policy::new(), call).write("out", job.output());
        Ok(())
    })
    .unwrap();
    rig.push_all("in", [7, 7]).unwrap();
    rig.finish().unwrap();
    assert_eq!(rig.output::<(u32, u64)>("out").unwrap(), [(7, 2)]);
}

#[test]
fn policy_that_could_never_work_is_refused() {
    let outcome = Rig::new(|job| {
        let events = job.read::<u32>("in", job.input()).key_by(|_| 0);
        let policy = Policy::new().concurrency(0);
        events.call_outside("ask", policy, |n, _| async move { Ok(n) }).write("out", job.output());
        Ok(())
    });
    assert!(outcome.err().unwrap().to_string().contains("concurrency"));
}
