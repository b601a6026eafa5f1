//! The committer's side of a sink.

use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

use serde::de::DeserializeOwned;

use super::sink::{Guarantee, PartId, Sink, SinkContext};
use crate::commit::manifest::PartRecord;
use crate::runtime::shared::lock;
use crate::{Error, ErrorKind, Result};

/// A sink as the committer sees it, with its parts as stored.
pub(crate) trait Outlet: Send {
    fn guarantee(&self) -> Guarantee;
    fn check(&mut self, context: &SinkContext) -> Result<()>;
    fn open(&mut self, context: &SinkContext) -> Result<()>;
    /// Publishes all its parts of one commit. Unlike the others, it does its own retrying.
    fn publish(&mut self, context: &SinkContext, parts: &[PartRecord]) -> Result<()>;
    fn discard_uncommitted(&mut self) -> Result<()>;
}

struct SinkOutlet<S, T>(Arc<Mutex<S>>, PhantomData<fn(T)>);

pub(crate) fn outlet<T: 'static, S: Sink<T>>(sink: Arc<Mutex<S>>) -> Box<dyn Outlet> {
    Box::new(SinkOutlet(sink, PhantomData))
}

pub(crate) fn decode_part<P: DeserializeOwned>(epoch: u64, bytes: &[u8]) -> Result<P> {
    forebay_value::decode(bytes).map_err(|error| {
        Error::state(format_args!(
            "the output of commit {epoch} was prepared for another kind of sink ({error}). \
             Run once with the sink as it was, and let the job pause"
        ))
    })
}

fn of_output(error: Error) -> Error {
    if error.kind() == ErrorKind::Other { Error::output(error) } else { error }
}

impl<T, S: Sink<T>> Outlet for SinkOutlet<S, T> {
    fn guarantee(&self) -> Guarantee {
        lock(&self.0).guarantee()
    }

    fn check(&mut self, context: &SinkContext) -> Result<()> {
        lock(&self.0).check(context).map_err(of_output)
    }

    fn open(&mut self, context: &SinkContext) -> Result<()> {
        lock(&self.0).open(context).map_err(of_output)
    }

    fn publish(&mut self, context: &SinkContext, parts: &[PartRecord]) -> Result<()> {
        let (shared, place) = (&context.shared, context.place());
        let _shown = shared.settings.control.board().map(|board| board.publishing(context.step));
        for part in parts {
            let bytes = part.blob.read(&shared.objects)?;
            let id = PartId { epoch: part.epoch, number: part.number };
            shared.patiently(&place, || {
                lock(&self.0).publish(id, decode_part(id.epoch, &bytes)?).map_err(of_output)
            })?;
        }
        shared.patiently(&place, || lock(&self.0).flush().map_err(of_output))
    }

    fn discard_uncommitted(&mut self) -> Result<()> {
        lock(&self.0).discard_uncommitted().map_err(of_output)
    }
}
