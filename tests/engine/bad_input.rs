//! Bad records: the message, resuming, setting aside, and limits on their share.

use forebay::{ErrorKind, OnError, Result, Settings, millis, run};
use serde_json::Value;

use crate::harness::*;

#[test]
fn a_bad_cell_stops_the_job_with_its_place_and_the_job_resumes_once_it_is_mended() -> Result<()> {
    let (site, job) = (Site::new(), counting().job(0, |keyed| keyed));
    let rows = |third: &str| format!("key,time,value\na,1,1\na,2,2\na,3,{third}\na,4,4\n");
    site.append("a.csv", rows("three"));
    let failed = run(site.settings().workers(1).batch_size(1).commit_every(millis(0)), job);
    assert_fails(failed, ErrorKind::Input, &["a.csv:4", "value", "three", "--on-error divert"]);
    assert!(!site.results().is_empty(), "what was committed stays");
    std::fs::write(site.path("in/a.csv"), rows("3"))?;
    run(site.settings(), job)?;
    assert_eq!(site.results(), ["a 1", "a 2", "a 3", "a 4"]);
    Ok(())
}

#[test]
fn the_first_bad_record_is_the_one_reported_with_any_number_of_workers() {
    let site = Site::with(&random_events(1, 300, 5, 0));
    site.append("a.jsonl", "{\"key\": 1}\n".repeat(300));
    for workers in [1, 2, 4] {
        let failed = run(site.settings().workers(workers), counting().job(0, |keyed| keyed));
        assert_fails(failed, ErrorKind::Input, &["a.jsonl:301"]);
    }
}

#[test]
fn a_failed_handler_is_reported_with_its_line_step_and_key() {
    let site = Site::with(&[event("ann", 1, 0), event("bob", 2, FAIL)]);
    for job in [counting().job(0, |keyed| keyed), counting().job(0, |keyed| keyed.in_time_order())]
    {
        let parts = ["a.jsonl:2", "step \"step\"", "key \"bob\"", "bad value", "--on-error divert"];
        assert_fails(run(site.settings(), job), ErrorKind::Input, &parts);
        assert!(!site.results().contains(&"bob 1".into()));
    }
}

#[test]
fn diverted_records_keep_their_position_cause_and_content() -> Result<()> {
    let site = Site::with(&[event("a", 1, FAIL)]);
    site.append("a.jsonl", "{\"key\": oops}\n");
    site.add("a.jsonl", &[event("a", 2, 0)]);
    let summary = run(site.settings().on_error(OnError::Divert), counting().job(0, |keyed| keyed))?;
    assert_eq!(site.results(), ["a 1"]);
    let mut rows = site.rows::<Value>("out/rejected");
    rows.sort_by_key(|row| row["position"].as_u64());
    let [handled, unread] = &rows[..] else { panic!("{rows:?}") };
    assert_mentions(
        handled,
        &["\"step\":\"step\"", "\"key\":\"a\"", "\"id\"", "bad value", "-999"],
    );
    assert_eq!((&unread["position"], &unread["original"]), (&2.into(), &"{\"key\": oops}".into()));
    assert_mentions(
        summary,
        &["3 read = 2 published + 0 filtered + 0 late + 1 rejected", "step: 1 rejected"],
    );
    Ok(())
}

#[test]
fn without_an_output_folder_late_records_go_beside_the_state_or_where_asked() -> Result<()> {
    let site = Site::with(&[event("a", 2, 0), event("a", 1, 0)]);
    let settings = Settings::new().input(site.path("in"));
    let places = [
        (settings.clone().state(site.path("state")), "state/aside"),
        (settings.aside(site.path("own")), "own"),
    ];
    for (settings, folder) in places {
        let summary = run(settings, |job| {
            timed(job, 0).write("results", forebay::MemorySink::new());
            Ok(())
        })?;
        assert_eq!(summary.aside(), Some(site.path(folder).as_path()));
        assert_eq!(site.rows::<Value>(&format!("{folder}/late")).len(), 1);
    }
    Ok(())
}

#[test]
fn too_large_a_share_of_late_or_rejected_records_fails_the_run() -> Result<()> {
    let site =
        Site::with(&[event("a", 5, 0), event("a", 1, 0), event("a", 6, FAIL), event("a", 7, 0)]);
    let (settings, job) =
        (site.settings().on_error(OnError::Divert), counting().job(0, |keyed| keyed));
    assert_fails(
        run(settings.clone().max_late(0.2), job),
        ErrorKind::Input,
        &["1 of 4", "--max-late 20%"],
    );
    assert_fails(
        run(settings.clone().max_rejected(0.0), job),
        ErrorKind::Input,
        &["--max-rejected 0%"],
    );
    run(settings.max_late(0.25).max_rejected(0.25), job)?;
    assert_eq!(site.results(), ["a 1", "a 2"]);
    Ok(())
}

#[test]
fn the_limit_on_rejected_records_counts_those_that_fail_while_finishing() {
    let site = Site::with(&[event("a", 5, FAIL)]);
    let settings = site.settings().on_error(OnError::Divert).max_rejected(0.5);
    let failed = run(settings, counting().job(0, |keyed| keyed.in_time_order()));
    assert_fails(failed, ErrorKind::Input, &["1 of 1", "--max-rejected"]);
}

#[test]
fn a_panic_in_any_function_loses_only_its_own_event() -> Result<()> {
    let site = Site::with(&Vec::from_iter((0..6).map(|n| event("a", n, n))));
    fn unless(bad: i64, event: &Event) -> &Event {
        assert!(event.value != bad, "value {bad}");
        event
    }
    run(site.settings().on_error(OnError::Divert), |job| {
        let (events, _) = job
            .read::<Event>("events", job.input())
            .inspect("look", |event| _ = unless(0, event))
            .event_time(|event| at(unless(1, event).time), millis(0))
            .split("split", |event| unless(2, event).value >= 0);
        let keyed = events.key_by(|event| unless(3, event).key.clone());
        keyed.process("step", counting()).write("results", job.output());
        Ok(())
    })?;
    assert_eq!(site.results(), ["a 1", "a 2"]);
    let rows = site.rows::<Value>("out/rejected");
    assert_eq!(
        sorted(rows.iter().map(|row| row["event"]["value"].as_i64())),
        [0, 1, 2, 3].map(Some)
    );
    Ok(())
}

#[test]
fn an_event_that_cannot_be_copied_stops_a_job_that_diverts() {
    #[derive(serde::Serialize, serde::Deserialize)]
    struct Unique(i64);
    impl Clone for Unique {
        fn clone(&self) -> Self {
            assert!(self.0 != 1, "there is only one");
            Self(self.0)
        }
    }
    let site = Site::with(&Vec::from_iter((0..3).map(|n| event("a", n, n))));
    let failed = run(site.settings().on_error(OnError::Divert), |job| {
        let unique = job.read::<Event>("events", job.input()).map("wrap", |it| Unique(it.value));
        unique.map("unwrap", |it| it.0).write("results", job.output());
        Ok(())
    });
    let message = failed.unwrap_err().to_string();
    assert!(message.contains("unwrap") && message.contains("there is only one"), "{message}");
}
