//! One handler in a job of its own.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use forebay_value::Time;

use super::{Emitted, Rig};
use crate::{Data, Files, Handler, KeyedStream, Result, Settings};

const INPUT: &str = "input";
const HANDLER: &str = "handler";
const OUTPUT: &str = "output";

/// Runs one handler. It is also a [`Rig`], for the clock, commits, crashes and finishing; there
/// its steps are named `input`, `handler` and `output`.
pub struct HandlerRig<K, T, H>(Rig, PhantomData<(K, T, H)>);

impl<K: Data, T: Data, H: Handler<K, T>> HandlerRig<K, T, H> {
    /// Runs a copy of `handler` on events keyed by `key_of`, in their order of arrival.
    pub fn new(key_of: fn(&T) -> K, handler: H) -> Result<Self>
    where
        H: Clone,
    {
        Self::with(Settings::new(), key_of, |keyed| keyed, move || handler.clone())
    }

    /// As [`new`](Self::new), with settings, step options such as time order, and a maker of handlers.
    pub fn with(
        settings: Settings,
        key_of: fn(&T) -> K,
        options: impl Fn(KeyedStream<K, T>) -> KeyedStream<K, T> + 'static,
        handler: impl Fn() -> H + 'static,
    ) -> Result<Self> {
        let rig = Rig::with_settings(settings, move |job| {
            options(job.read(INPUT, Files::stdin()).key_by(key_of))
                .process(HANDLER, handler())
                .write(OUTPUT, job.output());
            Ok(())
        });
        Ok(Self(rig?, PhantomData))
    }

    /// Gives the handler an event at a time. One before the watermark is late.
    pub fn push(&mut self, time: Time, event: T) -> Result<()> {
        self.0.push_at(INPUT, time, event)
    }

    /// Moves the watermark up to `time`.
    pub fn set_watermark(&mut self, time: Time) -> Result<()> {
        self.0.set_watermark(INPUT, time)
    }

    /// Commits, and takes the output since the last call.
    pub fn output(&mut self) -> Result<Vec<H::Output>> {
        self.0.output(OUTPUT)
    }

    /// Takes what the handler has emitted since the last call or start, with times and ids.
    pub fn emitted(&mut self) -> Result<Vec<Emitted<H::Output>>> {
        self.0.emitted(HANDLER)
    }

    /// Shows `look` a key's state.
    pub fn state<R>(&mut self, key: &K, look: impl FnOnce(&H::State) -> R) -> Result<R> {
        self.0.state(HANDLER, key, look)
    }

    /// How many keys have state or timers.
    pub fn key_count(&mut self) -> Result<usize> {
        self.0.key_count(HANDLER)
    }
}

impl<K, T, H> Deref for HandlerRig<K, T, H> {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.0
    }
}

impl<K, T, H> DerefMut for HandlerRig<K, T, H> {
    fn deref_mut(&mut self) -> &mut Rig {
        &mut self.0
    }
}
