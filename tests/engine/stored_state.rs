//! Reading, exporting and editing a job's state without its code.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use forebay::host::stored::{self, Edited, ImportOptions};
use forebay::{
    ErrorKind, ExpiringMap, Job, ListState, MapState, Result, Settings, StoredState, ValueState,
    hours, run,
};
use serde_json::{Value as Json, json};

use crate::harness::*;

forebay::state! {
    struct Everything {
        last: ValueState<Event>,
        list: ListState<i64>,
        map: MapState<i64, String>,
        recent: ExpiringMap<i64, i64>,
    }
}

/// Its lines depend on all that it stores, and on the order in which timers fire.
fn everything(job: &Job) -> Result<()> {
    let script = Script::new(|event, state: &mut Everything, ctx| {
        for n in 0..if event.key == "large" { event.value } else { 2 } {
            state.list.push(event.value + n);
            state.map.insert(&(n * 7919 % 10_007), format!("{} {n}", event.time));
            state.recent.insert(&n, event.value, at(event.time + 150 + n % 3 * 150));
        }
        state.map.remove(&(event.time * 7919 % 10_007));
        ctx.set_timer(at(event.time + 200));
        ctx.set_named_timer("quiet", at(event.time + 100));
        ctx.set_clock_timer("clock", at(1 << 60));
        say(ctx, format_args!("after {:?}", state.last.get()));
        state.last.set(event);
    });
    let script = script.timer(|timer, state, ctx| {
        // When a job finishes, clock timers fire in no set order with the others.
        if timer.name == Some("clock") {
            return say(ctx, "clock");
        }
        state.list.push(timer.time.ticks() % 1000);
        let counts = (state.list.len(), state.map.len(), state.recent.iter().count());
        say(ctx, format_args!("{:?} {} {counts:?}", timer.name, timer.time.ticks()));
    });
    let script = script.visit(|Everything { list, map, recent, .. }, ctx| {
        let all = (list.iter(), map.iter(), recent.iter());
        say(
            ctx,
            format_args!(
                "{:?}",
                (Vec::from_iter(all.0), Vec::from_iter(all.1), Vec::from_iter(all.2))
            ),
        );
    });
    script.job(60, |keyed| keyed.in_time_order().visit_at_end())(job)
}

fn count(settings: Settings) -> Result<()> {
    run(settings, counting().job(0, |keyed| keyed)).map(drop)
}

/// A paused counting job that has seen `a` twice and `b` once.
fn counted() -> Result<Site> {
    let site = Site::with(&[event("a", 0, 0), event("b", 0, 0), event("a", 0, 0)]);
    count(site.pausing())?;
    Ok(site)
}

fn open(site: &Site) -> Result<StoredState> {
    StoredState::open(site.path("state"))
}

fn counts(state: &StoredState) -> Result<BTreeMap<String, i64>> {
    state.scan("step", "state")?.collect()
}

fn tally(events: &[Event]) -> BTreeMap<String, i64> {
    let mut counts = BTreeMap::new();
    events.iter().for_each(|event| *counts.entry(event.key.clone()).or_default() += 1);
    counts
}

fn exported(site: &Site) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    stored::export_json(&open(site)?, &mut |line| {
        lines.push(line.to_owned());
        Ok(())
    })?;
    Ok(lines)
}

fn file_of(site: &Site, lines: &[impl AsRef<str>]) -> PathBuf {
    let text = String::from_iter(lines.iter().flat_map(|line| [line.as_ref(), "\n"]));
    fs::write(site.path("rows.jsonl"), text).unwrap();
    site.path("rows.jsonl")
}

fn import(site: &Site, lines: &[impl AsRef<str>], step: Option<&str>) -> Result<Edited> {
    let options = ImportOptions { step: step.map(String::from), ..ImportOptions::default() };
    stored::import(&site.path("state"), &file_of(site, lines), &options)
}

fn set(site: &Site, key: &str, state: Option<&str>, json: &str) -> Result<Edited> {
    stored::set(&site.path("state"), "step", key, state, json)
}

