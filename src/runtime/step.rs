//! A step's name, counts and failure handling on one worker.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use forebay_value::{Time, key_to_text};
use serde::Serialize;

use super::aside::{Aside, AsideRow};
use super::guard::Failure;
use super::shared::{Shared, lock};
use crate::event::{Event, Id, Stamp};
use crate::summary::Tally;
use crate::watch::pulse::Pulse;
use crate::{Error, OnError, Result, WorkerInfo};

/// What the test rig sees of one output.
pub(crate) struct Traced {
    pub stamp: Stamp,
    pub parent: Id,
    pub value: Vec<u8>,
}

pub(crate) struct Step {
    pub name: String,
    pub number: u32,
    pub worker: usize,
    pub shared: Arc<Shared>,
    pub aside: Aside,
    pub tally: RefCell<Tally>,
    /// The order of the batch at hand, to tell which of two workers' failures came first.
    pub order: Rc<Cell<u64>>,
    pub trace: Option<RefCell<Vec<Traced>>>,
    pub pulse: Pulse,
    /// Its time that the round's clock has left out.
    pub charged: Cell<Duration>,
}

/// The input of a call that failed.
pub(crate) struct Culprit<'a, T> {
    pub stamp: Stamp,
    pub key: Option<&'a [u8]>,
    /// "timer", "visit" or "batch", if it was no single event.
    pub call: Option<&'a str>,
    pub value: Option<&'a T>,
}

impl<'a, T> Culprit<'a, T> {
    pub fn event(stamp: Stamp, value: Option<&'a T>) -> Self {
        Self { stamp, key: None, call: None, value }
    }

    pub fn batch(stamp: Stamp) -> Self {
        Self { stamp, key: None, call: Some("batch"), value: None }
    }
}

/// How a message names a step. The engine's own are `$late` and `$rejected`.
pub(crate) fn place_of(step: &str) -> String {
    match step.strip_prefix('$') {
        Some(kind) => format!("{kind} records"),
        None => format!("step {step:?}"),
    }
}

impl Step {
    pub fn diverts(&self) -> bool {
        self.shared.settings.on_error == OnError::Divert
    }

    /// A copy to set aside if the call that takes `value` fails.
    #[inline]
    pub fn spare<T: Clone>(diverts: bool, value: &T) -> Option<T> {
        diverts.then(|| value.clone())
    }

    /// Counts as this step's what the round's clock takes for a wait: reading ahead, or a query.
    pub fn charge<T>(&self, work: impl FnOnce() -> T) -> T {
        let clock = &self.shared.environment.clock;
        let (began, result) = (clock.now(), self.pulse.within(self.number, work));
        self.charged.set(self.charged.get() + clock.now().since(began));
        result
    }

    pub fn worker_info(&self) -> WorkerInfo {
        WorkerInfo { index: self.worker, count: self.shared.workers }
    }

    pub fn place(&self) -> String {
        place_of(&self.name)
    }

    pub fn partition_of(&self, id: Id) -> Option<Arc<str>> {
        let (source, partition, _) = id.record()?;
        lock(&self.shared.partitions).get(&(source, partition)).cloned()
    }

    /// Stops the job, or sets the input aside, as `--on-error` says.
    #[cold]
    pub fn reject<T: Serialize>(&self, culprit: Culprit<'_, T>, failure: Failure) -> Result<()> {
        let place = self.locate(&culprit);
        let cause = match failure {
            Failure::Fatal(error) => return Err(error.at(place)),
            Failure::Input(error) => error.to_string(),
        };
        if !self.diverts() {
            return Err(Error::input(format_args!(
                "{place}: {}. Fix the cause and run again, or pass --on-error divert to set such input aside.",
                cause.trim_end_matches('.')
            )));
        }
        self.set_aside(&culprit, &cause);
        Ok(())
    }

    pub fn set_aside<T: Serialize>(&self, culprit: &Culprit<'_, T>, cause: &str) {
        self.tally.borrow_mut().failed += 1;
        let mut row = self.row(culprit.stamp).with("cause", cause);
        if let Some(key) = culprit.key {
            row = row.with("key", &forebay_value::decode_key::<forebay_value::Value>(key).ok());
        }
        if let Some(call) = culprit.call {
            row = row.with("call", call);
        }
        if let Some(value) = culprit.value {
            row = row.with_event(value).with_encoded(self, culprit.stamp, value);
        }
        row.send(&self.aside.rejected);
    }

    pub fn set_aside_late<T: Serialize>(&self, event: &Event<T>, mark: Time) {
        self.row(event.stamp).with("mark", &mark).with_event(&event.value).send(&self.aside.late);
    }

    fn row(&self, stamp: Stamp) -> AsideRow {
        let mut row = AsideRow::new().with("step", &self.name).with("id", &stamp.id.to_string());
        if let Some(partition) = self.partition_of(stamp.id) {
            row = row.with("partition", &*partition).with("position", &stamp.id.position());
        }
        row.with("time", &stamp.time)
    }

    fn locate<T>(&self, culprit: &Culprit<'_, T>) -> String {
        let mut place = self.place();
        if let Some((partition, position)) =
            self.partition_of(culprit.stamp.id).zip(culprit.stamp.id.position())
        {
            place = format!("{partition}:{position}: {place}");
        }
        if let Some(key) = culprit.key {
            place = format!("{place}, key {}", key_to_text(key));
        }
        if let Some(call) = culprit.call {
            place = format!("{place}, {call} at {}", culprit.stamp.time);
        }
        place
    }
}
