//! Live sources: the clock, idle partitions, and what a silent job says.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use forebay::testing::Rig;
use forebay::{Control, Job, Result, Settings, Time, Watermark, hours, minutes, seconds, ticks};

use crate::harness::*;

fn sessions_of(
    topic: &Topic,
    idle: Option<Duration>,
) -> impl Fn(&Job) -> Result<()> + Send + Sync + use<> {
    let topic = topic.clone();
    move |job| {
        let watermark = idle.into_iter().fold(Watermark::delay(ticks(0)), Watermark::idle_after);
        let events = job.read("events", topic.clone()).event_time(|e| at(e.time), watermark);
        keyed(events).process("step", sessions()).write("results", job.output());
        Ok(())
    }
}

#[test]
fn an_event_dated_2099_is_rejected_and_the_others_stay_on_time() -> Result<()> {
    let [now, future] =
        ["2026-01-01T00:00:00Z", "2099-01-01T00:00:00Z"].map(|t| t.parse::<Time>().unwrap());
    let mut rig = Rig::new(sessions_of(&Topic::default(), None))?;
    rig.advance_clock(now.since(Time::EPOCH))?;
    let times = [now, future, now, now + minutes(10), now + minutes(10) + ticks(1)];
    rig.push_all("events", times.map(|time| event("a", time.ticks(), 0)))?;
    let counts = rig.counts("events")?;
    assert_eq!((counts.published, counts.late, counts.rejected), (3, 0, 2));
    assert_mentions(&rig.rejected()?[0], &["2099", "ahead of the clock"]);
    Ok(())
}

#[test]
fn when_the_stream_goes_quiet_an_idle_time_closes_the_last_session() -> Result<()> {
    let mut rig = Rig::new(sessions_of(&Topic::default(), Some(seconds(5))))?;
    rig.push("events", event("a", 0, 0))?;
    rig.advance_clock(seconds(4))?;
    assert!(rig.output::<String>("results")?.is_empty());
    rig.advance_clock(seconds(1))?;
    assert_eq!(rig.output::<String>("results")?, ["a session of 1"]);
    rig.push("events", event("a", 100, 0))?;
    assert_eq!(rig.late()?.len(), 1, "a partition that wakes starts at the watermark");
    Ok(())
}

fn two_busy_and_one_silent() -> Topic {
    let topic = Topic::default();
    topic.add("east", [event("a", 10, 0), event("b", 100, 0)]);
    topic.add("north", [event("c", 5, 0)]);
    topic.add("west", [event("a", 20, 0), event("b", 110, 0)]);
    topic
}

#[test]
fn with_an_idle_time_a_silent_partition_lets_sessions_close() -> Result<()> {
    let (site, topic) = (Site::new(), two_busy_and_one_silent());
    let job = Running::follow(site.settings(), sessions_of(&topic, Some(forebay::millis(30))));
    wait_until(|| site.results().len() == 3);
    job.pause()?;
    assert_eq!(site.results(), ["a session of 2", "b session of 2", "c session of 1"]);
    Ok(())
}

#[test]
fn without_an_idle_time_the_status_names_the_silent_partition() -> Result<()> {
    let (site, topic) = (Site::new(), two_busy_and_one_silent());
    let job = Running::follow(site.settings(), sessions_of(&topic, None));
    let waits_for = |name| job.control.waiting_for().is_some_and(|reason| reason.contains(name));
    job.wait_for_records(5);
    wait_until(|| waits_for("partition \"north\""));
    assert!(site.results().is_empty());
    topic.add("north", [event("d", 200, 0)]);
    wait_until(|| waits_for("partition \"east\""));
    job.pause()?;
    assert_eq!(site.results(), ["a session of 2", "c session of 1"]);
    Ok(())
}

