//! Standard input, by way of a named pipe, which is read by the same code.
#![cfg(unix)]

use std::fs::File;
use std::io::Write;
use std::process::Command;

use forebay_files::Cut;

use crate::rig::*;

fn with_pipe() -> (Folder, Job) {
    let folder = Folder::new();
    assert!(Command::new("mkfifo").arg(folder.path("pipe")).status().unwrap().success());
    let job = Job::on(&folder.path("pipe"), options::<String>());
    (folder, job)
}

#[test]
fn an_open_pipe_gives_its_whole_lines_and_never_blocks() {
    let (folder, mut job) = with_pipe();
    assert_eq!(job.ready().unwrap(), [0]);
    assert!(matches!(job.files.cut(0, 99).unwrap(), Cut::Waiting));
    let mut writer = File::create(folder.path("pipe")).unwrap();
    writer.write_all(b"a\nb").unwrap();
    assert_eq!(good(job.chunk::<String>(0, 99).unwrap().unwrap()), ["a"]);
    assert!(matches!(job.files.cut(0, 99).unwrap(), Cut::Waiting));
    drop(writer);
    assert_eq!(good(job.chunk::<String>(0, 99).unwrap().unwrap()), ["b"]);
    assert!(matches!(job.files.cut(0, 99).unwrap(), Cut::End));
}

#[test]
fn a_resumed_pipe_skips_the_same_bytes_and_refuses_others() {
    let (folder, mut job) = with_pipe();
    let mut send = |bytes: Vec<u8>| {
        job.restart();
        std::thread::scope(|scope| {
            scope.spawn(|| folder.write("pipe", bytes));
            job.drain::<String>(999).map(|records| records.len())
        })
    };
    assert_eq!(send(numbered(0..500).into()).unwrap(), 500);
    assert_eq!(send(gzip(numbered(0..503))).unwrap(), 3);
    let edited = numbered(0..503).replace("line 250", "LINE 250");
    assert_says(send(edited.into()).unwrap_err(), &["does not start with the 503 lines"]);
}
