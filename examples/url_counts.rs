//! Counts the requests for each path in an access log in Apache's combined format.

use std::process::ExitCode;

use forebay::aggregate::count;
use forebay::{Error, Program, Result, Time, minutes};
use serde::{Deserialize, Serialize};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Clone, Serialize, Deserialize)]
struct Request {
    time: Time,
    /// Empty if the client sent no request, or something that is not HTTP.
    path: String,
}

#[derive(Clone, Serialize, Deserialize)]
struct PathCount {
    path: String,
    count: u64,
}

fn main() -> ExitCode {
    Program::new("Counts the requests for each path in an Apache access log").main(|job| {
        job.read::<String>("log", job.input())
            .filter("skip-blanks", |line| !line.trim_ascii().is_empty())
            .try_map("parse", |line| parse(&line))
            .distribute_if("has-path", |request| !request.path.is_empty())
            .event_time(|request| request.time, minutes(5))
            .key_by(|request| request.path.clone())
            .aggregate("counts", count())
            .map("name-fields", |(path, count)| PathCount { path, count })
            .write("results", job.output());
        Ok(())
    })
}

/// Reads `host identity user [time] "request" status bytes "referrer" "agent"`.
///
/// The last two may be missing, as in the common format, and more fields may follow them.
fn parse(line: &str) -> Result<Request> {
    let lacks =
        |part: &str| Error::new(format_args!("this is no access log line: it lacks {part}"));
    // A user's name may hold spaces and brackets, but a quote in it is escaped.
    let (head, rest) = line.split_once("] \"").ok_or_else(|| lacks("[time] \"request\""))?;
    let (_, time) = head.rsplit_once('[').ok_or_else(|| lacks("[time]"))?;
    let (request, rest) = until_quote(rest).ok_or_else(|| lacks("the request's closing quote"))?;
    let rest = after_number(rest).ok_or_else(|| lacks("a status"))?;
    let rest = after_number(rest).ok_or_else(|| lacks("a size"))?;
    if !rest.trim_ascii().is_empty() {
        let rest = after_quoted(rest).ok_or_else(|| lacks("a quoted referrer"))?;
        after_quoted(rest).ok_or_else(|| lacks("a quoted user agent"))?;
    }
    let time = jiff::Timestamp::strptime("%d/%b/%Y:%H:%M:%S %z", time).map_err(|_| {
        Error::new(format_args!("{time:?} is not a time like 31/Jan/2026:23:59:59 +0100"))
    })?;
    Ok(Request { time: Time::from_secs(time.as_second()), path: path_of(request) })
}

/// Splits at the first quote that no backslash escapes.
fn until_quote(text: &str) -> Option<(&str, &str)> {
    let escaped = |at: usize| text[..at].bytes().rev().take_while(|byte| *byte == b'\\').count();
    let (end, _) = text.match_indices('"').find(|(at, _)| escaped(*at) % 2 == 0)?;
    Some((&text[..end], &text[end + 1..]))
}

fn after_quoted(text: &str) -> Option<&str> {
    until_quote(text.strip_prefix(" \"")?).map(|(_, rest)| rest)
}

/// Skips a space, and then digits or the dash that stands for none.
fn after_number(text: &str) -> Option<&str> {
    let text = text.strip_prefix(' ')?;
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    if digits > 0 { Some(&text[digits..]) } else { text.strip_prefix('-') }
}

/// The target of `METHOD target [HTTP/version]`, without its query.
fn path_of(request: &str) -> String {
    let is_method =
        |word: &str| word.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'-');
    let target = match request.split_once(' ') {
        Some((method, rest)) if is_method(method) && !rest.starts_with("HTTP/") => rest,
        _ => return String::new(),
    };
    let target = match target.rsplit_once(' ') {
        Some((target, version)) if version.starts_with("HTTP/") => target,
        _ => target,
    };
    let path = target.split_once('?').map_or(target, |(path, _)| path).trim_ascii();
    if path.contains('\\') { path.replace("\\\"", "\"").replace("\\\\", "\\") } else { path.into() }
}
