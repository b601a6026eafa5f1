//! Sends a committed part's rows, and remembers how far it got while the receiver is failing.
//!
//! A row's key comes from its place in the commit. A committed part is never made again, so its
//! places outlast kills and changes of workers, even where a replay would give other results.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Mutex;
use std::time::Duration;

use forebay_value::{Time, Uuid, hash_key};
use serde_json::value::RawValue;

use super::endpoint::Endpoint;
use super::reply::Reply;
use super::{HttpPart, Stated};
use crate::runtime::shared::lock;
use crate::{Error, OnError, PartId, Result, SinkContext};

/// The wait after a failure, while other requests succeed.
const BREATH: Duration = Duration::from_millis(50);
/// A batch ends once it is this large, which few receivers find too much.
const LARGEST_BATCH: usize = 1 << 20;

pub(super) struct Delivery {
    endpoint: Endpoint,
    context: SinkContext,
    concurrency: usize,
    batch: Option<usize>,
    /// Of a part that is not yet all sent.
    unfinished: Option<(PartId, Progress)>,
}

#[derive(Default)]
struct Progress {
    /// The requests still to make, each by the start and the end of its rows.
    unsent: BTreeSet<(usize, usize)>,
    refused: Vec<(usize, String)>,
    /// While one of these is set, no request starts.
    fatal: Option<String>,
    passing: Option<String>,
    not_before: Option<Time>,
    /// Whether the receiver has settled a request since the last failure.
    has_advanced: bool,
}

/// A part, as it is being sent.
struct Sending<'a> {
    id: PartId,
    generation: u64,
    rows: Vec<&'a str>,
}

impl Delivery {
    pub fn new(endpoint: Endpoint, stated: &Stated, context: &SinkContext) -> Self {
        let (concurrency, batch) = (stated.concurrency, stated.batch);
        Self { endpoint, context: context.clone(), concurrency, batch, unfinished: None }
    }

    pub fn publish(&mut self, id: PartId, part: &HttpPart) -> Result<()> {
        let sending =
            Sending { id, generation: part.generation, rows: part.lines.lines().collect() };
        let progress = Mutex::new(match self.unfinished.take() {
            Some((unfinished, progress)) if unfinished == id => progress,
            _ => Progress { unsent: self.requests(&sending.rows), ..Progress::default() },
        });
        let sent = self.send_all(&sending, &progress);
        let mut progress = std::mem::take(&mut *lock(&progress));
        if sent.is_err() {
            self.unfinished = Some((id, progress));
            return sent;
        }
        progress.refused.sort();
        let row =
            |(index, cause)| Ok((serde_json::from_str::<&RawValue>(sending.rows[index])?, cause));
        let refused = progress.refused.into_iter().map(row).collect::<Result<Vec<_>>>()?;
        self.context.refuse(id, refused)
    }

    fn requests(&self, rows: &[&str]) -> BTreeSet<(usize, usize)> {
        let (mut requests, mut start, mut bytes) = (BTreeSet::new(), 0, 0);
        for (row, end) in rows.iter().zip(1..) {
            bytes += row.len();
            if end - start == self.batch.unwrap_or(1) || bytes >= LARGEST_BATCH || end == rows.len()
            {
                requests.insert((start, end));
                (start, bytes) = (end, 0);
            }
        }
        requests
    }

    /// Goes on by itself while the receiver takes some rows. Otherwise the engine's backoff does.
    fn send_all(&self, sending: &Sending, shared_progress: &Mutex<Progress>) -> Result<()> {
        let shared = &self.context.shared;
        let clock = &shared.environment.clock;
        loop {
            let mut progress = lock(shared_progress);
            if progress.not_before.is_none_or(|time| clock.now() >= time) {
                (progress.passing, progress.not_before, progress.has_advanced) =
                    (None, None, false);
                let helpers = self.concurrency.min(progress.unsent.len()).saturating_sub(1);
                drop(progress);
                std::thread::scope(|scope| {
                    for _ in 0..helpers {
                        scope.spawn(|| self.send_some(sending, shared_progress));
                    }
                    self.send_some(sending, shared_progress);
                });
                progress = lock(shared_progress);
            }
            if let Some(cause) = progress.fatal.take() {
                return Err(Error::output(cause));
            }
            match &progress.passing {
                Some(cause) if !self.stops_at_refusal(&progress) => {
                    let is_pausing = shared.settings.control.is_pausing();
                    if !progress.has_advanced || progress.not_before.is_some() || is_pausing {
                        return Err(Error::passing(cause));
                    }
                    clock.sleep(BREATH);
                }
                _ => return Ok(()),
            }
        }
    }

    fn stops_at_refusal(&self, progress: &Progress) -> bool {
        !progress.refused.is_empty() && self.context.shared.settings.on_error != OnError::Divert
    }

    fn send_some(&self, sending: &Sending, progress: &Mutex<Progress>) {
        let next = || {
            let mut progress = lock(progress);
            let has_failed = progress.fatal.is_some() || progress.passing.is_some();
            if has_failed || self.stops_at_refusal(&progress) {
                None
            } else {
                progress.unsent.pop_first()
            }
        };
        while let Some((start, end)) = next() {
            let reply = self.send(sending, start..end);
            let mut progress = lock(progress);
            progress.has_advanced |= matches!(reply, Reply::Taken | Reply::Refused(_));
            match reply {
                Reply::Taken => {}
                Reply::Refused(cause) if end - start == 1 => progress.refused.push((start, cause)),
                // Halving finds the rows at fault, and each row keeps its key.
                Reply::Refused(_) => {
                    let middle = start.midpoint(end);
                    progress.unsent.extend([(start, middle), (middle, end)]);
                }
                Reply::Passing(cause, not_before) => {
                    progress.unsent.insert((start, end));
                    progress.passing = Some(cause);
                    progress.not_before = progress.not_before.max(not_before);
                }
                Reply::Fatal(cause) => {
                    progress.unsent.insert((start, end));
                    progress.fatal = Some(cause);
                }
            }
        }
    }

    fn send(&self, sending: &Sending, rows: Range<usize>) -> Reply {
        let now = || self.context.shared.environment.clock.now();
        let key = self.key(sending, rows.clone());
        if self.batch.is_none() {
            return self.endpoint.post(&key, sending.rows[rows.start], now);
        }
        let keyed = rows.map(|index| {
            let (key, event) = (self.key(sending, index..index + 1), sending.rows[index]);
            format!(r#"{{"key":"{key}","event":{event}}}"#)
        });
        self.endpoint.post(&key, &format!("[{}]", Vec::from_iter(keyed).join(",")), now)
    }

    /// A UUID of version 8, which is for keys that are made in a way of their own.
    fn key(&self, sending: &Sending, rows: Range<usize>) -> String {
        let (context, PartId { epoch, number }) = (&self.context, sending.id);
        let half = |half: u64| {
            let sink = [half, context.job(), sending.generation, context.step.into()];
            let place = [epoch, number, rows.start as u64, rows.end as u64];
            hash_key(
                [sink, place]
                    .map(|words| words.map(u64::to_le_bytes))
                    .as_flattened()
                    .as_flattened(),
            )
        };
        let bits = u128::from(half(0)) << 64 | u128::from(half(1));
        Uuid::from_u128(bits & !(0xf << 76 | 0x3 << 62) | 0x8 << 76 | 0x2 << 62).to_string()
    }
}
