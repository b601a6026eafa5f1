//! The standard flags, and their reading into [`Settings`].

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, ValueParser};
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, ArgAction, ArgMatches, value_parser};

use super::values::{delimiter, duration, format, memory, share, size};
use crate::api::settings::{BackfillFlags, PostFlags, path_or_url};
use crate::{AtEnd, ExistingOutput, OnError, Settings};

fn flag(
    name: &'static str,
    value: &'static str,
    help: &'static str,
    parser: impl Into<ValueParser>,
) -> Arg {
    Arg::new(name).long(name).value_name(value).help(help).value_parser(parser.into())
}

fn choice<const N: usize>(
    name: &'static str,
    values: [&'static str; N],
    help: &'static str,
) -> Arg {
    flag(name, "CHOICE", help, PossibleValuesParser::new(values))
}

/// The flags that every job has.
pub fn standard() -> impl Iterator<Item = Arg> {
    let (path, text) = (|| value_parser!(PathBuf), || value_parser!(String));
    let running = [
        flag("input", "PLACE", "A file, a folder, a URL, or - for standard input", path()),
        flag(
            "output",
            "PLACE",
            "The folder or URL for committed output [default: print it]",
            path(),
        ),
        flag(
            "state",
            "PLACE",
            "The folder or s3:// URL for state; running again with the same one resumes",
            path(),
        ),
        flag(
            "workers",
            "N",
            "Threads, or in Python processes [default: one per core]",
            value_parser!(usize),
        ),
        flag("delay", "TIME", "Overrides the sources' allowed disorder, such as 24h", duration),
        flag("commit-every", "TIME", "The epoch length [default: 1s]", duration),
        flag("memory", "SIZE", "The budget for state, timers and buffers [default: 1GiB]", memory),
        choice(
            "at-end",
            ["finish", "pause", "follow"],
            "What to do at the end of input [default: finish, for files]",
        ),
        choice(
            "output-format",
            ["jsonl", "csv", "parquet", "yson", "yson-binary"],
            "The format of files under --output [default: jsonl]",
        ),
        flag(
            "decimal-scale",
            "DIGITS",
            "The digits after the point in Parquet output [default: 18]",
            value_parser!(u32),
        ),
    ];
    let bad_input = [
        choice("on-error", ["stop", "divert"], "What to do with a bad record [default: stop]"),
        flag(
            "aside",
            "DIR",
            "The folder for late/ and rejected/ [default: --output, or aside/ in --state]",
            path(),
        ),
        flag(
            "feed",
            "FILE",
            "Rejected records to take in again, from `forebay rejected export`",
            path(),
        ),
        flag(
            "max-late",
            "PERCENT",
            "Fail if more of the records than this are late, such as 5%",
            share,
        ),
        flag(
            "max-rejected",
            "PERCENT",
            "Fail if more of the records than this are rejected",
            share,
        ),
    ];
    let going_back = [
        flag(
            "savepoint",
            "NAME",
            "Keep the commit at which this run pauses or begins to finish",
            text(),
        ),
        flag(
            "keep-commits",
            "TIME",
            "Keep commits for this long, such as 2d; later runs remember it",
            duration,
        ),
        flag(
            "restore",
            "POINT",
            "Go back to a savepoint's name, or a kept commit's number or time",
            text(),
        ),
        choice(
            "existing-output",
            ["refuse", "replace", "append"],
            "What to do with output that this state did not lead to [default: refuse]",
        ),
    ];
    let reading = [
        flag(
            "format",
            "FORMAT",
            "csv, tsv, jsonl, json, text, parquet or yson [default: by extension]",
            format,
        ),
        flag("delimiter", "CHAR", "The character between CSV cells, or tab", delimiter),
        flag("encoding", "NAME", "The text encoding, such as windows-1252", text()),
        flag("time-format", "FORMAT", "A strftime pattern, unix-s, unix-ms or unix-us", text()),
        flag("time-zone", "ZONE", "The zone of times with no offset [default: UTC]", text())
            .allow_hyphen_values(true),
        flag("decimal-mark", "CHAR", "The mark before a fraction: . or ,", value_parser!(char)),
        flag("missing", "TEXT", "A cell text that means no value; may be repeated", text())
            .allow_hyphen_values(true)
            .action(ArgAction::Append),
        flag("include", "PATTERN", "Read only files that match; may be repeated", text())
            .action(ArgAction::Append),
        flag("exclude", "PATTERN", "Leave out files that match; may be repeated", text())
            .action(ArgAction::Append),
        flag("max-record-size", "SIZE", "The largest record to accept", size),
        flag("max-depth", "N", "How deeply a record may nest", value_parser!(usize)),
    ];
    let backfill = [
        flag("backfill", "PLACE", "The history, to read to its end before --input", path()),
        flag(
            "backfill-until",
            "TIME",
            "The event time at which --input takes over [default: read all of both]",
            text(),
        )
        .requires("backfill"),
        flag(
            "backfill-watermark",
            "TIME",
            "Else, how far the watermark may go before --input is read",
            text(),
        )
        .requires("backfill")
        .conflicts_with("backfill-until"),
    ];
    let count = || value_parser!(usize);
    let machines = [
        flag("hosts", "FILE", "One host:port a line, for each process of the job", path())
            .requires("process"),
        flag("process", "N", "Which line of --hosts this process is, from 0", count())
            .requires("hosts"),
        flag("peer-timeout", "TIME", "How long a process may be silent [default: 10s]", duration),
        flag(
            "cache",
            "DIR",
            "Where copies of state on S3 go [default: a temporary folder]",
            path(),
        ),
    ];
    let watching = [
        flag("http", "ADDRESS", "Serve metrics and a live page on this port or host:port", text()),
        choice("log", ["text", "json"], "The form of what goes to standard error [default: text]"),
    ];
    let posting = [
        flag(
            "post-header",
            "HEADER",
            "'Name: value', or @FILE with such lines; may be repeated",
            text(),
        )
        .action(ArgAction::Append),
        flag("post-timeout", "TIME", "How long a request may take [default: 30s]", duration),
        flag("post-concurrency", "N", "Requests under way at once [default: 1, in order]", count()),
        flag("post-batch", "N", "Send arrays of up to this many results", count()),
        flag(
            "post-accept",
            "STATUS",
            "A status that means success too; may be repeated",
            value_parser!(u16),
        )
        .action(ArgAction::Append),
    ]
    .map(|flag| flag.hide(!cfg!(feature = "http")));
    let under = |heading: &'static str| move |flag: Arg| flag.help_heading(heading);
    (running.into_iter().map(under("Running")))
        .chain(machines.map(under("Several machines")))
        .chain(watching.map(under("Watching")))
        .chain(bad_input.map(under("Bad input")))
        .chain(going_back.map(under("Going back")))
        .chain(reading.map(under("Reading files")))
        .chain(backfill.map(under("Backfill")))
        .chain(posting.map(under("Posting to a URL")))
}

/// A job takes no bare argument, and one is most likely meant as its input.
pub(crate) fn with_input_tip(mut error: clap::Error) -> clap::Error {
    if let Some(ContextValue::String(word)) = error.get(ContextKind::InvalidArg)
        && error.kind() == ErrorKind::UnknownArgument
        && !word.starts_with('-')
    {
        let tip = format!("to read it, pass --input {word}");
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

/// What the standard flags among `matches` say.
pub fn settings(matches: &ArgMatches) -> Settings {
    fn one<T: Clone + Send + Sync + 'static>(matches: &ArgMatches, name: &str) -> Option<T> {
        matches.get_one(name).cloned()
    }
    let many =
        |name| matches.get_many::<String>(name).map(|values| values.cloned().collect::<Vec<_>>());
    let chosen = |name| matches.get_one::<String>(name).map(String::as_str);
    let defaults = Settings::new();
    let place = |name| one(matches, name).map(path_or_url).unwrap_or_default();
    let ((input, input_url), (output, output_url)) = (place("input"), place("output"));
    Settings {
        input,
        input_url,
        output,
        output_url,
        state: one(matches, "state"),
        cache: one(matches, "cache"),
        hosts: one(matches, "hosts").zip(one(matches, "process")),
        peer_timeout: one(matches, "peer-timeout").unwrap_or(defaults.peer_timeout),
        serve: one(matches, "http"),
        json_log: chosen("log") == Some("json"),
        workers: one(matches, "workers"),
        delay: one(matches, "delay"),
        commit_every: one(matches, "commit-every").unwrap_or(defaults.commit_every),
        memory: one(matches, "memory").unwrap_or(defaults.memory),
        at_end: chosen("at-end").map(|choice| match choice {
            "pause" => AtEnd::Pause,
            "follow" => AtEnd::Follow,
            _ => AtEnd::Finish,
        }),
        output_format: one(matches, "output-format"),
        decimal_scale: one(matches, "decimal-scale"),
        backfill: BackfillFlags {
            place: one(matches, "backfill"),
            until: one(matches, "backfill-until"),
            watermark: one(matches, "backfill-watermark"),
        },
        post: PostFlags {
            headers: many("post-header").unwrap_or_default(),
            timeout: one(matches, "post-timeout"),
            concurrency: one(matches, "post-concurrency"),
            batch: one(matches, "post-batch"),
            accepted: matches.get_many("post-accept").into_iter().flatten().copied().collect(),
        },
        on_error: if chosen("on-error") == Some("divert") {
            OnError::Divert
        } else {
            OnError::Stop
        },
        aside: one(matches, "aside"),
        feed: one(matches, "feed"),
        max_late: one(matches, "max-late"),
        max_rejected: one(matches, "max-rejected"),
        savepoint: one(matches, "savepoint"),
        keep_commits: one(matches, "keep-commits"),
        restore: one(matches, "restore"),
        existing_output: match chosen("existing-output") {
            Some("replace") => ExistingOutput::Replace,
            Some("append") => ExistingOutput::Append,
            _ => ExistingOutput::Refuse,
        },
        reading: forebay_files::ReadOptions {
            format: one(matches, "format"),
            delimiter: one(matches, "delimiter"),
            encoding: one(matches, "encoding"),
            time_format: one(matches, "time-format"),
            zone: one(matches, "time-zone"),
            decimal_mark: one(matches, "decimal-mark"),
            missing: many("missing"),
            include: many("include").unwrap_or_default(),
            exclude: many("exclude").unwrap_or_default(),
            max_record_bytes: one(matches, "max-record-size"),
            max_depth: one(matches, "max-depth"),
            ..Default::default()
        },
        ..defaults
    }
}
