//! Rows as JSON Lines, or as CSV that is safe to open in a spreadsheet.

mod csv;
mod survey;

use serde::Serialize;

use crate::Error;

/// Formats rows, one line each.
pub struct RowWriter {
    table: Option<csv::Table>,
}

impl RowWriter {
    /// Writes each row as one line of JSON.
    pub fn json_lines() -> Self {
        Self { table: None }
    }

    /// Writes CSV. The first row of a file decides its columns.
    pub fn csv() -> Self {
        Self { table: Some(csv::Table::default()) }
    }

    /// Appends a row and its line end. A row that fails leaves `out` as it was.
    pub fn write<T: Serialize + ?Sized>(
        &mut self,
        row: &T,
        out: &mut Vec<u8>,
    ) -> Result<(), Error> {
        let start = out.len();
        let written = match &mut self.table {
            Some(table) => table.write(row, out),
            None => write_json(row, out).map(|()| out.push(b'\n')),
        };
        written.map_err(|cause| {
            out.truncate(start);
            Error::new(format_args!("a row cannot be written: {cause}"))
        })
    }

    /// Makes the next CSV row the first of a file, with the header before it.
    pub fn start_file(&mut self) {
        if let Some(table) = &mut self.table {
            table.start_file();
        }
    }
}

fn write_json<T: Serialize + ?Sized>(row: &T, out: &mut Vec<u8>) -> serde_json::Result<()> {
    let start = out.len();
    serde_json::to_writer(&mut *out, row)?;
    // serde_json writes NaN and infinity as null, so only a row with a null can hold one.
    let json = &out[start..];
    if memchr::memchr_iter(b'u', json).any(|at| json[at..].starts_with(b"ull")) {
        survey::check_finite(row)?;
    }
    Ok(())
}
