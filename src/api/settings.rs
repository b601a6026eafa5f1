//! How a job is run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use forebay_files::ReadOptions;

use crate::connectors::url::{is_garbled_url, scheme_of};
use crate::state::key::GROUPS;
use crate::{Control, Error, Result};

/// What a job does at the end of its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AtEnd {
    /// Keeps a savepoint, then runs final visits, fires all timers and expires all entries.
    Finish,
    /// Commits and returns, with windows and timers left open.
    Pause,
    /// Waits for more.
    Follow,
}

/// What a job does with a record that cannot be read, handled or written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnError {
    /// Stops with a message. What was committed stays.
    Stop,
    /// Sets the record aside with its cause, and goes on.
    Divert,
}

/// What a sink does when it holds output that is not from this state's history.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExistingOutput {
    /// Refuses to start.
    Refuse,
    /// Deletes that output.
    Replace,
    /// Keeps it, and adds to it.
    Append,
}

/// The settings of a run. `docs/running.md` explains each under the flag of its name.
///
/// In place of the flags for reading and writing, an embedded job sets up its connectors, such as
/// [`Files`](crate::Files).
#[derive(Clone)]
#[must_use]
pub struct Settings {
    pub(crate) input: Option<PathBuf>,
    /// Set in place of the path. A URL may hold secrets, so it is never shown or stored.
    pub(crate) input_url: Option<String>,
    /// What to read when no input is named.
    pub(crate) sample: Option<(&'static str, &'static [u8])>,
    pub(crate) reading: ReadOptions,
    pub(crate) backfill: BackfillFlags,
    pub(crate) output: Option<PathBuf>,
    pub(crate) output_url: Option<String>,
    pub(crate) output_format: Option<String>,
    pub(crate) decimal_scale: Option<u32>,
    #[cfg_attr(not(feature = "http"), allow(dead_code))]
    pub(crate) post: PostFlags,
    pub(crate) aside: Option<PathBuf>,
    pub(crate) feed: Option<PathBuf>,
    pub(crate) state: Option<PathBuf>,
    pub(crate) cache: Option<PathBuf>,
    /// The file of all processes' addresses, and which of them this one is.
    pub(crate) hosts: Option<(PathBuf, usize)>,
    /// What else all processes must agree on, under its name in messages.
    pub(crate) alike: Vec<(String, String)>,
    pub(crate) peer_timeout: Duration,
    pub(crate) serve: Option<String>,
    pub(crate) json_log: bool,
    pub(crate) workers: Option<usize>,
    pub(crate) delay: Option<Duration>,
    pub(crate) commit_every: Duration,
    pub(crate) memory: usize,
    pub(crate) batch_size: Option<usize>,
    /// For handlers whose calls take a fixed time, which a smaller portion would not shorten.
    pub(crate) least_portion: usize,
    pub(crate) at_end: Option<AtEnd>,
    pub(crate) on_error: OnError,
    pub(crate) max_late: Option<f64>,
    pub(crate) max_rejected: Option<f64>,
    pub(crate) existing_output: ExistingOutput,
    pub(crate) savepoint: Option<String>,
    pub(crate) restore: Option<String>,
    pub(crate) keep_commits: Option<Duration>,
    pub(crate) flags: BTreeMap<String, Option<String>>,
    pub(crate) control: Control,
}

/// What to read before `--input`. The times are read once the time zone is known.
#[derive(Clone, Default)]
pub(crate) struct BackfillFlags {
    pub place: Option<PathBuf>,
    pub until: Option<String>,
    pub watermark: Option<String>,
}

/// How results are posted to an `--output` URL. Headers may hold secrets.
#[derive(Clone, Default)]
#[cfg_attr(not(feature = "http"), allow(dead_code))]
pub(crate) struct PostFlags {
    pub headers: Vec<String>,
    pub timeout: Option<Duration>,
    pub concurrency: Option<usize>,
    pub batch: Option<usize>,
    pub accepted: Vec<u16>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            input: None,
            input_url: None,
            sample: None,
            reading: ReadOptions::default(),
            backfill: BackfillFlags::default(),
            output: None,
            output_url: None,
            output_format: None,
            decimal_scale: None,
            post: PostFlags::default(),
            aside: None,
            feed: None,
            state: None,
            cache: None,
            hosts: None,
            alike: Vec::new(),
            peer_timeout: Duration::from_secs(10),
            serve: None,
            json_log: false,
            workers: None,
            delay: None,
            commit_every: Duration::from_secs(1),
            memory: 1 << 30,
            batch_size: None,
            least_portion: 1,
            at_end: None,
            on_error: OnError::Stop,
            max_late: None,
            max_rejected: None,
            existing_output: ExistingOutput::Refuse,
            savepoint: None,
            restore: None,
            keep_commits: None,
            flags: BTreeMap::new(),
            control: Control::new(),
        }
    }
}

