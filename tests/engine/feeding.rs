//! Rejected records, fed into the steps that rejected them.

use std::fs;

use forebay::aggregate::count;
use forebay::host::{Fate, for_each_rejection};
use forebay::outside::Policy;
use forebay::window::Windows;
use forebay::{
    AtEnd, Control, Error, ErrorKind, Job, OnError, Result, ValueState, Watermark, run, ticks,
};

use crate::harness::*;

/// Writes the records that wait to `feed.jsonl`, and gives their steps.
fn export(site: &Site) -> Result<Vec<String>> {
    let (mut lines, mut steps) = (String::new(), Vec::new());
    let (_, missing) = for_each_rejection(&site.path("state"), None, &mut |rejection| {
        if let Some(line) = rejection.to_feed_line()? {
            lines += &(line + "\n");
            steps.push(rejection.step);
        }
        Ok(())
    })?;
    assert_eq!(missing, 0);
    fs::write(site.path("feed.jsonl"), lines)?;
    Ok(sorted(steps))
}

/// Each step fails on one of every ten values while the job is broken. Those with state count.
fn chain(is_broken: bool) -> impl Fn(&Job) -> Result<()> + Send + Sync + 'static {
    let check = move |event: &Event, digit: i64| {
        assert!(!is_broken || event.value % 10 != digit, "it is broken");
    };
    let counter = move |digit| {
        move |event: Event,
              seen: &mut ValueState<u64>,
              ctx: &mut forebay::Context<String, Event>| {
            *seen.or_default() += 1;
            check(&event, digit);
            ctx.emit(Event { time: *seen.or_default() as i64, ..event });
            Ok(())
        }
    };
    let pass = move |digit| {
        move |event: &Event| {
            check(event, digit);
            true
        }
    };
    let key = move |digit| {
        move |event: &Event| {
            check(event, digit);
            event.key.clone()
        }
    };
    move |job| {
        let events = job.read::<Event>("events", job.input()).filter("in-source", pass(0));
        let time_of = move |event: &Event| {
            check(event, 1);
            at(event.time)
        };
        let (first, copy) = events
            .event_time(time_of, ticks(0))
            .key_by(key(2))
            .apply("first", counter(3))
            .fork("a");
        first.write("after-first", job.output());
        let (local, _) = copy.filter("stateless", pass(4)).split("split", pass(5));
        let (local, copy) = local.key_local(key(-1)).apply("local", counter(6)).fork("b");
        local.write("after-local", job.output());
        copy.key_by(key(7)).aggregate("total", count()).write("totals", job.output());
        Ok(())
    }
}

fn assert_as_if_clean(site: &Site, events: &[Event]) {
    for folder in ["out/after-first", "out/after-local"] {
        let rows = site.rows::<Event>(folder);
        let counts = rows.iter().map(|row| format!("{} {}", row.key, row.time));
        assert_eq!(sorted(counts), running_counts(events), "{folder}");
        let values = sorted(rows.iter().map(|row| row.value));
        assert_eq!(values, Vec::from_iter(0..events.len() as i64), "{folder}");
    }
    let keys = sorted(events.iter().map(|event| event.key.clone()));
    let totals = keys.chunk_by(|a, b| a == b).map(|same| (same[0].clone(), same.len()));
    assert_eq!(sorted(site.rows::<(String, usize)>("out/totals")), Vec::from_iter(totals));
    assert!(site.published("out/late", "jsonl").is_empty());
}

#[test]
fn each_kind_of_step_takes_its_rejected_events_once_whatever_the_workers() -> Result<()> {
    let events = random_events(1, 200, 9, 0);
    let site = Site::with(&events);
    run(site.pausing().on_error(OnError::Divert), chain(true))?;
    let mut steps = export(&site)?;
    assert_eq!(steps.len(), 160);
    steps.dedup();
    assert_eq!(steps, ["events", "first", "in-source", "local", "split", "stateless", "total"]);

    let feeding = site.pausing().feed(site.path("feed.jsonl"));
    run(feeding.clone().workers(3), chain(false))?;
    run(feeding.clone(), chain(false))?;
    let summary = run(feeding.at_end(AtEnd::Finish), chain(false))?;
    assert_as_if_clean(&site, &events);
    let source = summary.counts("events").unwrap();
    assert_eq!((source.read, source.published, source.rejected), (240, 200, 40));
    assert!(export(&site)?.is_empty());
    Ok(())
}

