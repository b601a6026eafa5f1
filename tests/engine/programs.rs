//! A job as a program: flags, exit statuses, signals, and two on one state folder.

use std::io::Write;
use std::process::{Command, Stdio};

use crate::harness::*;

#[track_caller]
fn assert_exits(command: &mut Command, status: i32, parts: &[&str]) {
    let (ended, said) = Spawned::new(command).wait();
    assert_mentions(&said, parts);
    assert_eq!(ended.code(), Some(status), "{said}");
}

#[test]
fn wrong_flags_exit_with_2_and_say_what_is_right() {
    let wrong: [(&[&str], &[&str]); 9] = [
        (&[], &["--input"]),
        (&["--imput", "x"], &["--input"]),
        (&["a.csv"], &["pass --input a.csv"]),
        (&["--input", "in", "--output", "totals.csv"], &["is a folder", "--output-format"]),
        (&["--delay", "5"], &["--delay", "ms"]),
        (&["--memory", "lots"], &["--memory", "1GiB"]),
        (&["--workers", "0"], &["--workers", "1 to 128"]),
        (&["--at-end", "stop"], &["finish, pause, follow"]),
        (&["--restore", "x"], &["--state"]),
    ];
    for (flags, parts) in wrong {
        assert_exits(example("totals").args(flags), 2, parts);
    }
    assert_exits(&mut example("rules"), 2, &["required", "--rules <PATH>"]);
    assert_exits(example("running_total").args(["--gap", "wide"]), 2, &["--gap wide"]);
}

#[test]
fn bad_input_exits_with_1_and_names_the_line_field_value_and_remedy() {
    let site = Site::new();
    assert_exits(site.example("totals").args(["--input", "nowhere.csv"]), 1, &["nowhere.csv"]);
    site.append("a.csv", "id,time,user,amount\n1,03/04/2026 10:00,ann,5\n");
    assert_exits(
        &mut site.example("totals"),
        1,
        &["a.csv:2", "time", "03/04/2026", "--time-format"],
    );
    let settled = ["--time-format", "%d/%m/%Y %H:%M"];
    assert_exits(site.example("totals").args(settled), 0, &["1 read = 1 published"]);
}

#[test]
fn a_pipe_is_read_and_results_are_printed_with_no_state() {
    let mut command = example("word_count");
    command
        .args(["--input", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut process = command.spawn().unwrap();
    process.stdin.take().unwrap().write_all(b"to be\nto").unwrap();
    let output = process.wait_with_output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert_eq!(sorted(printed.lines()), [r#"["be",1]"#, r#"["to",1]"#, r#"["to",2]"#]);
    assert_mentions(String::from_utf8(output.stderr).unwrap(), &["Finished.", "cannot resume"]);
}

fn following(site: &Site) -> Spawned {
    let before = site.rows::<(String, u64)>("out/results").len();
    site.append("a.txt", "word\n");
    let process = Spawned::new(site.example("word_count").args([
        "--at-end",
        "follow",
        "--commit-every",
        "5ms",
    ]));
    wait_until(|| site.rows::<(String, u64)>("out/results").len() > before);
    process
}

#[cfg(unix)]
#[test]
fn sigint_and_sigterm_pause_the_job() {
    let site = Site::new();
    for signal in ["INT", "TERM"] {
        let process = following(&site);
        process.signal(signal);
        let (status, said) = process.wait();
        assert!(status.success(), "{said}");
        assert_mentions(said, &["Paused.", "same --state"]);
    }
    assert_eq!(site.rows::<(String, u64)>("out/results"), [("word".into(), 1), ("word".into(), 2)]);
}

#[test]
fn a_second_process_on_one_state_folder_is_refused_until_the_first_is_gone() {
    let site = Site::new();
    let first = following(&site);
    assert_exits(&mut site.example("word_count"), 1, &["in use by another process", "--state"]);
    drop(first);
    assert_exits(&mut site.example("word_count"), 0, &["Finished."]);
    assert_exits(&mut site.example("word_count"), 0, &["already finished"]);
    assert_eq!(site.rows::<(String, u64)>("out/results"), [("word".into(), 1)]);
}
