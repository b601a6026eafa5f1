//! The input that several examples share.

use forebay::{Job, Stream, Time, seconds};
use serde::{Deserialize, Serialize};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Text that is stored inline up to 24 bytes, so that an event changes workers with no allocation.
pub type Name = compact_str::CompactString;

#[derive(Clone, Serialize, Deserialize)]
pub struct Event {
    pub id: i64,
    pub time: Time,
    pub user: Name,
    pub item: Option<Name>,
    pub amount: i64,
}

/// The events of `--input`, which may be up to five seconds out of order.
pub fn read(job: &Job) -> Stream<Event> {
    job.read::<Event>("events", job.input()).event_time(|event| event.time, seconds(5))
}