#[test]
fn a_feed_that_is_paused_midway_or_fails_again_loses_and_repeats_nothing() -> Result<()> {
    let events = random_events(2, 200, 9, 0);
    let site = Site::with(&events);
    let settings = site.pausing().on_error(OnError::Divert);
    run(settings.clone(), chain(true))?;
    export(&site)?;
    let feeding = settings.feed(site.path("feed.jsonl"));
    run(feeding.clone(), chain(true))?;
    assert_eq!(
        (export(&site)?.len(), site.rows::<serde_json::Value>("out/rejected").len()),
        (160, 320)
    );

    let control = Control::new();
    control.pause();
    run(feeding.clone().batch_size(7).control(control), chain(false))?;
    let mut waiting = 0;
    for_each_rejection(&site.path("state"), None, &mut |rejection| {
        waiting += usize::from(rejection.fate == Fate::Waiting);
        Ok(())
    })?;
    assert!(0 < waiting && waiting < 160, "{waiting}");
    run(feeding.at_end(AtEnd::Finish), chain(false))?;
    assert_as_if_clean(&site, &events);
    Ok(())
}

#[test]
fn records_that_a_restore_reads_again_are_not_fed_as_well() -> Result<()> {
    let events = random_events(3, 200, 9, 0);
    let site = Site::with(&events[..100]);
    let settings = site.pausing().on_error(OnError::Divert);
    run(settings.clone().savepoint("half"), chain(true))?;
    site.add("a.jsonl", &events[100..]);
    run(settings, chain(true))?;
    assert_eq!(export(&site)?.len(), 160);

    let feeding = site.pausing().feed(site.path("feed.jsonl"));
    let restoring = feeding.clone().restore("half");
    run(restoring.existing_output(forebay::ExistingOutput::Replace), chain(false))?;
    run(feeding.at_end(AtEnd::Finish), chain(false))?;
    assert_as_if_clean(&site, &events);
    Ok(())
}

#[test]
fn a_failed_visit_cannot_be_fed_and_a_step_that_is_gone_is_named() -> Result<()> {
    let site = Site::with(&[event("a", 0, 0)]);
    let visits = |job: &Job| {
        let script = counting().visit(|_, _| panic!("no report"));
        keyed(timed(job, 0)).visit_at_end().process("step", script).write("results", job.output());
        Ok(())
    };
    run(site.settings().on_error(OnError::Divert), visits)?;
    assert_eq!(site.rows::<serde_json::Value>("out/rejected").len(), 1);
    assert!(export(&site)?.is_empty());

    site.reset();
    let failing = |name: &'static str| {
        move |job: &Job| {
            let events = timed(job, 0).try_map(name, |_| Err::<u8, _>(Error::new("never")));
            events.write("results", job.output());
            Ok(())
        }
    };
    run(site.pausing().on_error(OnError::Divert), failing("old"))?;
    export(&site)?;
    let outcome = run(site.pausing().feed(site.path("feed.jsonl")), failing("new"));
    assert_fails(outcome, ErrorKind::Usage, &["feed.jsonl:1", "no step \"old\""]);
    Ok(())
}

