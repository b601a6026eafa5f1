//! Where a call puts its output.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use forebay_value::Time;

use crate::event::{Event, Id, Stamp};
use crate::runtime::edge::{Batch, Origin};
use crate::runtime::guard::abandon;
use crate::runtime::step::{Step, Traced};
use crate::{Data, Error, Result};

/// Takes the output of one call, and tells about its input.
pub struct Output<T> {
    pub(crate) step: Rc<Step>,
    pub(crate) cause: Stamp,
    emitted: u64,
    events: Vec<Event<T>>,
    /// Outputs dated too far before their cause, each with the earliest time allowed.
    late: Vec<(Event<T>, Time)>,
    /// Kept for the test rig alone.
    parents: Option<Vec<Id>>,
    in_source: bool,
    lag: Duration,
}

impl<T> Output<T> {
    /// Emits an event at the input's time.
    #[inline(always)]
    pub fn emit(&mut self, value: T) {
        let stamp = self.child(self.cause.time);
        self.push(stamp, value);
    }

    /// Emits an event at a time of its own.
    ///
    /// A time before the input's needs [`output_lag`](crate::KeyedStream::output_lag). Beyond that
    /// lag, the event is late and is set aside.
    pub fn emit_at(&mut self, time: Time, value: T) {
        let stamp = self.child(time);
        self.push_dated(stamp, value);
    }

    /// As [`emit_at`](Self::emit_at), for the `number`th result of two events. Its id derives from
    /// theirs, and so does not depend on which of them came last.
    pub fn emit_joined(&mut self, time: Time, (left, right): (Id, Id), number: u64, value: T) {
        let [origin, position, path] = right.to_words();
        let words = [origin, position, path, number].map(u64::to_le_bytes);
        let id = left.child(forebay_value::hash_key(words.as_flattened()));
        self.push_dated(Stamp { time, id, ..self.cause }, value);
    }

    fn push_dated(&mut self, stamp: Stamp, value: T) {
        let earliest = self.cause.time - self.lag;
        if stamp.time < earliest && !self.in_source {
            self.late.push((Event { stamp, value }, earliest));
        } else {
            self.push(stamp, value);
        }
    }

    /// Emits an event that moves its partition's mark and takes an id, but goes no further.
    ///
    /// Only a source function may do this: a step between `read` and `event_time`. Anywhere else
    /// it stops the job.
    pub fn emit_undistributed(&mut self, value: T) {
        if !self.in_source {
            abandon(Error::usage(
                "only a source function can emit an undistributed event. \
                 Move the step before event_time, or simply do not emit the event",
            ));
        }
        let stamp = self.child(self.cause.time);
        self.push(Stamp { distribute: false, ..stamp }, value);
    }

    /// The event time of the input.
    pub fn time(&self) -> Time {
        self.cause.time
    }

    /// The id of the input, from which its outputs' ids derive.
    pub fn id(&self) -> Id {
        self.cause.id
    }

    /// The name of the source partition that the input descends from, such as a file's path.
    pub fn partition(&self) -> Option<Arc<str>> {
        self.step.partition_of(self.cause.id)
    }

    #[inline]
    fn child(&mut self, time: Time) -> Stamp {
        let id = self.cause.id.child(self.emitted);
        self.emitted += 1;
        Stamp { time, id, ..self.cause }
    }

    #[inline(always)]
    fn push(&mut self, stamp: Stamp, value: T) {
        if let Some(parents) = &mut self.parents {
            parents.push(self.cause.id);
        }
        Event::push(&mut self.events, stamp, value);
    }

    #[inline]
    pub(crate) fn begin(&mut self, cause: Stamp) {
        (self.cause, self.emitted) = (cause, 0);
    }
}

impl<T: Data> Output<T> {
    pub(crate) fn new(step: Rc<Step>, in_source: bool, lag: Duration) -> Self {
        let parents = step.trace.as_ref().map(|_| Vec::new());
        Self {
            step,
            cause: Stamp::default(),
            emitted: 0,
            events: Vec::new(),
            late: Vec::new(),
            parents,
            in_source,
            lag,
        }
    }

    pub(crate) fn reserve(&mut self, events: usize) {
        self.events.reserve(events);
    }

    #[inline]
    pub(crate) fn position(&self) -> (usize, usize) {
        (self.events.len(), self.late.len())
    }

    /// Takes back all that was emitted since `position`.
    pub(crate) fn rewind(&mut self, (events, late): (usize, usize)) {
        self.events.truncate(events);
        self.late.truncate(late);
        self.parents.iter_mut().for_each(|parents| parents.truncate(events));
    }

    pub(crate) fn take_batch(&mut self, origin: Origin) -> Result<Batch<T>> {
        for (event, earliest) in self.late.drain(..) {
            self.step.tally.borrow_mut().late += 1;
            self.step.set_aside_late(&event, earliest);
        }
        if let (Some(parents), Some(trace)) = (&mut self.parents, &self.step.trace) {
            for (event, parent) in self.events.iter().zip(parents.drain(..)) {
                let mut value = Vec::new();
                forebay_value::encode(&event.value, &mut value)?;
                trace.borrow_mut().push(Traced { stamp: event.stamp, parent, value });
            }
        }
        Ok(Batch { origin, events: std::mem::take(&mut self.events) })
    }
}
