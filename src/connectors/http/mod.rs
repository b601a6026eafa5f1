//! An HTTP endpoint as a sink: what the user states about it, and the rows that wait for it.

mod delivery;
mod endpoint;
mod flags;
mod reply;

use std::time::Duration;

use forebay_files::RowWriter;
use serde::{Deserialize, Serialize};

use crate::{
    Data, Error, ExistingOutput, Guarantee, Id, PartId, Result, Sink, SinkContext, SinkWriter,
};
use delivery::Delivery;
use endpoint::Endpoint;

const MOST_AT_ONCE: usize = 256;

/// Posts each result as JSON once it is committed, at least once, with an idempotency key.
///
/// A result has the same key however often it is sent, and no other result has that key. See
/// `docs/connectors.md`.
#[must_use]
pub struct HttpSink {
    stated: Stated,
    /// There once the sink has been checked.
    delivery: Option<Delivery>,
}

/// The URL and the headers may hold secrets, so this cannot be printed.
#[derive(Clone)]
struct Stated {
    url: String,
    headers: Vec<(String, String)>,
    key_header: String,
    timeout: Duration,
    concurrency: usize,
    batch: Option<usize>,
    accepted: Vec<u16>,
}

impl HttpSink {
    /// Posts to an `http://` or `https://` URL. Mistakes show when the job starts.
    pub fn new(url: impl Into<String>) -> Self {
        let stated = Stated {
            url: url.into(),
            headers: Vec::new(),
            key_header: "Idempotency-Key".into(),
            timeout: Duration::from_secs(30),
            concurrency: 1,
            batch: None,
            accepted: Vec::new(),
        };
        Self { stated, delivery: None }
    }

    /// Adds a header to each request. Its value is never shown or stored.
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.stated.headers.push((name.into(), value.into()));
        self
    }

    /// The header that carries the key, in place of `Idempotency-Key`.
    pub fn key_header(mut self, name: &str) -> Self {
        self.stated.key_header = name.into();
        self
    }

    /// How long a request may take before it is sent again. The default is 30 seconds.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.stated.timeout = timeout;
        self
    }

    /// How many requests may be under way, up to 256. Only the default of 1 keeps their order.
    pub fn concurrency(mut self, requests: usize) -> Self {
        self.stated.concurrency = requests;
        self
    }

    /// Sends up to this many results in a request, as an array of `{"key": …, "event": …}`.
    pub fn batch(mut self, results: usize) -> Self {
        self.stated.batch = Some(results);
        self
    }

    /// Takes this status for success too, such as 409 from a receiver that answers a repeated key so.
    pub fn accept(mut self, status: u16) -> Self {
        self.stated.accepted.push(status);
        self
    }
}

impl<T: Data> Sink<T> for HttpSink {
    type Writer = HttpWriter;
    const KEEPS_ORDER: bool = true;

    fn guarantee(&self) -> Guarantee {
        Guarantee::AtLeastOnce
    }

    fn writer(&mut self, context: &SinkContext) -> Result<HttpWriter> {
        let (generation, json) = (context.generation(), RowWriter::json_lines());
        Ok(HttpWriter { generation, json, lines: Vec::new() })
    }

    fn check(&mut self, context: &SinkContext) -> Result<()> {
        let Stated { concurrency, batch, timeout, .. } = self.stated;
        if !(1..=MOST_AT_ONCE).contains(&concurrency) || batch == Some(0) || timeout.is_zero() {
            return Err(Error::usage(format_args!(
                "an HTTP sink needs a concurrency from 1 to {MOST_AT_ONCE}, and a batch and a timeout above 0"
            )));
        }
        let endpoint = Endpoint::new(&self.stated, &context.name)?;
        if context.branch().is_some() && context.existing_output() != ExistingOutput::Append {
            return Err(Error::output(format_args!(
                "this state was restored or copied, so {} may already have results from after \
                 commit {}. They would be sent again, with new keys. Pass --existing-output append \
                 to accept that",
                endpoint.shown,
                context.epoch()
            )));
        }
        self.delivery = Some(Delivery::new(endpoint, &self.stated, context));
        Ok(())
    }

    fn publish(&mut self, id: PartId, part: HttpPart) -> Result<()> {
        let unchecked = || Error::usage("the sink must be checked before it is used");
        self.delivery.as_mut().ok_or_else(unchecked)?.publish(id, &part)
    }
}

#[doc(hidden)]
#[derive(Serialize, Deserialize)]
pub struct HttpPart {
    /// That of the run which made the part, since a restore may publish it under another.
    generation: u64,
    /// One JSON value a line.
    lines: String,
}

#[doc(hidden)]
pub struct HttpWriter {
    generation: u64,
    json: RowWriter,
    lines: Vec<u8>,
}

impl<T: Data> SinkWriter<T> for HttpWriter {
    type Part = HttpPart;

    fn write(&mut self, event: &T, _: Id) -> Result<()> {
        let start = self.lines.len();
        self.json.write(event, &mut self.lines).map_err(Error::refused)?;
        // JSON that an event holds as raw text may have line ends between its tokens.
        let end = self.lines.len() - 1;
        let line_ends = self.lines[start..end].iter_mut().filter(|byte| **byte == b'\n');
        line_ends.for_each(|byte| *byte = b' ');
        Ok(())
    }

    fn seal(&mut self) -> Result<Option<HttpPart>> {
        let lines = String::from_utf8(std::mem::take(&mut self.lines))?;
        Ok((!lines.is_empty()).then_some(HttpPart { generation: self.generation, lines }))
    }

    fn held_bytes(&self) -> usize {
        self.lines.len()
    }
}
