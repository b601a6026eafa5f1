//! What a keyed call can do besides editing state: emit, set timers, and ask where it is.

use std::cell::OnceCell;
use std::ops::{Deref, DerefMut};

use forebay_value::{Time, decode_key};

use crate::runtime::guard::{Failure, OrAbandon, abandon, guard};
use crate::runtime::step::Culprit;
use crate::state::column::Link;
use crate::state::keyed::KeyTimers;
use crate::state::timers::{Wake, identity};
use crate::steps::process::Options;
use crate::{Data, Error, Output, Result};

/// Where the step stands.
pub(crate) struct Scene {
    pub watermark: Time,
    pub clock: Time,
    /// At the finish, event-time and clock timers beyond these are cut off.
    pub cutoffs: [Time; 2],
    in_time_order: bool,
    in_source: bool,
}

impl Scene {
    pub fn new(watermark: Time, options: &Options) -> Self {
        let Options { in_time_order, in_source, .. } = *options;
        Self { watermark, clock: Time::EPOCH, cutoffs: [Time::MAX; 2], in_time_order, in_source }
    }

    /// The earliest time at which a timer set by an event at `time` can run.
    #[inline]
    pub fn floor_for_event(&self, time: Time) -> Time {
        if self.in_time_order { time } else { self.watermark }
    }
}

/// The setting of one keyed call, with key `K` and output `O`. It is also the call's [`Output`].
pub struct Context<'a, K, O> {
    out: &'a mut Output<O>,
    timers: &'a mut KeyTimers,
    link: &'a Link,
    scene: &'a Scene,
    floor: Time,
    key: OnceCell<K>,
}

impl<'a, K, O> Context<'a, K, O> {
    #[inline]
    pub(crate) fn new(
        out: &'a mut Output<O>,
        timers: &'a mut KeyTimers,
        link: &'a Link,
        scene: &'a Scene,
        floor: Time,
    ) -> Self {
        Self { out, timers, link, scene, floor, key: OnceCell::new() }
    }

    #[cfg(any(feature = "postgres", feature = "sqlite"))]
    pub(crate) fn link(&self) -> &'a Link {
        self.link
    }

    /// The input's key.
    pub fn key(&self) -> &K
    where
        K: Data,
    {
        let decode = || {
            decode_key(&self.link.key().bytes).map_err(|error| Error::state(error).at("the key"))
        };
        self.key.get_or_init(|| decode().or_abandon())
    }

    // Through `DerefMut`, an argument could not read the context, as `ctx.emit(ctx.time())` does.

    /// As [`Output::emit`].
    #[inline]
    pub fn emit(&mut self, value: O) {
        self.out.emit(value);
    }

    /// As [`Output::emit_at`].
    #[inline]
    pub fn emit_at(&mut self, time: Time, value: O) {
        self.out.emit_at(time, value);
    }

    /// The time that the step has reached: no on-time event before it is still to come.
    pub fn watermark(&self) -> Time {
        self.scene.watermark
    }

    /// The wall clock, as of the start of this batch. The test rig controls it.
    pub fn clock(&self) -> Time {
        self.scene.clock
    }

    /// Sets a timer that fires when the watermark reaches `time`. A key has one per time.
    pub fn set_timer(&mut self, time: Time) {
        self.set(None, time, false);
    }

    /// Sets an event-time timer, in place of the key's pending one of that name.
    pub fn set_named_timer(&mut self, name: &str, time: Time) {
        self.set(Some(name), time, false);
    }

    /// Sets a timer that fires when the wall clock reaches `time`, in place of the key's pending
    /// one of that name.
    pub fn set_clock_timer(&mut self, name: &str, time: Time) {
        self.set(Some(name), time, true);
    }

    /// Cancels the timer that [`set_timer`](Self::set_timer) set for `time`, if it is pending.
    pub fn cancel_timer(&mut self, time: Time) {
        self.timers.event.cancel(&identity(None, time));
    }

    /// Cancels the event-time timer of that name, if it is pending.
    pub fn cancel_named_timer(&mut self, name: &str) {
        self.timers.event.cancel(&identity(Some(name), Time::MIN));
    }

    /// Cancels the clock timer of that name, if it is pending.
    pub fn cancel_clock_timer(&mut self, name: &str) {
        self.timers.clock.cancel(&identity(Some(name), Time::MIN));
    }

    /// For other languages: while the named timer is pending, the watermark of the step's output
    /// does not pass `time`. The step must have been given to `host::with_holds`.
    #[doc(hidden)]
    pub fn hold_watermark(&mut self, name: &str, by_clock: bool, time: Time) {
        let timers = if by_clock { &self.timers.clock } else { &self.timers.event };
        let (key, entry) = (self.link.key(), identity(Some(name), Time::MIN));
        let timer = Wake { key: key.bytes, state: timers.number(), entry };
        self.timers.new_holds.push((key.group, time, timer));
    }

    /// Runs a part of the call that may fail alone, such as one result among several.
    ///
    /// Under `--on-error divert`, its failure or panic is set aside, this gives `None`, and the
    /// call goes on. What the part did to state is not undone. Otherwise this gives its error.
    pub fn attempt<R>(&self, part: impl FnOnce() -> Result<R>) -> Result<Option<R>> {
        match guard(part) {
            Ok(result) => Ok(Some(result)),
            Err(Failure::Fatal(error)) => abandon(error),
            Err(Failure::Input(error)) if !self.out.step.diverts() => Err(error),
            Err(Failure::Input(error)) => {
                let (key, culprit) = (self.link.key(), Culprit::<()>::event(self.out.cause, None));
                let culprit = Culprit { key: Some(&key.bytes), ..culprit };
                self.out.step.set_aside(&culprit, &error.to_string());
                Ok(None)
            }
        }
    }

    fn set(&mut self, name: Option<&str>, time: Time, by_clock: bool) {
        if self.scene.in_source {
            abandon(Error::usage(
                "a source function cannot set timers. Set them in a keyed step after it",
            ));
        }
        let (timers, floor) = match by_clock {
            true => (&mut self.timers.clock, self.out.time()),
            false => (&mut self.timers.event, self.floor),
        };
        if time > self.scene.cutoffs[usize::from(by_clock)] {
            self.out.step.tally.borrow_mut().timers_cut_off += 1;
            return timers.cancel(&identity(name, time));
        }
        timers.set(identity(name, time), time, floor, self.out.cause.id);
    }
}

impl<K, O> Deref for Context<'_, K, O> {
    type Target = Output<O>;

    #[inline]
    fn deref(&self) -> &Output<O> {
        self.out
    }
}

impl<K, O> DerefMut for Context<'_, K, O> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Output<O> {
        self.out
    }
}
