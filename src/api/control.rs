//! A handle on a running job, for the program around it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::waiting::{Wait, Waiting};
use crate::runtime::shared::lock;
use crate::runtime::step::Step;
use crate::watch::board::Board;

type Listener = Box<dyn Fn(&str) + Send>;

/// Pauses a job from another thread, and hears its notices. Pass a clone to
/// [`Settings::control`](crate::Settings::control).
#[derive(Clone, Default)]
pub struct Control(Arc<Inner>, Option<Arc<Board>>);

#[derive(Default)]
struct Inner {
    pausing: Arc<AtomicBool>,
    records: AtomicU64,
    refused_rows: AtomicBool,
    /// Bytes done and in all, by source.
    bytes: Mutex<BTreeMap<u32, (u64, Option<u64>)>>,
    records_behind: Mutex<BTreeMap<u32, u64>>,
    waits: Mutex<BTreeMap<u32, Waiting>>,
    listener: Mutex<Option<Listener>>,
}

impl Control {
    /// A handle that no job has yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Asks the job to commit and return, with its windows and timers left open.
    pub fn pause(&self) {
        self.0.pausing.store(true, Relaxed);
    }

    /// Calls `listener` with each thing that the user should know, such as a skipped file.
    pub fn on_notice(&self, listener: impl Fn(&str) + Send + 'static) {
        *lock(&self.0.listener) = Some(Box::new(listener));
    }

    /// How many records this run has read so far.
    pub fn records_read(&self) -> u64 {
        self.0.records.load(Relaxed)
    }

    /// What keeps event time from moving on, in a sentence: the silent partition that holds the
    /// watermark, or the end of the input. `None` while there is input to read.
    pub fn waiting_for(&self) -> Option<String> {
        lock(&self.0.waits).values().filter_map(Waiting::reason).min().map(|(_, reason)| reason)
    }

    /// Records what a source waits for, and gives a notice if that has gone on for long.
    pub(crate) fn set_wait(&self, source: &Step, wait: Option<Wait>) {
        let notice = lock(&self.0.waits).entry(source.number).or_default().set(source, wait);
        notice.iter().for_each(|notice| self.notify(notice));
    }

    pub(crate) fn pause_flag(&self) -> Arc<AtomicBool> {
        self.0.pausing.clone()
    }

    pub(crate) fn is_pausing(&self) -> bool {
        self.0.pausing.load(Relaxed)
    }

    pub(crate) fn notify(&self, notice: &str) {
        self.board().inspect(|board| board.note(notice));
        lock(&self.0.listener).iter().for_each(|listener| listener(notice));
    }

    /// Whether a sink has set committed rows aside, which no commit's counts show.
    pub(crate) fn refused_rows(&self) -> &AtomicBool {
        &self.0.refused_rows
    }

    pub(crate) fn count_records(&self, records: u64) {
        self.0.records.fetch_add(records, Relaxed);
    }

    pub(crate) fn set_bytes(&self, source: u32, bytes: (u64, Option<u64>)) {
        lock(&self.0.bytes).insert(source, bytes);
    }

    #[cfg(feature = "kafka")]
    pub(crate) fn set_records_behind(&self, source: u32, records: u64) {
        lock(&self.0.records_behind).insert(source, records);
    }

    /// By source, the bytes and the records that are still to read, where they are known.
    pub(crate) fn behind(&self) -> (BTreeMap<u32, u64>, BTreeMap<u32, u64>) {
        let bytes = lock(&self.0.bytes).clone().into_iter();
        let bytes =
            bytes.filter_map(|(source, (done, total))| Some((source, total?.saturating_sub(done))));
        (bytes.collect(), lock(&self.0.records_behind).clone())
    }

    /// The same handle for one watched run. Several runs may share a handle, but not a board.
    pub(crate) fn with_board(&self, board: Arc<Board>) -> Self {
        Self(self.0.clone(), Some(board))
    }

    pub(crate) fn board(&self) -> Option<&Board> {
        self.1.as_deref()
    }

    /// Bytes done and in all, if every source knows its size.
    pub(crate) fn bytes(&self) -> Option<(u64, u64)> {
        let sources = lock(&self.0.bytes);
        let total = sources.values().map(|(_, total)| *total).sum::<Option<u64>>()?;
        (total > 0).then(|| (sources.values().map(|(done, _)| done).sum(), total))
    }
}
