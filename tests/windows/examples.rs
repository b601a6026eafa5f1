//! The example programs, run as a user runs them.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

/// In `FOREBAY_EXAMPLES`, or else where `cargo test` builds it.
fn program(name: &str) -> PathBuf {
    let beside_tests =
        || std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("examples");
    let path =
        std::env::var_os("FOREBAY_EXAMPLES").map_or_else(beside_tests, PathBuf::from).join(name);
    assert!(path.exists(), "{} is missing. Run cargo build --examples", path.display());
    path
}

/// Runs a command line in `folder`. Gives the rows in `out/results`, or else the error.
fn run(folder: &Path, line: &str) -> Result<Vec<Value>, String> {
    let mut words = line.split(' ');
    let mut command = Command::new(program(words.next().unwrap()));
    let output =
        command.args(words).args(["--output", "out"]).current_dir(folder).output().unwrap();
    if !output.status.success() {
        return Err(String::from_utf8(output.stderr).unwrap());
    }
    Ok(rows(&folder.join("out/results")))
}

fn rows(folder: &Path) -> Vec<Value> {
    let files = std::fs::read_dir(folder).unwrap().map(|file| file.unwrap().path());
    let files = files.filter(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
    let text: String = files.map(|path| std::fs::read_to_string(path).unwrap()).collect();
    let mut lines: Vec<&str> = text.lines().collect();
    lines.sort_unstable();
    lines.into_iter().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn run_on(files: &[(&str, &str)], line: &str) -> Result<Vec<Value>, String> {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    run(folder.path(), line)
}

const EVENTS: (&str, &str) =
    ("a.csv", "id,time,user,amount\n1,4000,ann,5\n2,1000,ann,7\n3,2000,bob,1\n4,14000,ann,2\n");

fn report(user: &str, (start, end): (&str, &str), count: u64, sum: i64) -> Value {
    let [start, end] = [start, end].map(|time| format!("1970-01-01T{time}Z"));
    json!({"user": user, "start": start, "end": end, "count": count, "sum": sum})
}

#[test]
fn windows_reports_each_kind() {
    let windows = |flags| run_on(&[EVENTS], &format!("windows --input a.csv {flags}")).unwrap();
    let tumbling = [
        report("ann", ("00:00:00", "00:00:10"), 2, 12),
        report("ann", ("00:00:10", "00:00:20"), 1, 2),
        report("bob", ("00:00:00", "00:00:10"), 1, 1),
    ];
    assert_eq!(windows("--tumble 10s"), tumbling);
    let sessions = [
        report("ann", ("00:00:01", "00:00:14"), 2, 12),
        report("ann", ("00:00:14", "00:00:24"), 1, 2),
        report("bob", ("00:00:02", "00:00:12"), 1, 1),
    ];
    assert_eq!(windows("--session 10s"), sessions);
    let sliding = windows("--length 1m --slide 1s");
    assert_eq!(sliding.len(), 73 + 60);
    assert!(sliding.contains(&report("ann", ("00:00:02", "00:01:02"), 2, 7)));
    let days = windows("--day Europe/Berlin");
    assert_eq!((&days[0]["end"], &days[0]["sum"]), (&json!("1970-01-01T23:00:00Z"), &json!(14)));
}

#[test]
fn bad_flags_say_what_to_pass() {
    for (line, words) in [
        ("windows", "exactly one of"),
        ("windows --tumble 1s --session 1s", "exactly one of"),
        ("windows --length 1m", "--length and --slide go together"),
        ("windows --tumble 10", "--tumble: \"10\" is not a duration"),
        ("windows --tumble 0s", "cannot be 0s"),
        ("windows --day Berlin", "not a known time zone"),
        ("interval_join", "--right <PATH>"),
        ("flight_weather", "--weather <FILE>"),
        ("wait_for_click", "--actions <PATH>"),
    ] {
        let error = run_on(&[EVENTS], &format!("{line} --input a.csv")).unwrap_err();
        assert!(error.contains(words), "{line}: {error}");
    }
}

#[test]
fn a_log_that_arrives_a_night_late_reports_no_session_twice() {
    let folder = tempfile::tempdir().unwrap();
    let (logs, line) = (
        folder.path().join("logs"),
        "windows --input logs --state state --session 10s --at-end pause",
    );
    std::fs::create_dir(&logs).unwrap();
    std::fs::write(logs.join("first.csv"), "id,time,user,amount\n1,0,ann,5\n2,86400000,bob,1\n")
        .unwrap();
    let reported = run(folder.path(), line).unwrap();
    assert_eq!(reported, [report("ann", ("00:00:00", "00:00:10"), 1, 5)]);
    std::fs::write(logs.join("second.csv"), "id,time,user,amount\n3,3000,ann,7\n").unwrap();
    assert_eq!(run(folder.path(), line).unwrap(), reported);
    assert_eq!(rows(&folder.path().join("out/late")).len(), 1);
}

#[test]
fn interval_join_includes_both_bounds() {
    let right = "id,time,user,amount\n5,999,ann,0\n6,1000,ann,0\n7,12000,bob,0\n8,12001,bob,0\n9,14000,ann,0\n";
    let rows = run_on(&[EVENTS, ("b.csv", right)], "interval_join --input a.csv --right b.csv");
    let expected = [("ann", 1, 9), ("ann", 2, 6), ("ann", 4, 9), ("bob", 3, 7)];
    let expected =
        expected.map(|(user, left, right)| json!({"user": user, "left": left, "right": right}));
    assert_eq!(rows.unwrap(), expected);
}

#[test]
fn wait_for_click_joins_what_came_before_the_timer() {
    let hits = "hit,time,payload\na,0,red\nb,1000,green\nc,2000,blue\n";
    let actions =
        "hit,time,action\na,3000,show\nb,4000,show\na,59000,click\nb,61000,click\nc,62000,show\n";
    let files = [("hits.csv", hits), ("actions.csv", actions)];
    let expected = [
        json!({"hit": "a", "payload": "red", "shown": "1970-01-01T00:00:03Z", "clicked": "1970-01-01T00:00:59Z"}),
        json!({"hit": "b", "payload": "green", "shown": "1970-01-01T00:00:04Z", "clicked": null}),
    ];
    assert_eq!(
        run_on(&files, "wait_for_click --input hits.csv --actions actions.csv").unwrap(),
        expected
    );
}

#[test]
fn flight_weather_takes_the_latest_observation_under_three_hours_old() {
    let weather = "origin,temp,time_hour\nEWR,30.5,2013-01-01T06:00:00Z\nEWR,NA,2013-01-01T07:00:00Z\nJFK,41,2013-01-01T06:00:00Z\n";
    let flights = "carrier,flight,origin,minute,time_hour\n\
        UA,1,EWR,0,2013-01-01T06:00:00Z\nUA,2,EWR,5,2013-01-01T07:00:00Z\n\
        UA,3,JFK,59,2013-01-01T08:00:00Z\nUA,4,JFK,0,2013-01-01T09:00:00Z\n";
    let files = [("flights.csv", flights), ("weather.csv", weather)];
    let rows = run_on(&files, "flight_weather --input flights.csv --weather weather.csv").unwrap();
    let temps: Vec<_> = rows.iter().map(|row| row["temp"].as_f64()).collect();
    assert_eq!(temps, [Some(30.5), None, Some(41.0), None]);
    let third = json!({"carrier": "UA", "flight": 3, "origin": "JFK", "time": "2013-01-01T08:59:00Z", "temp": 41.0});
    assert_eq!(rows[2], third);
}

#[test]
fn flight_weather_gives_the_known_answer_for_the_year() {
    let Some(data) = std::env::var_os("FOREBAY_FLIGHTS") else {
        let reason = "FOREBAY_FLIGHTS does not name a folder with flights.csv and weather.csv";
        assert!(std::env::var("CI").as_deref() != Ok("true"), "{reason}");
        // Unlike eprintln, this shows without --nocapture.
        let notice = format!("skipped flight_weather on the year: {reason}\n");
        return std::io::Write::write_all(&mut std::io::stderr(), notice.as_bytes()).unwrap();
    };
    let folder = tempfile::tempdir().unwrap();
    for name in ["flights.csv", "weather.csv"] {
        std::fs::copy(Path::new(&data).join(name), folder.path().join(name)).unwrap();
    }
    let rows =
        run(folder.path(), "flight_weather --input flights.csv --weather weather.csv --delay 400d")
            .unwrap();
    let temps: Vec<f64> = rows.iter().filter_map(|row| row["temp"].as_f64()).collect();
    assert_eq!((rows.len(), rows.len() - temps.len()), (336_776, 861));
    assert_eq!(temps.iter().map(|temp| (temp * 100.0).round() as i64).sum::<i64>(), 1_914_430_684);
}