impl Settings {
    /// The defaults: temporary state, one worker per core, and a commit each second.
    pub fn new() -> Self {
        Self::default()
    }

    /// The file, folder or URL that [`Job::input`](crate::Job::input) reads. `-` is standard input.
    pub fn input(self, place: impl Into<PathBuf>) -> Self {
        let (input, input_url) = path_or_url(place.into());
        Self { input, input_url, ..self }
    }

    /// The folder or URL that [`Job::output`](crate::Job::output) writes to. Without one, it prints.
    pub fn output(self, place: impl Into<PathBuf>) -> Self {
        let (output, output_url) = path_or_url(place.into());
        Self { output, output_url, ..self }
    }

    /// The folder for `late/` and `rejected/`. The default is the output folder, or else `aside/`
    /// in the state folder.
    pub fn aside(self, folder: impl Into<PathBuf>) -> Self {
        Self { aside: Some(folder.into()), ..self }
    }

    /// The folder or `s3://` URL where state is kept. Running again with the same one resumes.
    pub fn state(self, place: impl Into<PathBuf>) -> Self {
        Self { state: Some(place.into()), ..self }
    }

    /// The folder for this machine's copies of state that is on S3.
    pub fn cache(self, folder: impl Into<PathBuf>) -> Self {
        Self { cache: Some(folder.into()), ..self }
    }

    /// Makes this one process of several. `file` has one `host:port` a line, and `process` counts
    /// those lines from 0. All processes need the same `FOREBAY_SECRET` in their environment.
    pub fn hosts(self, file: impl Into<PathBuf>, process: usize) -> Self {
        Self { hosts: Some((file.into(), process)), ..self }
    }

    /// How long another process may be silent before this one stops.
    pub fn peer_timeout(self, peer_timeout: Duration) -> Self {
        Self { peer_timeout, ..self }
    }

    /// Serves metrics and a live page at `host:port`, or at a port on loopback.
    pub fn http(self, address: impl Into<String>) -> Self {
        Self { serve: Some(address.into()), ..self }
    }

    /// The number of worker threads, from 1 to 128. It may change between runs.
    pub fn workers(self, workers: usize) -> Self {
        Self { workers: Some(workers), ..self }
    }