#[test]
fn a_long_silence_gets_a_notice_but_not_one_after_another() -> Result<()> {
    let (control, notices) = (Control::new(), Arc::new(Mutex::new(Vec::new())));
    let heard = notices.clone();
    control.on_notice(move |notice| heard.lock().unwrap().push(notice.to_owned()));
    let mut rig =
        Rig::with_settings(Settings::new().control(control), sessions_of(&Topic::default(), None))?;
    rig.push("events", event("a", 0, 0))?;
    for (wait, count) in [(seconds(29), 0), (seconds(1), 1), (minutes(1), 1), (hours(1), 2)] {
        rig.advance_clock(wait)?;
        assert_eq!(notices.lock().unwrap().len(), count);
    }
    assert_mentions(
        &notices.lock().unwrap()[0],
        &["partition \"events\"", "silent for 30s", "idle_after"],
    );
    Ok(())
}

#[test]
fn a_partition_with_a_backlog_is_never_idle_however_slowly_it_is_read() -> Result<()> {
    let (site, topic) = (Site::new(), Topic::default());
    topic.add("behind", (0..150).map(|n| event("a", n, 0)));
    topic.add("ahead", (0..150).map(|n| event("b", 1000 + n, 0)));
    let job = Running::follow(site.settings().batch_size(1), sessions_of(&topic, Some(ticks(1))));
    wait_until(|| site.results().len() >= 2);
    assert_eq!(job.pause()?.counts("events").unwrap().late, 0);
    assert_eq!(site.results(), ["a session of 150", "b session of 150"]);
    Ok(())
}

#[test]
fn a_partition_that_appears_starts_at_the_watermark_and_positions_survive_a_restart() -> Result<()>
{
    let (site, topic) = (Site::new(), Topic::default());
    topic.add("old", [event("a", 0, 0), event("b", 100, 0)]);
    let job = Running::follow(site.settings(), sessions_of(&topic, None));
    job.wait_for_records(2);
    topic.add("new", [event("a", 99, 0), event("b", 100, 0)]);
    job.wait_for_records(4);
    job.pause()?;
    ["old", "new"].iter().for_each(|name| topic.add(name, [event("c", 200, 0)]));
    let job = Running::follow(site.settings().workers(1), sessions_of(&topic, None));
    job.wait_for_records(2);
    let counts = job.pause()?.counts("events").unwrap();
    assert_eq!((counts.read, counts.late), (6, 1));
    assert_eq!(site.results(), ["a session of 1", "b session of 2"]);
    Ok(())
}

#[test]
fn a_live_log_holds_the_watermark_at_its_end() -> Result<()> {
    let site = Site::with(&[event("a", 0, 0)]);
    site.add("b.jsonl", &[event("b", 100, 0)]);
    let job = Running::follow(site.settings(), |job| {
        let logs =
            job.read("events", job.input().live()).event_time(|e: &Event| at(e.time), ticks(0));
        keyed(logs).process("step", sessions()).write("results", job.output());
        Ok(())
    });
    job.wait_for_records(2);
    wait_until(|| job.control.waiting_for().is_some_and(|reason| reason.contains("a.jsonl")));
    site.add("a.jsonl", &[event("a", 10, 0), event("c", 90, 0)]);
    job.wait_for_records(4);
    job.pause()?;
    assert_eq!(site.results(), ["a session of 2"]);
    Ok(())
}

#[test]
fn files_beside_a_live_source_are_followed_too() -> Result<()> {
    let (site, control) = (Site::with(&[event("a", 0, 0)]), Control::new());
    let settings = site.settings().control(control.clone());
    let job = std::thread::spawn(|| {
        forebay::run(settings, |job| {
            let files = job.read::<Event>("files", job.input());
            files.union("both", job.read("live", Topic::default())).write("results", job.output());
            Ok(())
        })
    });
    wait_until(|| control.records_read() == 1);
    site.add("b.jsonl", &[event("b", 1, 0)]);
    wait_until(|| control.records_read() == 2);
    control.pause();
    job.join().unwrap().map(drop)
}
