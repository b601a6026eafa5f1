//! The rows that record late and rejected input, so that none of it is lost.

use std::rc::Rc;

use forebay_files::RowWriter;
use forebay_value::Literal;
use serde::Serialize;

use super::edge::Edge;
use super::step::Step;
use crate::event::{Event, Stamp};
use crate::rejected::inlets::Inlets;
use crate::rejected::ticket::stamp_to_hex;

/// Where a worker's steps put what they set aside. Each edge ends in a sink.
#[derive(Clone)]
pub(crate) struct Aside {
    pub late: Edge<String>,
    pub rejected: Edge<String>,
    pub inlets: Rc<Inlets>,
}

/// A JSON object, built field by field.
pub(crate) struct AsideRow(Vec<u8>);

impl AsideRow {
    pub fn new() -> Self {
        Self(Vec::with_capacity(256))
    }

    pub fn with(mut self, name: &str, value: &(impl Serialize + ?Sized)) -> Self {
        self.try_field(name, value);
        self
    }

    /// Adds a user's value as JSON, or else in the native encoding, which holds what JSON cannot.
    pub fn with_event(mut self, value: &impl Serialize) -> Self {
        if self.try_field("event", value) {
            return self;
        }
        let mut bytes = Vec::new();
        match forebay_value::encode(value, &mut bytes) {
            Ok(()) => self.with("event_hex", &Literal::to_hex(&bytes)),
            Err(error) => self.with("event_error", &error.to_string()),
        }
    }

    /// Adds an event exactly as it was, if its step could be fed it again.
    pub fn with_encoded<T: Serialize>(self, step: &Step, stamp: Stamp, value: &T) -> Self {
        let mut bytes = Vec::new();
        if !step.aside.inlets.takes::<T>(&step.name)
            || forebay_value::encode(value, &mut bytes).is_err()
        {
            return self;
        }
        self.with("encoded", &format!("{}.{}", stamp_to_hex(stamp), Literal::to_hex(&bytes)))
    }

    pub fn with_original(self, bytes: &[u8], cut_short: bool) -> Self {
        let row = match std::str::from_utf8(bytes) {
            Ok(text) => self.with("original", text),
            Err(_) => self.with("original_hex", &Literal::to_hex(bytes)),
        };
        if cut_short { row.with("cut_short", &true) } else { row }
    }

    fn try_field(&mut self, name: &str, value: &(impl Serialize + ?Sized)) -> bool {
        let start = self.0.len();
        self.0.push(if start == 0 { b'{' } else { b',' });
        self.0.extend_from_slice([b"\"", name.as_bytes(), b"\":"].concat().as_slice());
        let written = RowWriter::json_lines().write(value, &mut self.0).is_ok();
        // The writer ends a row with a newline.
        self.0.truncate(if written { self.0.len() - 1 } else { start });
        written
    }

    pub fn send(mut self, to: &Edge<String>) {
        self.0.push(b'}');
        let value = String::from_utf8_lossy(&self.0).into_owned();
        to.push(Event { stamp: Stamp::default(), value });
    }
}
