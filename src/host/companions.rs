//! What the `forebay` program needs, whose handlers run in other processes.

use std::path::PathBuf;

pub use forebay_store::is_s3;

pub use crate::cli::flags::{settings as standard_settings, standard as standard_flags};
pub use crate::cli::program::run_as_program;
pub use crate::connectors::standard::OutputPlace;
pub use crate::steps::upcoming::{Input, Upcoming};
pub use crate::watch::log::error as log_error;

use super::BoxedFeed;
use crate::{Data, Job, KeyedStream, Result, Settings};

/// Reads what `--input` would take. Files may be `live`.
pub fn read_place<T: Data>(job: &Job, place: PathBuf, live: bool) -> Result<BoxedFeed<T>> {
    crate::connectors::standard::read_place(place, live, &job.shared.settings)
}

/// Has each round take on at least this many records, however long that takes.
pub fn with_least_portion(settings: Settings, least_portion: usize) -> Settings {
    Settings { least_portion, ..settings }
}

/// What tells the job's user something, as a notice.
pub fn notifier(job: &Job) -> impl Fn(&str) + 'static {
    let control = job.shared.settings.control.clone();
    move |notice| control.notify(notice)
}

/// Lets the step call `Context::hold_watermark`.
pub fn with_holds<K, T>(mut keyed: KeyedStream<K, T>) -> KeyedStream<K, T> {
    keyed.options.has_holds = true;
    keyed
}

/// Has the job wait for the step's clock timers before it finishes.
pub fn awaiting_clock_timers<K, T>(mut keyed: KeyedStream<K, T>) -> KeyedStream<K, T> {
    keyed.options.awaits_clock = true;
    keyed
}
