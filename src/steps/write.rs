//! Hands events to a sink's writer, and the writer's sealed parts to the commit.

use std::rc::Rc;
use std::sync::Mutex;

use crate::commit::draft::Draft;
use crate::commit::manifest::{Blob, PartRecord};
use crate::connectors::sink::SinkWriter;
use crate::runtime::edge::Edge;
use crate::runtime::guard::{Failure, guard, guard_plainly};
use crate::runtime::round::{Node, Round};
use crate::runtime::shared::lock;
use crate::runtime::step::{Culprit, Step};
use crate::{Data, Error, ErrorKind, Result};

/// A writer that holds this much is sealed early, so that an epoch's output need not fit in memory.
pub(crate) const LARGEST_PART: usize = 4 << 20;

pub(crate) struct WriteNode<T, W> {
    step: Rc<Step>,
    writer: W,
    input: Edge<T>,
    /// Parts sealed in this epoch.
    sealed: u64,
}

impl<T: Data, W: SinkWriter<T>> WriteNode<T, W> {
    pub fn new(step: Rc<Step>, writer: W, input: Edge<T>) -> Self {
        Self { step, writer, input, sealed: 0 }
    }

    fn seal(&mut self, store: impl FnOnce(Vec<u8>) -> Result<Blob>) -> Result<()> {
        let Some(pending) = guard_plainly(|| self.writer.seal())? else { return Ok(()) };
        let mut bytes = Vec::new();
        forebay_value::encode(&pending, &mut bytes).map_err(Error::output)?;
        let (blob, shared) = (store(bytes)?, &self.step.shared);
        let number = self.sealed * shared.workers as u64 + self.step.worker as u64;
        self.sealed += 1;
        let (sync, mut draft) = (self.writer.take_sync(), lock(&shared.draft));
        let part = PartRecord { step: self.step.number, epoch: draft.epoch, number, blob };
        draft.output.push(part);
        draft.syncs.extend(sync);
        Ok(())
    }
}

impl<T: Data, W: SinkWriter<T>> Node for WriteNode<T, W> {
    fn run(&mut self, _: &mut Round<'_>) -> Result<()> {
        let mut written = 0;
        for batch in self.input.take() {
            self.step.order.set(batch.origin.order);
            for event in &batch.events {
                let failure = match guard(|| self.writer.write(&event.value, event.stamp.id)) {
                    Ok(()) => {
                        written += 1;
                        continue;
                    }
                    Err(Failure::Input(error)) if error.kind() == ErrorKind::Refused => {
                        Failure::Input(error)
                    }
                    Err(failure) => return Err(failure.into_error().at(self.step.place())),
                };
                self.step.reject(Culprit::event(event.stamp, Some(&event.value)), failure)?;
            }
            if self.writer.held_bytes() >= LARGEST_PART {
                let shared = self.step.shared.clone();
                self.seal(|bytes| Draft::write_blob(&shared.draft, &shared.objects, bytes))?;
            }
        }
        self.step.tally.borrow_mut().written += written;
        Ok(())
    }

    fn snapshot(&mut self, draft: &Mutex<Draft>) -> Result<()> {
        self.seal(|bytes| Ok(Draft::add_blob(draft, bytes)))?;
        self.sealed = 0;
        Ok(())
    }
}
