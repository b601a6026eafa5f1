//! Whatever happens to the names, each line is read once or the job stops and says why.

use forebay_files::{Change, ReadOptions};
use serde_json::Value;

use crate::rig::*;

#[test]
fn half_a_line_or_half_a_character_waits() {
    let text = "\u{feff}é1\r\né2\r\né3\r\n";
    for bytes in [
        text.as_bytes().to_vec(),
        utf16(text, u16::to_le_bytes),
        utf16(text, u16::to_be_bytes),
        gzip(text),
        zstd(text),
    ] {
        let folder = Folder::new();
        let (mut job, mut records) = (folder.follow(), Vec::new());
        for byte in &bytes {
            folder.append("a.log", [*byte]);
            records.extend(job.drain::<String>(99).unwrap());
        }
        assert_eq!(
            records,
            [(1, Ok("é1".into())), (2, Ok("é2".into())), (3, Ok("é3".into()))],
            "{bytes:?}"
        );
        assert_says(job.notices(), &["a.log", "waits"]);
    }
}

#[test]
fn tables_and_json_written_a_byte_at_a_time_read_as_when_whole() {
    let files = [
        ("a.csv", "a;b\r\n1;\"x\r\n\"\"y\"\r\n2;z\r\n"),
        ("a.json", "[{\"a\":1},\r\n {\"a\":\"]\"}]"),
        ("a.json", "{\r\n \"a\": 1\r\n}\r\n{\r\n \"a\": 2\r\n}\r\n"),
    ];
    for (name, text) in files {
        let folder = Folder::new();
        let (mut job, mut records) = (Job::on(&folder.path(""), growing::<Value>()), Vec::new());
        for byte in text.bytes() {
            folder.append(name, [byte]);
            records.extend(job.drain::<Value>(99).unwrap());
            job.restart();
        }
        assert_eq!(records, read::<Value>(name, text));
    }
}

#[test]
fn the_number_follows_the_content_through_renaming_and_compression() {
    let folder = Folder::new();
    folder.write("app.log", "a\n");
    let mut job = folder.follow();
    assert_eq!(job.lines(), ["a"]);
    folder.write("other.gz", gzip("a\nb\n"));
    folder.remove("app.log");
    folder.write("app.log", "c\n");
    assert_eq!(job.lines(), ["c", "b"]);
    assert!(job.changes.contains(&Change::Ready { file: 0, name: "other.gz".into() }));
    job.restart();
    assert_eq!(job.ready().unwrap(), [0_u32; 0]);
    let (done, total) = job.files.progress();
    assert_eq!(Some(done), total);
}

/// Rotates a log as logrotate does, in small steps, with reads and restarts between any of them.
#[test]
fn any_schedule_of_rotation_reads_each_line_once() {
    for seed in 0..150 {
        let mut random = fastrand::Rng::with_seed(seed);
        let folder = Folder::new();
        let mut written = 1;
        folder.write("app.log", numbered(0..1));
        let (mut job, mut seen) = (folder.follow(), Vec::new());
        let mut ready = Vec::new();
        let mut read_some = |random: &mut fastrand::Rng, all: bool| {
            if random.u8(..4) == 0 {
                job.restart();
                ready.clear();
            }
            if all || random.bool() {
                ready.extend(job.ready().unwrap_or_else(|error| panic!("seed {seed}: {error}")));
            }
            for _ in 0..if all { usize::MAX } else { random.usize(..4) } {
                let Some(&file) = ready.last() else { break };
                match job.chunk::<String>(file, random.usize(1..2000)).unwrap() {
                    Some(records) => seen.extend(good(records)),
                    None => drop(ready.pop()),
                }
            }
        };
        for generation in 0..4 {
            let mut write = |name: &str, random: &mut fastrand::Rng| {
                let start = written;
                written += random.usize(1..300);
                folder.append(name, numbered(start..written));
            };
            write("app.log", &mut random);
            read_some(&mut random, false);
            let rotated = format!("app.log.{generation}");
            let mut copy_slowly = |name: &str, bytes: Vec<u8>, random: &mut fastrand::Rng| {
                for part in bytes.chunks(bytes.len() / 3 + 1) {
                    folder.append(name, part);
                    read_some(random, false);
                }
            };
            if random.bool() {
                folder.rename("app.log", &rotated);
                write(&rotated, &mut random);
            } else {
                copy_slowly(&rotated, folder.bytes("app.log"), &mut random);
            }
            folder.write("app.log", "");
            write("app.log", &mut random);
            if random.bool() {
                copy_slowly(&format!("{rotated}.gz"), gzip(folder.bytes(&rotated)), &mut random);
                folder.remove(&rotated);
            }
            read_some(&mut random, false);
        }
        read_some(&mut random, true);
        seen.sort_by_key(|line| line[5..].parse::<usize>().unwrap());
        assert!(
            seen.join("\n") + "\n" == numbered(0..written),
            "seed {seed}: {} of {written}",
            seen.len()
        );
    }
}

