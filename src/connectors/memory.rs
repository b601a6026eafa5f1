//! A list in memory as a sink.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::runtime::shared::lock;
use crate::{Buffer, Data, Guarantee, PartId, Result, Sink, SinkContext};

/// Collects committed results in memory. Its clones share one list.
///
/// It is exactly once for as long as it lives, across runs of the same state too.
pub struct MemorySink<T> {
    shared: Arc<Mutex<Collected<T>>>,
    /// The job and step that this clone serves.
    serves: (u64, u32),
}

struct Collected<T> {
    events: Vec<T>,
    published: HashMap<(u64, u32), PartId>,
}

impl<T> MemorySink<T> {
    /// An empty sink.
    pub fn new() -> Self {
        Self {
            shared: Arc::new(Mutex::new(Collected {
                events: Vec::new(),
                published: HashMap::new(),
            })),
            serves: (0, 0),
        }
    }

    /// Takes the results that have been committed since the last call.
    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut lock(&self.shared).events)
    }
}

impl<T> Default for MemorySink<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Clone for MemorySink<T> {
    fn clone(&self) -> Self {
        Self { shared: self.shared.clone(), serves: self.serves }
    }
}

impl<T: Data> Sink<T> for MemorySink<T> {
    type Writer = Buffer<T>;

    fn guarantee(&self) -> Guarantee {
        Guarantee::ExactlyOnce
    }

    fn writer(&mut self, _: &SinkContext) -> Result<Buffer<T>> {
        Ok(Buffer::default())
    }

    fn open(&mut self, context: &SinkContext) -> Result<()> {
        self.serves = (context.job() ^ context.generation(), context.step);
        Ok(())
    }

    fn publish(&mut self, id: PartId, mut part: Vec<T>) -> Result<()> {
        let mut collected = lock(&self.shared);
        if collected.published.get(&self.serves).is_none_or(|last| *last < id) {
            collected.published.insert(self.serves, id);
            collected.events.append(&mut part);
        }
        Ok(())
    }
}