fn described(site: &Site, key: &str) -> Result<Json> {
    Ok(open(site)?.describe_key("step", key)?.map_or(Ok(Json::Null), |it| it.parse())?)
}

/// An export without its manifest, and without the serial numbers of queues.
fn content(lines: &[String]) -> Vec<String> {
    sorted(lines[1..].iter().map(|line| match line.split_once(r#""rank":""#) {
        Some((before, rank)) => format!("{before}{}{}", &rank[..48], &rank[64..]),
        None => line.clone(),
    }))
}

#[test]
fn a_job_that_is_exported_and_imported_midway_gives_the_same_results() -> Result<()> {
    // The large key's map has two levels of inner nodes, and the import outgrows the journal.
    for (large, memory, keeps_folder) in [(4300, 512 << 10, false), (300, 1 << 30, true)] {
        let mut events = random_events(3, 600, 40, 50);
        events.insert(290, event("large", 290, large));
        events.push(event("large", 600, 200));
        let straight = Site::with(&events);
        run(straight.settings(), everything)?;

        let site = Site::with(&events[..200]);
        run(site.pausing().memory(memory).workers(3), everything)?;
        site.add("a.jsonl", &events[200..400]);
        run(site.pausing().memory(memory), everything)?;
        assert_eq!(site.has_spilled(), !keeps_folder);
        let lines = exported(&site)?;
        assert!(
            ["$events", "$timers", "$clock-timers"]
                .iter()
                .all(|it| lines[1..].concat().contains(it))
        );
        if !keeps_folder {
            fs::remove_dir_all(site.path("state"))?;
        }
        assert_eq!(import(&site, &lines, None)?.keys, 41);
        assert_eq!(site.has_spilled(), !keeps_folder);
        assert!(content(&exported(&site)?) == content(&lines));

        site.add("a.jsonl", &events[400..]);
        run(site.settings().workers(3), everything)?;
        assert!(site.results() == straight.results());
        assert_eq!(stored::verify(&site.path("state"))?.damage, [""; 0]);
    }
    Ok(())
}

#[test]
#[cfg(all(feature = "parquet", feature = "yson"))]
fn exact_values_and_every_codec_survive_parquet() -> Result<()> {
    use forebay::codec::{Raw, Yson};
    use forebay::{Decimal, Time};

    #[derive(Clone, serde::Serialize, serde::Deserialize)]
    struct Exact {
        money: Decimal,
        wide: (i128, u128),
        bytes: serde_bytes::ByteBuf,
        floats: (f64, f32),
        time: Time,
    }

    forebay::state! {
        struct Coded {
            exact: ValueState<Exact>,
            raw: ValueState<Vec<u8>, Raw>,
            yson: ListState<BTreeMap<u64, (Decimal, f32)>, Yson>,
        }
    }
    let script = Script::new(|_, Coded { exact, raw, yson }, ctx| {
        let money = Decimal::new(150, 2).unwrap();
        let (wide, bytes) = ((i128::MIN, u128::MAX), vec![0, 255].into());
        let made = Exact { money, wide, bytes, floats: (f64::NAN, 0.1), time: Time::MAX };
        let stored = exact.or_insert_with(|| made).clone();
        raw.or_default().push(200);
        yson.push([(u64::MAX, (money, 0.1))].into());
        let all = (stored.money, stored.wide, stored.bytes, stored.floats, stored.time);
        say(ctx, format_args!("{all:?} {:?} {:?}", raw.get(), Vec::from_iter(yson.iter())));
    });
    let (events, job) = ([event("a", 0, 0), event("a", 0, 0)], script.job(0, |keyed| keyed));
    let (straight, site) = (Site::with(&events), Site::with(&events[..1]));
    run(straight.settings(), job)?;
    run(site.pausing(), job)?;
    let before = described(&site, "a")?;
    assert_eq!(before["states"]["exact"]["money"], "1.50");
    assert_eq!(before["states"]["raw"], json!({"$bytes": "c8"}));
    stored::export_parquet(&open(&site)?, &mut |bytes| Ok(fs::write(site.path("all"), bytes)?))?;
    fs::remove_dir_all(site.path("state"))?;
    stored::import(&site.path("state"), &site.path("all"), &ImportOptions::default())?;
    assert_eq!(described(&site, "a")?, before);
    site.add("a.jsonl", &events[1..]);
    run(site.settings(), job)?;
    assert_eq!(site.results(), straight.results());
    Ok(())
}

