//! Events as lines of a file.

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
        Self { rows: RowWriter::csv(), ..Self::json_lines() }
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

    pub fn start_file(&mut self) {
        self.rows.start_file();
    }
}