    /// Overrides the delay of every source that has one.
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay: Some(delay), ..self }
    }

    /// The length of an epoch.
    pub fn commit_every(self, commit_every: Duration) -> Self {
        Self { commit_every, ..self }
    }

    /// The budget in bytes for state, timers and buffers.
    pub fn memory(self, memory: usize) -> Self {
        Self { memory, ..self }
    }

    /// About how many records a worker takes on at once. By default it adapts to the job's speed.
    pub fn batch_size(self, records: usize) -> Self {
        Self { batch_size: Some(records.max(1)), ..self }
    }

    /// What to do at the end of input. The default is to finish, or to follow a live source.
    pub fn at_end(self, at_end: AtEnd) -> Self {
        Self { at_end: Some(at_end), ..self }
    }

    /// What to do with bad input.
    pub fn on_error(self, on_error: OnError) -> Self {
        Self { on_error, ..self }
    }

    /// Feeds rejected records in again, each once, from a file that `forebay rejected export` wrote.
    pub fn feed(self, file: impl Into<PathBuf>) -> Self {
        Self { feed: Some(file.into()), ..self }
    }

    /// Fails the run if more than this share of records, from 0 to 1, is late.
    pub fn max_late(self, share: f64) -> Self {
        Self { max_late: Some(share), ..self }
    }

    /// Fails the run if more than this share of records, from 0 to 1, is rejected.
    pub fn max_rejected(self, share: f64) -> Self {
        Self { max_rejected: Some(share), ..self }
    }

    /// What sinks do with output that is not from this state's history.
    pub fn existing_output(self, existing_output: ExistingOutput) -> Self {
        Self { existing_output, ..self }
    }

    /// Keeps the commit at which this run pauses, or begins to finish, under a name.
    pub fn savepoint(self, name: impl Into<String>) -> Self {
        Self { savepoint: Some(name.into()), ..self }
    }

    /// Goes back to a savepoint by name, or to a kept commit by number or time.
    pub fn restore(self, point: impl Into<String>) -> Self {
        Self { restore: Some(point.into()), ..self }
    }

    /// Keeps commits for this long, to go back to. It is stored, and holds until it is set again.
    pub fn keep_commits(self, age: Duration) -> Self {
        Self { keep_commits: Some(age), ..self }
    }

    /// Sets one of the job's own flags, as [`Job::option`](crate::Job::option) and
    /// [`Job::switch`](crate::Job::switch) read them. A switch is on whatever its value.
    pub fn flag(mut self, name: &str, value: impl Into<String>) -> Self {
        self.flags.insert(name.into(), Some(value.into()));
        self
    }

    /// A handle by which to pause the job and hear its notices.
    pub fn control(self, control: Control) -> Self {
        Self { control, ..self }
    }

    pub(crate) fn prints(&self) -> bool {
        self.output.is_none() && self.output_url.is_none()
    }

    pub(crate) fn worker_count(&self) -> usize {
        let cores =
            || std::thread::available_parallelism().map_or(1, usize::from).min(usize::from(GROUPS));
        self.workers.unwrap_or_else(cores)
    }

    pub(crate) fn validate(&self) -> Result<()> {
        if !(1..=usize::from(GROUPS)).contains(&self.worker_count()) {
            return Err(Error::usage(format_args!("--workers must be from 1 to {GROUPS}")));
        }
        let paths = [
            ("--input", &self.input),
            ("--output", &self.output),
            ("--backfill", &self.backfill.place),
        ];
        for (flag, path) in paths {
            if path.as_ref().is_some_and(|path| is_garbled_url(&path.to_string_lossy())) {
                return Err(Error::usage(format_args!(
                    "{flag} is neither a path nor a URL. A URL begins as kafka:// does, with no quote or space before it"
                )));
            }
        }
        if let Some(output) = self.output.as_deref().filter(|output| is_meant_as_file(output)) {
            return Err(Error::usage(format_args!(
                "--output {} is named as a file is, but it is a folder, which gets STEP/part-* in \
                 the format of --output-format. Name it without the ending, or make the folder first",
                output.display()
            )));
        }
        if self.state.is_none() && (self.savepoint.is_some() || self.restore.is_some()) {
            return Err(Error::usage("--savepoint and --restore need --state"));
        }
        if self.state.is_none() && self.hosts.is_some() {
            return Err(Error::usage("--hosts needs --state: an s3:// URL, or a shared folder"));
        }
        if !(Duration::from_secs(1)..=crate::days(1)).contains(&self.peer_timeout) {
            return Err(Error::usage("--peer-timeout must be from 1s to 1d"));
        }
        match &self.savepoint {
            Some(name) if !is_plain_name(name) || !name.starts_with(char::is_alphabetic) => {
                Err(Error::usage(format_args!(
                    "the savepoint {name:?} needs another name: one that starts with a letter, and has only letters, digits, '-', '_' and '.'"
                )))
            }
            _ => Ok(()),
        }
    }
}

fn is_meant_as_file(output: &Path) -> bool {
    let ending = output.extension().and_then(|ending| ending.to_str()).unwrap_or_default();
    let is_data =
        ["csv", "tsv", "json", "jsonl", "parquet"].iter().any(|it| ending.eq_ignore_ascii_case(it));
    is_data && !forebay_store::is_s3(output) && !output.is_dir()
}

/// An `s3://` URL counts as a path: it names files, and holds no secret.
pub(crate) fn path_or_url(place: PathBuf) -> (Option<PathBuf>, Option<String>) {
    match place.to_str().filter(|text| scheme_of(text).is_some_and(|scheme| scheme != "s3")) {
        Some(url) => (None, Some(url.into())),
        None => (Some(place), None),
    }
}

/// Whether a name is safe as a file's name on any system.
pub(crate) fn is_plain_name(name: &str) -> bool {
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    plain && !name.is_empty() && !name.starts_with('.') && name.len() <= 100
}