#[test]
fn reads_agree_with_the_input_whether_rows_are_in_the_store_or_the_journal() -> Result<()> {
    let (events, site) = (random_events(1, 3000, 1500, 0), Site::new());
    for (part, memory) in events.chunks(1000).zip([1, 1, 1 << 30]) {
        site.add("a.jsonl", part);
        count(site.pausing().memory(memory).savepoint(format!("m{memory}")))?;
    }
    let (before, state, expected) = (site.files(""), open(&site)?, tally(&events));
    assert!(site.has_spilled() && !site.files("state/journal").is_empty());
    assert_eq!(counts(&state)?, expected);
    for key in (0..60).map(|n| format!("k{n}")) {
        assert_eq!(state.get("step", "state", &key)?, expected.get(&key).copied());
    }
    assert_eq!(stored::survey(&state, None, 1)?[0].keys, expected.len() as u64);
    assert_eq!(counts(&StoredState::open_at(site.path("state"), "m1")?)?, tally(&events[..2000]));
    assert_fails(state.get::<_, i64>("stop", "state", "a"), ErrorKind::Usage, &["[\"step\"]"]);
    assert!(site.files("") == before);
    Ok(())
}

#[test]
fn a_reader_keeps_its_commit_beside_a_running_job_and_edits_are_refused() -> Result<()> {
    let (events, site) = (random_events(2, 6000, 3000, 0), Site::new());
    site.add("a.jsonl", &events[..1000]);
    count(site.pausing().memory(32 << 10))?;
    let job = Running::follow(site.settings().memory(32 << 10), counting().job(0, |keyed| keyed));
    for part in events[1000..].chunks(1000) {
        let state = open(&site)?;
        site.add("a.jsonl", part);
        wait_until(|| {
            assert_eq!(stored::verify(&site.path("state")).unwrap().damage, [""; 0]);
            site.commits().first().is_some_and(|first| *first > state.epoch())
        });
        let counts = counts(&state)?;
        assert!(counts == tally(&events[..counts.values().sum::<i64>() as usize]));
    }
    assert_fails(set(&site, "k1", None, "1"), ErrorKind::State, &["in use", "Stop the job"]);
    assert_fails(stored::make_savepoint(&site.path("state"), "now"), ErrorKind::State, &["in use"]);
    job.pause().map(drop)
}

#[test]
fn edits_reach_the_job_and_are_undone_without_any_flag() -> Result<()> {
    let site = counted()?;
    set(&site, "a", None, "10")?;
    set(&site, "new", None, "20")?;
    let undo = stored::delete(&site.path("state"), "step", "b", None)?.undo.unwrap();
    assert_eq!(counts(&open(&site)?)?, [("a".into(), 10), ("new".into(), 20)].into());
    assert!(!stored::restore_savepoint(&site.path("state"), &undo)?.restored);
    site.add("a.jsonl", &[event("a", 0, 0), event("b", 0, 0), event("new", 0, 0)]);
    count(site.pausing())?;
    assert_eq!(site.results(), ["a 1", "a 11", "a 2", "b 1", "b 2", "new 21"]);

    assert!(stored::restore_savepoint(&site.path("state"), &undo)?.restored);
    assert_fails(count(site.pausing()), ErrorKind::Output, &["--existing-output replace"]);
    count(site.pausing().existing_output(forebay::ExistingOutput::Replace))?;
    assert_eq!(site.results(), ["a 1", "a 11", "a 2", "b 1", "b 2", "new 21"]);
    Ok(())
}

