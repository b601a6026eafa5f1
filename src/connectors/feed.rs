//! A source as the engine sees it: numbered partitions, cut into pieces that any worker can decode.

use serde::{Deserialize, Serialize};

use super::backfill::Seam;
use super::source::Records;
use crate::runtime::step::Step;
use crate::{AtEnd, Result};

/// Decodes records. It runs outside the source's lock.
pub(crate) type Piece<T> = Box<dyn FnOnce(&mut Records<T>)>;

/// Decodes what [`Take::Packed`] gave for a partition, on any worker.
pub(crate) type Unpack<T> = Box<dyn Fn(u32, Vec<u8>, &mut Records<T>, &Step) -> Result<()>>;

pub(crate) enum Take<T> {
    Piece(Piece<T>),
    /// A piece that another process can decode. Only a job of several processes gets these.
    Packed(Vec<u8>),
    /// The partition is known to have nothing more for now, so it may go idle.
    Waiting,
    /// It has or may have records that are not at hand, so it holds the watermark.
    #[cfg_attr(not(feature = "kafka"), allow(dead_code))]
    Fetching,
    /// It has no more for this run, and holds the watermark for the next.
    #[cfg_attr(not(feature = "kafka"), allow(dead_code))]
    Cutoff,
    End,
}

/// Runs on the commit thread once a commit is durable. It must not block.
pub(crate) type OnCommit = Box<dyn FnOnce() + Send>;

pub(crate) enum Change {
    /// The partition may have unread records.
    Ready {
        partition: u32,
        name: String,
    },
    Gone {
        partition: u32,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Unreadable {
    pub position: u64,
    pub place: Option<String>,
    pub cause: String,
    pub remedy: Option<String>,
    pub original: Vec<u8>,
    /// `original` may be only the start of the record.
    pub cut_short: bool,
    /// The whole partition is at fault, so setting records aside would not help.
    pub fatal: bool,
}

/// An unreadable record as the user has mended it.
#[derive(Clone)]
pub(crate) struct Mended {
    /// Its line in `--feed`.
    pub place: String,
    pub partition: u32,
    pub position: u64,
    pub bytes: Vec<u8>,
    /// Whether the bytes are UTF-8, whatever the source's encoding.
    pub is_text: bool,
}

pub(crate) trait Feed<T>: Send {
    fn open(
        &mut self,
        positions: Option<serde_json::Value>,
        at_end: AtEnd,
        step: &Step,
    ) -> Result<()>;
    fn scan(&mut self, step: &Step) -> Result<Vec<Change>>;
    /// Takes about `records` records, and exactly one if asked for one.
    fn take(&mut self, partition: u32, records: usize, step: &Step) -> Result<Take<T>>;
    /// Covers exactly the pieces taken so far.
    fn positions(&self) -> Result<serde_json::Value>;
    fn is_live(&self) -> bool;

    /// What decodes this source's packed pieces. It is asked of a feed that is not open.
    fn unpacker(&mut self, _step: &Step) -> Result<Option<Unpack<T>>> {
        Ok(None)
    }

    /// What decodes a mended record. `as_json` does, for a source that has no format of its own.
    fn reread(&mut self, _record: &Mended, as_json: Piece<T>) -> Result<Piece<T>> {
        Ok(as_json)
    }

    /// Whether a followed partition at its end goes on holding the watermark.
    fn holds_at_end(&self) -> bool {
        false
    }

    /// Whether a scan is due, even in a job that does not follow its input.
    fn wants_scan(&self) -> bool {
        false
    }

    /// Where it switches, if it is a backfill.
    fn seam(&self) -> Option<Seam> {
        None
    }

    /// What to do when the positions as they are now have been committed.
    fn on_commit(&self) -> Option<OnCommit> {
        None
    }

    /// Passes on progress and notices.
    fn report(&mut self, _step: &Step) {}
}

/// Something that [`Job::read`](crate::Job::read) takes: [`Files`](crate::Files), or any
/// [`Source`](crate::Source).
pub trait Readable<T> {
    #[doc(hidden)]
    fn into_feed(self) -> BoxedFeed<T>;
}

#[doc(hidden)]
pub struct BoxedFeed<T>(pub(crate) Box<dyn Feed<T>>);

impl<T> Readable<T> for BoxedFeed<T> {
    fn into_feed(self) -> Self {
        self
    }
}