#[test]
fn a_single_followed_file_is_tracked_to_its_rotated_names() {
    let folder = Folder::new();
    folder.write("app.log.7", "too old\n");
    folder.write("app.log", "a\n");
    let mut job = Job::on(&folder.path("app.log"), growing::<String>());
    assert_eq!(job.lines(), ["a"]);
    folder.append("app.log", "b\n");
    folder.rename("app.log", "app.log.2");
    folder.write("app.log.1", "c\n");
    let file = std::fs::File::options().write(true).open(folder.path("app.log.1")).unwrap();
    file.set_modified(
        file.metadata().unwrap().modified().unwrap() + std::time::Duration::from_secs(9),
    )
    .unwrap();
    job.restart();
    assert_eq!(job.lines(), ["c", "b"]);
    folder.write("app.log", "d\n");
    assert_eq!(job.lines(), ["d"]);
}

#[test]
fn lines_read_between_the_copy_and_the_truncation_do_not_stop_the_job() {
    let folder = Folder::new();
    folder.write("app.log", numbered(0..310));
    let mut job = folder.follow();
    assert_eq!(job.lines().len(), 310);
    folder.write("app.log.1", numbered(0..300));
    folder.write("app.log", "next\n");
    assert_eq!(job.lines(), ["next"]);
    folder.write("app.log.1.gz", gzip(numbered(0..300)));
    folder.remove("app.log.1");
    assert_eq!(job.lines(), [""; 0]);
}

#[test]
fn files_that_start_alike_are_both_read() {
    let folder = Folder::new();
    let shared = numbered(0..9000);
    folder.write("a.log", &shared);
    let mut job = folder.follow();
    assert_eq!(job.lines().len(), 9000);
    folder.write("b.log", shared.clone() + "b\n");
    folder.write("b.log.1", shared.clone() + "c\n");
    job.restart();
    assert_eq!(job.lines().len(), 18_002);
}

#[test]
fn a_file_and_its_archive_are_read_once_even_after_a_repair() {
    let folder = Folder::new();
    folder.write("a.log", "a\nbad\n");
    folder.write("a.log.gz", gzip("a\nbad\n"));
    let mut job = folder.follow();
    assert_eq!(job.ready().unwrap(), [0]);
    assert_says(job.notices(), &["a.log.gz", "copy of a.log"]);
    job.chunk::<String>(0, 1).unwrap();
    folder.write("a.log", "a\ngood\n");
    job.restart();
    assert_eq!(job.lines(), ["good"]);
}

