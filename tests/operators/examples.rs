//! The `url_counts`, `rules` and `spanner` examples, as processes.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::ordeal::sorted;

/// An example's program, from `FOREBAY_EXAMPLES` or else from beside this test.
fn example(name: &str) -> PathBuf {
    let examples = std::env::current_exe().unwrap().parent().unwrap().with_file_name("examples");
    let examples = std::env::var_os("FOREBAY_EXAMPLES")
        .map_or(examples, |folder| std::path::absolute(folder).unwrap());
    let program = examples.join(name).with_extension(std::env::consts::EXE_EXTENSION);
    if !program.exists() {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "-p", "forebay", "--example", name]);
        cargo.args((!cfg!(debug_assertions)).then_some("--release"));
        assert!(cargo.status().unwrap().success());
    }
    program
}

/// Runs an example in `folder`, with its output there. Returns what it said if it fails.
fn run(folder: &Path, name: &str, flags: &str) -> Result<(), String> {
    let mut command = Command::new(example(name));
    command.current_dir(folder).args(["--output", "out", "--state", "state"]);
    let output = command.args(flags.split(' ')).output().unwrap();
    if output.status.success() { Ok(()) } else { Err(String::from_utf8(output.stderr).unwrap()) }
}

fn rows(folder: &Path, kind: &str) -> Vec<Value> {
    let files = std::fs::read_dir(folder.join("out").join(kind)).unwrap();
    let paths = files.map(|file| file.unwrap().path());
    let paths = paths.filter(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
    let text: String = paths.map(|path| std::fs::read_to_string(path).unwrap()).collect();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn folder_with(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    folder
}

const LOG: &str = r#"192.0.2.1 - - [31/Jan/2026:12:00:00 +0000] "GET /a?x=1 HTTP/1.1" 200 5 "-" "curl"
2001:db8::1 - ann [b] c [31/Jan/2026:13:00:01 +0100] "POST /a HTTP/2.0" 304 - "http://h/?q=\"] \"" "say \"hi\" \\"

192.0.2.1 - "" [31/Jan/2026:07:00:02 -0500] "GET /say\"hi\"\\ HTTP/1.1" 404 0 "-" "-" 1234
192.0.2.1 - - [31/Jan/2026:12:00:03 +0000] "GET /two words?a b HTTP/1.0" 400 0 "-" "-"
192.0.2.1 - - [31/Jan/2026:12:00:04 +0000] "GET /a" 200 5
192.0.2.1 - - [31/Jan/2026:12:00:05 +0000] "OPTIONS * HTTP/1.0" 200 - "-" "-"
192.0.2.1 - - [31/Jan/2026:12:00:06 +0000] "-" 408 - "-" "-"
192.0.2.1 - - [31/Jan/2026:12:00:07 +0000] "\x16\x03 \x01" 400 226 "-" "-"
192.0.2.1 - - [31/Jan/2026:11:55:06 +0000] "GET /late HTTP/1.1" 200 5 "-" "-"
192.0.2.1 - - [31/Jan/2026:12:00:08 +0000] "GET /cut HTTP/1.1" 200 5 "-" "Mozil
192.0.2.1 - - [31/Feb/2026:12:00:09 +0000] "GET /never HTTP/1.1" 200 5 "-" "-"
not a log line
"#;

#[test]
fn url_counts_reads_odd_lines_and_follows_on_error_for_bad_ones() {
    let folder = folder_with(&[("access.log", LOG)]);
    let error = run(folder.path(), "url_counts", "--input access.log --workers 1").unwrap_err();
    assert!(error.contains("access.log:11") && error.contains("user agent"), "{error}");
    run(folder.path(), "url_counts", "--input access.log --workers 2 --on-error divert").unwrap();
    let counts = [("*", 1), ("/a", 3), ("/say\"hi\"\\", 1), ("/two words", 1)];
    let expected = counts.map(|(path, count)| json!({"path": path, "count": count}).to_string());
    assert_eq!(
        sorted(rows(folder.path(), "results").iter().map(Value::to_string)),
        sorted(expected)
    );
    assert_eq!((rows(folder.path(), "late").len(), rows(folder.path(), "rejected").len()), (1, 3));
}

#[test]
fn rules_apply_from_their_own_time_with_any_workers() {
    let rules = "time,item,limit\n2000,tea,10\n4000,tea,\n3000,tea,50\n1000,jam,5\n";
    let events = "id,time,user,item,amount\n1,1999,u,tea,99\n2,2000,u,tea,11\n3,3500,u,tea,50\n\
                  4,2999,u,tea,50\n5,3000,u,tea,51\n6,4000,u,tea,99\n7,9000,u,jam,6\n8,9000,u,,99\n";
    for workers in [1, 3] {
        let folder = folder_with(&[("rules.csv", rules), ("events.csv", events)]);
        let flags = format!("--input events.csv --rules rules.csv --workers {workers}");
        run(folder.path(), "rules", &flags).unwrap();
        let flagged = rows(folder.path(), "results");
        let flagged =
            flagged.iter().map(|row| [&row["id"], &row["limit"]].map(|n| n.as_i64().unwrap()));
        assert_eq!(sorted(flagged), [[2, 10], [4, 10], [5, 50], [7, 5]]);
    }
}

fn distances(edges: &[[u64; 2]], start: u64) -> BTreeMap<u64, u64> {
    let (mut distances, mut queue) = (BTreeMap::from([(start, 0)]), VecDeque::from([start]));
    while let Some(vertex) = queue.pop_front() {
        for &[one, other] in edges.iter().filter(|edge| edge.contains(&vertex)) {
            let (next, distance) =
                (if one == vertex { other } else { one }, distances[&vertex] + 1);
            distances.entry(next).or_insert_with(|| {
                queue.push_back(next);
                distance
            });
        }
    }
    distances
}

#[test]
fn spanner_is_sparse_and_within_its_stretch_after_a_change_of_workers() {
    let mut random = fastrand::Rng::with_seed(3);
    let edges: Vec<[u64; 2]> = (0..600).map(|_| [random.u64(..60), random.u64(..60)]).collect();
    for stretch in [3, 5] {
        let folder = folder_with(&[]);
        for (count, flags) in [(40, "--workers 1 --at-end pause"), (600, "--workers 3")] {
            let lines = edges[..count].iter().map(|[from, to]| format!("{from},{to}\n"));
            let text = format!("from,to\n{}", String::from_iter(lines));
            std::fs::write(folder.path().join("edges.csv"), text).unwrap();
            let flags = format!("--input edges.csv --stretch {stretch} {flags}");
            run(folder.path(), "spanner", &flags).unwrap();
        }
        let ends = |row: &Value| [&row["from"], &row["to"]].map(|end| end.as_u64().unwrap());
        let kept: Vec<_> = rows(folder.path(), "results").iter().map(ends).collect();
        for start in 0..60 {
            let thinned = distances(&kept, start);
            assert!(
                distances(&edges, start).iter().all(|(end, far)| thinned[end] <= stretch * far)
            );
        }
        // No edge is spare: without it, its ends are further apart than the stretch.
        for (place, edge) in kept.iter().enumerate() {
            let others = [&kept[..place], &kept[place + 1..]].concat();
            assert!(edges.contains(edge));
            assert!(distances(&others, edge[0]).get(&edge[1]).is_none_or(|far| *far > stretch));
        }
    }
}