#[test]
fn outside_calls_and_batch_updates_are_fed_and_allowed_lateness_corrects_a_window() -> Result<()> {
    let site = Site::with(&[event("a", 1, 1), event("a", 2, 20), event("a", 3, 300)]);
    site.append("a.jsonl", "{\"key\":\"a\",\"time\":4,\"value\":4k}\n");
    site.add("a.jsonl", &[event("a", 25, 50_000)]);
    let job = |is_broken: bool| {
        move |job: &Job| {
            let time_of = |event: &Event| at(event.time);
            let events = job.read::<Event>("events", job.input());
            let events = events.event_time(time_of, Watermark::delay(ticks(0)).keep_late());
            let (events, copy) = events.fork("fork");
            let windows = keyed(copy).window(Windows::tumbling(ticks(10))?);
            let counts = windows.allow_lateness(ticks(60), time_of).aggregate("windows", count());
            let counts = counts.map("shown", |it| (it.start.ticks(), it.version, it.value));
            counts.write("counts", job.output());

            let call = move |event: Event, _| async move {
                if is_broken && event.value == 20 { Err(Error::refused("no")) } else { Ok(event) }
            };
            let answered = keyed(events).call_outside("ask", Policy::new(), call);
            let add = move |events: Vec<Event>, sum: Option<i64>| {
                assert!(!is_broken || events.iter().all(|event| event.value != 300));
                Ok(Some(sum.unwrap_or(0) + events.iter().map(|event| event.value).sum::<i64>()))
            };
            keyed(answered).update_by_key("sum", add).write("sums", job.output());
            Ok(())
        }
    };
    let running = Running::follow(site.settings().on_error(OnError::Divert), job(true));
    wait_until(|| site.rows::<(String, i64)>("out/sums").contains(&("a".into(), 50_001)));
    running.pause()?;
    assert_eq!(export(&site)?, ["ask", "events", "sum"]);
    let feed = site.path("feed.jsonl");
    fs::write(&feed, fs::read_to_string(&feed)?.replace(":4k", ":4000"))?;

    run(site.settings().feed(feed), job(false))?;
    let sums = site.rows::<(String, Option<i64>)>("out/sums");
    assert_eq!(sums.into_iter().filter_map(|(_, sum)| sum).max(), Some(54_321));
    assert_eq!(
        sorted(site.rows::<(i64, u64, u64)>("out/counts")),
        [(0, 1, 3), (0, 2, 4), (20, 1, 1)]
    );
    Ok(())
}

#[test]
fn what_fails_while_the_job_finishes_is_not_offered_but_met_anew() -> Result<()> {
    let site = Site::with(&[event("a", 1, 0), event("a", 50, 0)]);
    let job = |is_broken: bool| {
        move |job: &Job| {
            let windows = keyed(timed(job, 0)).window(Windows::tumbling(ticks(10))?);
            let starts = windows.aggregate("windows", count()).map("start", move |window| {
                assert!(!is_broken, "it is broken");
                window.start.ticks()
            });
            starts.write("starts", job.output());
            Ok(())
        }
    };
    run(site.settings().on_error(OnError::Divert), job(true))?;
    let mut fates = Vec::new();
    for_each_rejection(&site.path("state"), None, &mut |rejection| {
        fates.push(rejection.fate);
        Ok(())
    })?;
    assert!(fates == [Fate::Waiting, Fate::Finishing]);
    assert_eq!(export(&site)?, ["start"]);

    let again = site.settings().feed(site.path("feed.jsonl")).restore("before-finish");
    run(again.existing_output(forebay::ExistingOutput::Replace), job(false))?;
    assert_eq!(sorted(site.rows::<i64>("out/starts")), [0, 50]);
    Ok(())
}

#[test]
fn a_feed_with_a_ticket_twice_in_utf16_or_with_no_lines_says_so() -> Result<()> {
    let site = Site::with(&[event("a", 0, 0)]);
    run(site.pausing().on_error(OnError::Divert), chain(true))?;
    export(&site)?;
    let (line, control) = (fs::read_to_string(site.path("feed.jsonl"))?, Control::new());
    let notices = Notices::of(&control);
    let feed = |bytes: Vec<u8>| {
        fs::write(site.path("feed.jsonl"), bytes)?;
        run(site.pausing().feed(site.path("feed.jsonl")).control(control.clone()), chain(false))
    };
    let words = ["rejected records: ", "feed.jsonl:3: line 1 has the same ticket"];
    assert_fails(feed(format!("{line}\n{line}").into()), ErrorKind::Usage, &words);
    for mark in ["", "\u{feff}"] {
        let wide = format!("{mark}{line}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_fails(feed(wide), ErrorKind::Usage, &["feed.jsonl:1", "Save the file as UTF-8"]);
    }
    feed("\n".into())?;
    assert_mentions(notices.text(), &["feed.jsonl is empty"]);
    Ok(())
}