#[test]
fn an_edit_before_the_position_stops_the_job_and_one_after_it_does_not() {
    let text = numbered(0..3000);
    let read_part = |edited: String, in_place: bool| {
        let folder = Folder::new();
        folder.write("a.log", &text);
        let mut job = folder.follow();
        job.ready().unwrap();
        let first = job.chunk::<String>(0, 20_000).unwrap().unwrap().len();
        if !in_place {
            folder.rename("a.log", "a.log.bak");
        }
        folder.write("a.log", edited);
        job.restart();
        job.drain::<String>(999).map(|rest| first + rest.len())
    };
    for in_place in [true, false] {
        assert_eq!(read_part(text.replace("line 2999", "mended"), in_place).unwrap(), 3000);
        for edited in [
            text.replace("line 1000", "LINE 1000") + "more\n",
            text.replace("line 0", "first"),
            "short\n".into(),
        ] {
            assert_says(
                read_part(edited, in_place).unwrap_err(),
                &["a.log", "has changed", "new state folder"],
            );
        }
    }
}

#[test]
fn a_line_taken_without_its_end_may_not_grow() {
    for (added, expected) in [("\nb\n", Ok(1)), ("b\n", Err(true))] {
        let folder = Folder::new();
        folder.write("a.log", "a");
        let mut job = Job::on(&folder.path("a.log"), options::<String>());
        assert_eq!(job.lines(), ["a"]);
        folder.append("a.log", added);
        job.restart();
        let outcome = job.drain::<String>(99).map(|records| records.len());
        assert_eq!(
            outcome.map_err(|error| error.to_string().contains("has grown since")),
            expected
        );
    }
}

#[test]
fn a_file_that_vanishes_with_unread_data_is_reported_and_resumes_if_put_back() {
    let folder = Folder::new();
    folder.write("a.log", "a\nb\n");
    let mut job = folder.follow();
    job.ready().unwrap();
    job.chunk::<String>(0, 1).unwrap();
    folder.rename("a.log", ".away");
    assert!(job.chunk::<String>(0, 1).unwrap().is_none());
    assert_says(job.notices(), &["a.log", "after line 1"]);
    (0..5).for_each(|_| assert_eq!(job.lines(), [""; 0]));
    folder.rename(".away", "a.log");
    assert_eq!(job.lines(), ["b"]);
}

#[test]
fn positions_stay_bounded_as_files_come_and_go() {
    let folder = Folder::new();
    let (mut job, mut sizes) = (folder.follow(), Vec::new());
    for round in 0..30 {
        let names: Vec<_> = (0..50).map(|index| format!("{round:02}-{index:02}.log")).collect();
        names.iter().for_each(|name| folder.write(name, format!("{name}\n")));
        assert_eq!(job.lines(), names);
        names.iter().for_each(|name| folder.remove(name));
        sizes.push(job.stored().len());
    }
    assert!(sizes[29] < sizes[9] * 11 / 10, "{sizes:?}");
    assert!(job.changes.contains(&Change::Gone { file: 0 }));
    assert!(job.changes.contains(&Change::Ready { file: 1499, name: "29-49.log".into() }));
}

#[test]
fn patterns_choose_files_and_foreign_ones_are_skipped_with_a_notice() {
    #[derive(Debug, serde::Deserialize)]
    struct Row {
        id: u8,
    }
    let folder = Folder::new();
    for (id, name) in
        ["a.csv", "b/c.csv", "b/old/d.csv", ".hidden/e.csv", "f.tsv"].iter().enumerate()
    {
        folder.write(name, format!("id\n{id}\n"));
    }
    folder.write("README.md", "Some notes.\n");
    let ids = |include: &[&str], exclude: &[&str]| {
        let owned = |patterns: &[&str]| patterns.iter().map(ToString::to_string).collect();
        let options =
            ReadOptions { include: owned(include), exclude: owned(exclude), ..options::<Row>() };
        let mut job = Job::on(&folder.path(""), options);
        let ids: Vec<_> = good(job.drain::<Row>(99).unwrap()).iter().map(|row| row.id).collect();
        (ids, job.notices().contains("README.md: skipped"))
    };
    assert_eq!(ids(&[], &[]), (vec![0, 1, 2, 4], true));
    assert_eq!(ids(&["*.csv"], &["old"]), (vec![0, 1], false));
    assert_eq!(ids(&["b/**/*.csv"], &[]), (vec![1, 2], false));
}
