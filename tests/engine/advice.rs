//! What a job says of a description that runs, but is most likely a slip.

use forebay::aggregate::count;
use forebay::window::Windows;
use forebay::{Control, Error, Job, OnError, Result, Time, run, seconds, ticks};

use crate::harness::*;

/// The notices of a run over two events at `time`.
fn notices(time: i64, job: impl Fn(&Job) -> Result<()> + Send + Sync + 'static) -> Result<String> {
    let (site, control) = (Site::with(&[event("a", time, 0), event("b", time, 0)]), Control::new());
    let notices = Notices::of(&control);
    run(site.settings().control(control), job)?;
    Ok(notices.text())
}

fn windows_of(time_of: Option<fn(&Event) -> Time>) -> impl Fn(&Job) -> Result<()> {
    move |job| {
        let events = job.read::<Event>("events", job.input());
        let events = time_of.into_iter().fold(events, |it, time| it.event_time(time, seconds(0)));
        let windows = keyed(events).window(Windows::tumbling(ticks(10))?);
        windows.aggregate("hours", count()).write("results", job.output());
        Ok(())
    }
}

#[test]
fn windows_without_event_time_get_one_notice() -> Result<()> {
    let said = notices(5, windows_of(None))?;
    assert_mentions(&said, &[r#""hours""#, r#""events""#, "event_time"]);
    assert_eq!(said.lines().count(), 1);
    assert_eq!(notices(0, windows_of(Some(|event| at(event.time))))?, "");
    Ok(())
}

#[test]
fn seconds_that_were_read_as_milliseconds_get_a_notice() -> Result<()> {
    let job = || windows_of(Some(|event| Time::from_millis(event.time)));
    assert_mentions(notices(1_772_323_197, job())?, &["1970-01-21", "--time-format unix-s"]);
    assert_eq!(notices(1_772_323_197_000, job())?, "");
    Ok(())
}

#[test]
fn a_job_without_a_sink_says_so() -> Result<()> {
    let said = notices(0, |job| {
        let _ = job.read::<Event>("events", job.input());
        Ok(())
    })?;
    assert_mentions(&said, &["no sink"]);
    assert_eq!(said.lines().count(), 1);
    Ok(())
}

#[test]
fn the_summary_says_where_results_are_and_which_rejections_a_source_counts() -> Result<()> {
    let site = Site::with(&[event("a", 0, 1), event("a", 0, 2), event("a", 0, 3)]);
    let summary = run(site.settings().on_error(OnError::Divert), |job| {
        let without = |value| {
            move |it: Event| Some(it).filter(|it| it.value != value).ok_or(Error::new("unlucky"))
        };
        job.read::<Event>("events", job.input())
            .try_map("early", without(1))
            .event_time(|event| at(event.time), ticks(0))
            .try_map("later", without(2))
            .write("results", job.output());
        Ok(())
    })?;
    let written = format!("results: 1 written to {}\n", site.path("out/results").display());
    let parts =
        ["early: 1 rejected, which its source counts too\n", "later: 1 rejected\n", &written];
    assert_mentions(summary.to_string(), &parts);
    Ok(())
}
