//! Stateful stream processing in a library and a folder.
//!
//! Write a function that sees one event and that key's state. Forebay makes it durable,
//! exactly-once, event-time aware and parallel.
//!
//! ```no_run
//! use forebay::ValueState;
//!
//! fn main() -> std::process::ExitCode {
//!     forebay::main(|job| {
//!         job.read::<String>("lines", job.input())
//!             .flat_map("words", |line| line.split_whitespace().map(String::from).collect::<Vec<_>>())
//!             .key_by(|word| word.clone())
//!             .stateful_map("count", |_, word, count: &mut ValueState<u64>| {
//!                 *count.or_default() += 1;
//!                 (word, count.get().copied())
//!             })
//!             .write("results", job.output());
//!         Ok(())
//!     })
//! }
//! ```
//!
//! Start at [`Job`], [`Stream`] and [`Handler`]. The manual is in `docs/`.
//!
//! What this documentation shows keeps working in later versions. What it hides may change in any,
//! as may the crates `forebay-value`, `forebay-files` and `forebay-store` in all else that they have.

mod api;
mod cli;
mod commit;
mod connectors;
mod error;
mod event;
#[doc(hidden)]
pub mod host;
mod json;
#[cfg(doctest)]
mod manual;
mod operators;
mod rejected;
mod runtime;
mod shortening;
#[cfg(test)]
mod simulation;
mod state;
mod status;
mod steps;
mod stored;
mod summary;
pub mod testing;
mod watch;

pub use api::batch::Batch;
pub use api::context::Context;
pub use api::control::Control;
pub use api::feedback::Feedback;
pub use api::handler::{Handler, Timer, Transform, WorkerInfo};
pub use api::job::Job;
pub use api::keyed::KeyedStream;
pub use api::output::Output;
pub use api::settings::{AtEnd, ExistingOutput, OnError, Settings};
pub use api::stream::Stream;
pub use api::watermark::Watermark;
pub use cli::program::{Program, main};
pub use connectors::backfill::Backfill;
pub use connectors::feed::Readable;
pub use connectors::file_sink::FileSink;
pub use connectors::files::Files;
#[cfg(feature = "http")]
pub use connectors::http::HttpSink;
pub use connectors::iter::Iter;
#[cfg(feature = "kafka")]
pub use connectors::kafka;
pub use connectors::memory::MemorySink;
pub use connectors::sink::{
    Buffer, Guarantee, PartId, Sink, SinkContext, SinkWriter, SyncTask, Writable,
};
pub use connectors::source::{Read, Records, Source};
#[cfg(any(feature = "postgres", feature = "sqlite"))]
pub use connectors::sql;
pub use connectors::standard::{StandardInput, StandardOutput};
pub use connectors::stdout::Stdout;
pub use error::{Error, ErrorKind, Result};
pub use event::{Data, Id};
pub use forebay_files::Format;
pub use forebay_value::{
    Decimal, Error as ParseError, Time, Uuid, Value, days, hours, millis, minutes, parse_duration,
    seconds, ticks,
};
pub use operators::{aggregate, join, operator_state, outside, sketch, window};
pub use runtime::launch::run;
pub use state::{ExpiringMap, ListState, MapState, State, ValueState};
pub use stored::StoredState;
pub use summary::{Counts, Outcome, Summary};

/// How state is turned into bytes. Name one as a state's last type parameter.
pub mod codec {
    #[cfg(feature = "protobuf")]
    pub use forebay_value::Protobuf;
    #[cfg(feature = "yson")]
    pub use forebay_value::Yson;
    pub use forebay_value::{Native, Raw};
}

/// For the `state!` macro alone.
#[doc(hidden)]
pub mod __private {
    pub use crate::state::declare::{Binder, ColumnRef, Declarations};
}
