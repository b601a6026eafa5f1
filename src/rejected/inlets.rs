//! Where fed records enter a worker's steps.

use std::any::type_name;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use crate::connectors::feed::Mended;
use crate::event::{Event, Stamp};
use crate::runtime::edge::{Batch, Edge, Origin};
use crate::{Data, Result};

/// A step's input, whatever its type.
trait Inlet {
    fn takes(&self) -> &'static str;
    fn put(&self, stamp: Stamp, encoded: &[u8]) -> Result<()>;
    fn is_drained(&self) -> bool;
}

impl<T: Data> Inlet for Edge<T> {
    fn takes(&self) -> &'static str {
        type_name::<T>()
    }

    fn put(&self, stamp: Stamp, encoded: &[u8]) -> Result<()> {
        let partition = stamp.id.record().map_or(0, |(_, partition, _)| partition);
        let origin = Origin { partition, read: 1, is_fed: true, ..Origin::default() };
        let events = vec![Event { stamp, value: forebay_value::decode(encoded)? }];
        self.feed(Batch { origin, events });
        Ok(())
    }

    fn is_drained(&self) -> bool {
        !self.has_fed()
    }
}

#[derive(Default)]
pub(crate) struct Inlets {
    steps: RefCell<HashMap<String, Box<dyn Inlet>>>,
    /// By source, the records that it is to read again.
    mended: RefCell<HashMap<String, Vec<Mended>>>,
    /// Sources wait meanwhile, so that no watermark moves. It is the same on all workers.
    pub is_feeding: Cell<bool>,
}

impl Inlets {
    /// Lets what `step` rejects enter at `input`. A step of several nodes names its first.
    pub fn open<T: Data>(&self, step: &str, input: &Edge<T>) {
        self.steps.borrow_mut().entry(step.into()).or_insert_with(|| Box::new(input.clone()));
    }

    pub fn open_source(&self, source: &str) {
        self.mended.borrow_mut().entry(source.into()).or_default();
    }

    /// Whether a value that `step` has rejected is one of its inputs, and not something made of them.
    pub fn takes<T>(&self, step: &str) -> bool {
        self.steps.borrow().get(step).is_some_and(|inlet| inlet.takes() == type_name::<T>())
    }

    pub fn has_step(&self, step: &str) -> bool {
        self.steps.borrow().contains_key(step)
    }

    pub fn has_source(&self, source: &str) -> bool {
        self.mended.borrow().contains_key(source)
    }

    pub fn put_event(&self, step: &str, stamp: Stamp, encoded: &[u8]) -> Result<()> {
        let steps = self.steps.borrow();
        steps.get(step).ok_or_else(crate::Error::unlike_jobs)?.put(stamp, encoded)
    }

    pub fn put_mended(&self, source: &str, record: Mended) {
        self.mended.borrow_mut().entry(source.into()).or_default().push(record);
    }

    pub fn take_mended(&self, source: &str) -> Vec<Mended> {
        self.mended.borrow_mut().get_mut(source).map(std::mem::take).unwrap_or_default()
    }

    pub fn is_drained(&self) -> bool {
        self.steps.borrow().values().all(|inlet| inlet.is_drained())
            && self.mended.borrow().values().all(Vec::is_empty)
    }
}