#[test]
fn edits_do_not_hide_that_the_output_is_ahead_of_a_backup() -> Result<()> {
    let site = counted()?;
    site.copy("state", "backup");
    site.add("a.jsonl", &[event("a", 0, 0)]);
    count(site.pausing())?;
    fs::remove_dir_all(site.path("state"))?;
    site.copy("backup", "state");
    (0..8).try_for_each(|_| set(&site, "b", None, "5").map(drop))?;
    assert_fails(count(site.pausing()), ErrorKind::Output, &["after this state's last commit"]);
    Ok(())
}

#[test]
fn collections_and_timers_are_set_as_they_are_shown() -> Result<()> {
    let site = Site::with(&[event("large", 0, 700), event("other", 70, 0)]);
    run(site.pausing().memory(1), everything)?;
    set(&site, "large", Some("list"), "[5, 6]")?;
    set(&site, "large", Some("map"), r#"[{"entry": 1, "value": "one"}]"#)?;
    let recent = json!([{"entry": 8, "value": 9, "expires": at(500)}]);
    set(&site, "large", Some("recent"), &recent.to_string())?;
    let timers = json!([{"due": at(600)}, {"entry": "mine", "due": at(400)}]);
    set(&site, "large", Some("$timers"), &timers.to_string())?;
    stored::delete(&site.path("state"), "step", "large", Some("$clock-timers"))?;
    let states = json!({
        "last": event("large", 0, 700), "list": [5, 6], "map": [{"entry": 1, "value": "one"}],
        "recent": recent, "$timers": timers,
    });
    assert_eq!(described(&site, "large")?, json!({"key": "large", "states": states}));
    assert_eq!(
        open(&site)?.get("step", "map", "large")?,
        Some(BTreeMap::from([(1, "one".to_owned())]))
    );

    site.add("a.jsonl", &[event("other", 1000, 0)]);
    run(site.pausing(), everything)?;
    assert_eq!(described(&site, "large")?["states"]["recent"], Json::Null);
    let said = Vec::from_iter(site.results().into_iter().filter(|line| line.starts_with("large")));
    assert_eq!(
        said,
        ["large None 600 (4, 1, 0)", "large Some(\"mine\") 400 (3, 1, 1)", "large after None"]
    );
    Ok(())
}

#[test]
fn output_that_is_not_yet_published_survives_edits_and_an_export() -> Result<()> {
    let site = Site::with(&[event("a", 0, 0)]);
    count(site.pausing().keep_commits(hours(1)))?;
    // This is how a kill between the commit and its publishing leaves things.
    while site.last_commit()["output"] == json!([]) {
        fs::remove_file(site.path(format!("state/commits/{:012}", site.commits().pop().unwrap())))?;
    }
    let part = site
        .files("out/results")
        .into_keys()
        .find(|it| it.extension().is_some_and(|it| it == "jsonl"));
    let (folder, part) = (site.path("out/results"), part.unwrap());
    let name = part.file_stem().unwrap().to_str().unwrap().splitn(3, '-').last().unwrap();
    fs::rename(folder.join(&part), folder.join(format!(".forebay-{name}.staged")))?;

    let undo = set(&site, "a", None, "7")?.undo.unwrap();
    stored::restore_savepoint(&site.path("state"), &undo)?;
    let lines = exported(&site)?;
    fs::remove_dir_all(site.path("state"))?;
    import(&site, &lines, None)?;
    assert_eq!(site.results(), [""; 0]);
    count(site.pausing())?;
    assert_eq!(site.results(), ["a 1"]);
    Ok(())
}

#[test]
fn a_new_job_starts_from_a_batch_result() -> Result<()> {
    let site = Site::new();
    let rows =
        Vec::from_iter((0..9000).map(|n| json!({"key": format!("k{n}"), "value": n}).to_string()));
    assert_fails(
        import(&site, &rows, Some("step")),
        ErrorKind::State,
        &["empty input", "--at-end pause"],
    );
    count(site.pausing())?;
    set(&site, "k7", None, "-1")?;
    set(&site, "kept", None, "40")?;
    assert_eq!(import(&site, &rows, Some("step"))?.keys, 9000);
    assert!(site.has_spilled());
    site.add("a.jsonl", &[event("k7", 0, 0), event("k8999", 0, 0), event("kept", 0, 0)]);
    count(site.settings().workers(3))?;
    assert_eq!(site.results(), ["k7 8", "k8999 9000", "kept 41"]);
    assert_fails(set(&site, "k7", None, "1"), ErrorKind::State, &["has finished", "before-finish"]);
    Ok(())
}

#[test]
fn a_bad_row_names_its_line_and_changes_nothing() -> Result<()> {
    let site = counted()?;
    let (before, good) = (site.files("state"), r#"{"key": "c", "value": 1}"#);
    for (row, cause) in [
        (r#"{"key": "d", "value": "1"}"#, r#"its value: "1" is not a whole number in i64"#),
        (r#"{"key": 4, "value": 1}"#, "its key: 4 is not text"),
        (r#"{"key": "d"}"#, r#"no field "value""#),
        (r#"{"key": "d", "value": 1, "expires": 2}"#, r#""expires" means nothing for a value"#),
        (r#"{"key": "d", "value": 1, "state": "other"}"#, r#"no state "other""#),
        (r#"{"key": "d", "value": 1"#, "not valid JSON"),
        (good, "already has a value, from rows.jsonl:1"),
    ] {
        let outcome = import(&site, &[good, row], Some("step"));
        assert_fails(outcome, ErrorKind::Input, &["rows.jsonl:2: ", cause, "Nothing was changed"]);
    }
    let lines = exported(&site)?;
    assert_fails(
        import(&site, &lines[..lines.len() - 1], None),
        ErrorKind::Input,
        &["not complete"],
    );
    assert_fails(import(&site, &lines[1..], None), ErrorKind::Input, &["first row"]);
    assert!(site.files("state") == before);

    site.add("a.jsonl", &[event("a", 0, 0), event("c", 0, 0)]);
    count(site.pausing())?;
    assert_fails(import(&site, &lines, None), ErrorKind::Input, &["has run on", "--step"]);
    import(&site, &lines, Some("step"))?;
    assert_eq!(counts(&open(&site)?)?, [("a".into(), 2), ("b".into(), 1), ("c".into(), 1)].into());
    Ok(())
}

#[test]
fn verify_finds_a_changed_byte_in_any_file_and_a_restore_leads_out() -> Result<()> {
    let site = Site::with(&random_events(4, 600, 600, 0));
    count(site.pausing().memory(1).batch_size(1000))?;
    stored::make_savepoint(&site.path("state"), "good")?;
    site.add("a.jsonl", &[event("a", 600, 0)]);
    count(site.pausing())?;
    let verify = || stored::verify(&site.path("state"));
    let sound = verify()?;
    assert!(
        sound.damage.is_empty() && sound.tables > 0 && sound.sections > 0 && sound.savepoints == 1
    );
    for (name, bytes) in site.files("state").into_iter().filter(|(_, bytes)| !bytes.is_empty()) {
        // A journal file may end in output that is published by now.
        let length = if name.starts_with("journal") { 1 } else { bytes.len() };
        let (path, last) = (site.path("state").join(&name), length - 1);
        for at in [0, last / 2, last.saturating_sub(20), last.saturating_sub(150), last] {
            let mut changed = bytes.clone();
            changed[at] ^= 1;
            fs::write(&path, changed)?;
            assert_mentions(verify()?.damage.concat(), &[name.to_str().unwrap()]);
        }
        fs::write(path, bytes)?;
    }
    fs::write(site.path(format!("state/commits/{:012}", site.commits()[0])), "")?;
    stored::restore_savepoint(&site.path("state"), "good")?;
    count(site.pausing().existing_output(forebay::ExistingOutput::Replace))?;
    assert_eq!((verify()?.damage.len(), counts(&open(&site)?)?["a"]), (0, 1));
    Ok(())
}

#[test]
fn windows_and_joins_take_no_edit_that_could_part_a_state_from_its_timers() -> Result<()> {
    use forebay::window::Windows;
    use forebay::{aggregate, ticks};

    fn job(job: &Job) -> Result<()> {
        let (mut rest, mut forks) = (Some(timed(job, 0)), 0);
        let mut events = || {
            forks += 1;
            let (one, other) = rest.take().unwrap().fork(&format!("fork{forks}"));
            rest = Some(other);
            keyed(one)
        };
        for (name, windows) in [
            ("tumbling", Windows::tumbling(ticks(10))?),
            ("sliding", Windows::sliding(ticks(20), ticks(10))?),
            ("sessions", Windows::sessions(ticks(10))?),
        ] {
            let counts = events().window(windows).aggregate(name, aggregate::count());
            counts
                .map(&format!("{name}-key"), |it| it.key)
                .write(&format!("{name}-out"), job.output());
        }
        events().as_of_join("join", events(), ticks(10)).write("pairs", job.output());
        keyed(rest.unwrap()).process("step", counting()).write("results", job.output());
        Ok(())
    }
    let site = Site::with(&[event("a", 1, 0), event("b", 2, 0)]);
    run(site.pausing(), job)?;
    let (state, lines) = (site.path("state"), exported(&site)?);
    for step in ["tumbling", "sliding", "sessions", "join"] {
        for outcome in [
            stored::set(&state, step, "a", Some("$timers"), "[]"),
            stored::delete(&state, step, "a", Some("$timers")),
            import(&site, &[r#"{"key": "c", "state": "far", "value": 1}"#], Some(step)),
            import(&site, &lines, Some(step)),
        ] {
            assert_mentions(
                outcome.err().unwrap().to_string(),
                &["whole key", "Nothing was changed"],
            );
        }
    }
    import(&site, &lines, None)?;
    set(&site, "a", None, "5")?;
    stored::delete(&state, "tumbling", "b", None)?;
    run(site.settings(), job)?;
    assert_eq!(site.rows::<String>("out/tumbling-out"), ["a"]);
    assert_eq!(sorted(site.rows::<String>("out/sessions-out")), ["a", "b"]);
    Ok(())
}

#[test]
fn a_fraction_needs_a_tag_where_no_type_is_stored_unless_it_is_an_exports() -> Result<()> {
    use forebay::{Decimal, Value};

    let script = Script::new(|_, state: &mut ValueState<(f64, Option<Vec<Value>>)>, _| {
        state.set((0.5, Some(vec![Value::Float(0.25)])));
    });
    let site = Site::with(&[event("a", 0, 0)]);
    run(site.pausing(), script.job(0, |keyed| keyed))?;
    import(&site, &exported(&site)?, None)?;
    import(&site, &exported(&site)?, Some("step"))?;

    let row = |value: &str| [format!(r#"{{"key": "b", "value": {value}}}"#)];
    let (bare, advice) = (r#"[0.5, [{"sum": 0.10}]]"#, [r#"{"$decimal": "0.10"}"#, "$float"]);
    assert_fails(import(&site, &row(bare), Some("step")), ErrorKind::Input, &advice);
    assert_fails(set(&site, "b", None, bare), ErrorKind::Input, &advice);
    import(&site, &row(r#"[0.5, [{"$decimal": "0.10"}, {"$float": 0.10}, 3]]"#), Some("step"))?;
    let exact =
        vec![Value::Decimal(Decimal::new(10, 2).unwrap()), Value::Float(0.1), Value::Int(3)];
    assert_eq!(open(&site)?.get("step", "state", "b")?, Some((0.5, Some(exact))));
    Ok(())
}

#[test]
fn an_import_that_was_cut_short_says_how_to_try_again() -> Result<()> {
    let site = counted()?;
    let lines = exported(&site)?;
    fs::remove_dir_all(site.path("state"))?;
    import(&site, &lines, None)?;
    // The commit is the last thing that an import writes.
    fs::remove_dir_all(site.path("state/commits"))?;
    let advice = ["cut short", "empty the place"];
    assert_fails(import(&site, &lines, None), ErrorKind::State, &advice);
    assert_fails(stored::verify(&site.path("state")), ErrorKind::State, &advice);
    assert_fails(count(site.pausing()), ErrorKind::State, &advice);
    Ok(())
}
