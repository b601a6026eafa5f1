//! Steps without state: one call per event, or per batch.

use std::rc::Rc;

use crate::api::output::Output;
use crate::event::{Event, Stamp};
use crate::runtime::edge::{Edge, Origin};
use crate::runtime::guard::{OrAbandon, guard, guard_plainly};
use crate::runtime::round::{Node, Round};
use crate::runtime::step::{Culprit, Step};
use crate::{Data, Error, Result, Transform};

/// Handles one batch of a stateless step.
pub(crate) trait Stage<T, U>: 'static {
    fn handle(
        &mut self,
        events: Vec<Event<T>>,
        origin: &mut Origin,
        out: &mut Output<U>,
    ) -> Result<()>;

    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}

pub(crate) struct TransformNode<T, U, S> {
    pub stage: S,
    pub out: Output<U>,
    /// Undistributed events go on only as far as a later `event_time` needs them to.
    pub drops_undistributed: bool,
    pub input: Edge<T>,
    pub output: Edge<U>,
}

impl<T: Data, U: Data, S: Stage<T, U>> Node for TransformNode<T, U, S> {
    fn run(&mut self, _: &mut Round<'_>) -> Result<()> {
        let mut batches = Vec::new();
        for mut batch in self.input.take() {
            self.out.step.order.set(batch.origin.order);
            if self.drops_undistributed {
                batch.events.retain(|event| event.stamp.distribute);
            }
            self.out.reserve(batch.events.len());
            self.stage.handle(batch.events, &mut batch.origin, &mut self.out)?;
            batches.push(self.out.take_batch(batch.origin)?);
        }
        self.output.send(batches, self.input.watermark());
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        self.stage.close()
    }
}

/// Calls `call` once per event. A call that fails leaves no output.
#[inline]
fn each_event<T: Data, U: Data>(
    events: Vec<Event<T>>,
    origin: &mut Origin,
    out: &mut Output<U>,
    mut call: impl FnMut(T, &mut Output<U>) -> Result<()>,
) -> Result<()> {
    let (diverts, mut events) = (out.step.diverts(), events.into_iter());
    let (mut spare, mut start) = (None, out.position());
    // One guard serves until a call fails, since each would copy its event twice.
    while let Err(failure) = guard(|| {
        while let Some(next) = events.as_slice().first() {
            start = out.position();
            out.begin(next.stamp);
            if diverts {
                // An event that cannot be copied cannot be set aside either.
                spare = Some(guard_plainly(|| Ok(next.value.clone())).or_abandon());
            }
            events.next().map_or(Ok(()), |event| call(event.value, out))?;
        }
        Ok(())
    }) {
        out.rewind(start);
        origin.rejected.extend(out.cause.id.position());
        out.step.reject(Culprit::event(out.cause, spare.take().as_ref()), failure)?;
    }
    Ok(())
}

pub(crate) struct Rows<F>(pub F);

impl<F> Rows<F> {
    pub fn open<T>(mut transform: F, step: &Rc<Step>) -> Result<Self>
    where
        F: Transform<T>,
    {
        guard_plainly(|| transform.open(&step.worker_info()))?;
        Ok(Self(transform))
    }
}

impl<T: Data, F: Transform<T>> Stage<T, F::Output> for Rows<F> {
    fn handle(
        &mut self,
        events: Vec<Event<T>>,
        origin: &mut Origin,
        out: &mut Output<F::Output>,
    ) -> Result<()> {
        each_event(events, origin, out, |value, out| self.0.on_event(value, out))
    }

    fn close(&mut self) -> Result<()> {
        self.0.close()
    }
}

/// Maps a whole batch to as many outputs.
pub(crate) struct Batches<F>(pub F);

impl<T: Data, U: Data, F: FnMut(Vec<T>) -> Result<Vec<U>> + 'static> Stage<T, U> for Batches<F> {
    fn handle(
        &mut self,
        events: Vec<Event<T>>,
        origin: &mut Origin,
        out: &mut Output<U>,
    ) -> Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        let mut call = |values: Vec<T>| {
            let given = values.len();
            let outputs = self.0(values)?;
            if outputs.len() != given {
                let cause = format_args!(
                    "map_batch gave {} outputs for {given} events, and must give one each",
                    outputs.len()
                );
                crate::runtime::guard::abandon(Error::usage(cause));
            }
            Ok(outputs)
        };
        let spare = out.step.diverts().then(|| events.clone());
        let (stamps, values): (Vec<Stamp>, Vec<T>) =
            events.into_iter().map(|event| (event.stamp, event.value)).unzip();
        match (guard(|| call(values)), spare) {
            (Ok(outputs), _) => {
                for (stamp, value) in stamps.into_iter().zip(outputs) {
                    out.begin(stamp);
                    out.emit(value);
                }
                Ok(())
            }
            (Err(_), Some(events)) => each_event(events, origin, out, |value, out| {
                call(vec![value])?.into_iter().for_each(|value| out.emit(value));
                Ok(())
            }),
            (Err(failure), None) => out.step.reject(Culprit::<T>::batch(stamps[0]), failure),
        }
    }
}
