//! Standard output as a sink.

use std::fmt::Display;
use std::io::Write;

use super::render::{MakeRender, Render};
use crate::{Data, Error, Guarantee, Id, PartId, Result, Sink, SinkContext, SinkWriter};

/// Prints results once they are committed. After a crash, the last commit's may be printed again.
pub struct Stdout<T>(MakeRender<T>);

impl<T: Data> Stdout<T> {
    /// One JSON value a line.
    pub fn json_lines() -> Self {
        Self(Render::json_lines)
    }

    /// One line for each event as it displays.
    pub fn text() -> Self
    where
        T: Display,
    {
        Self(Render::text)
    }
}

impl<T: Data> Sink<T> for Stdout<T> {
    type Writer = Lines<T>;

    fn guarantee(&self) -> Guarantee {
        Guarantee::AtLeastOnce
    }

    fn writer(&mut self, _: &SinkContext) -> Result<Lines<T>> {
        Ok(Lines { render: self.0(), text: Vec::new() })
    }

    fn publish(&mut self, _: PartId, part: String) -> Result<()> {
        let mut out = std::io::stdout().lock();
        let printed = out.write_all(part.as_bytes()).and_then(|()| out.flush());
        printed.map_err(|error| Error::output(format_args!("cannot print: {error}")))
    }
}

#[doc(hidden)]
pub struct Lines<T> {
    render: Render<T>,
    text: Vec<u8>,
}

impl<T: Data> SinkWriter<T> for Lines<T> {
    type Part = String;

    fn write(&mut self, event: &T, _: Id) -> Result<()> {
        self.render.write(event, &mut self.text)
    }

    fn seal(&mut self) -> Result<Option<String>> {
        Ok(Some(String::from_utf8(std::mem::take(&mut self.text))?).filter(|text| !text.is_empty()))
    }

    fn held_bytes(&self) -> usize {
        self.text.len()
    }
}
