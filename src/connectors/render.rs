//! Events as the rows of a file.

use std::fmt::Display;
use std::io::Write;

use forebay_files::RowWriter;
use serde::Serialize;

use crate::{Error, Result};

pub(super) struct Render<T> {
    rows: RowWriter,
    write: fn(&mut RowWriter, &T, &mut Vec<u8>) -> Result<()>,
}

/// Makes a [`Render`] for each worker.
pub(super) type MakeRender<T> = fn() -> Render<T>;

impl<T: Serialize> Render<T> {
    pub fn json_lines() -> Self {
        Self {
            rows: RowWriter::json_lines(),
            write: |rows, event, out| rows.write(event, out).map_err(Error::refused),
        }
    }

    pub fn csv() -> Self {
        Self::of(RowWriter::csv())
    }

    pub fn of(rows: RowWriter) -> Self {
        Self { rows, ..Self::json_lines() }
    }
}

impl<T: Display> Render<T> {
    pub fn text() -> Self {
        let write = |_: &mut RowWriter, event: &T, out: &mut Vec<u8>| Ok(writeln!(out, "{event}")?);
        Self { rows: RowWriter::json_lines(), write }
    }
}

impl<T> Render<T> {
    #[inline]
    pub fn write(&mut self, event: &T, out: &mut Vec<u8>) -> Result<()> {
        (self.write)(&mut self.rows, event, out)
    }

    pub fn held_bytes(&self) -> usize {
        self.rows.held_bytes()
    }

    pub fn end_file(&mut self, out: &mut Vec<u8>) -> Result<()> {
        self.rows.end_file(out).map_err(Error::output)
    }
}
