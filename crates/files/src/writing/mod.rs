//! Rows as JSON Lines, YSON, Parquet, or CSV that is safe to open in a spreadsheet.

mod csv;
mod survey;

use serde::Serialize;

use crate::{Error, quick};

/// Formats the rows of one file after another.
pub struct RowWriter(Style);

enum Style {
    JsonLines {
        /// Whether no row so far was missed by the quick writer, and yet could be written.
        is_usual: bool,
    },
    Csv(csv::Table),
    #[cfg(feature = "yson")]
    Yson {
        binary: bool,
    },
    #[cfg(feature = "parquet")]
    Parquet(crate::parquet::Gathered),
}

impl RowWriter {
    /// Writes each row as one line of JSON.
    pub fn json_lines() -> Self {
        Self(Style::JsonLines { is_usual: true })
    }

    /// Writes CSV. The first row of a file decides its columns.
    pub fn csv() -> Self {
        Self(Style::Csv(csv::Table::default()))
    }

    /// Writes a YSON list fragment. As text, each row is one line.
    #[cfg(feature = "yson")]
    pub fn yson(binary: bool) -> Self {
        Self(Style::Yson { binary })
    }

    /// Writes Parquet with the columns of `shape`. Decimals get `decimal_scale` digits after the
    /// point. The rows are held until [`end_file`](Self::end_file).
    #[cfg(feature = "parquet")]
    pub fn parquet(shape: &forebay_value::Shape, decimal_scale: u32) -> Self {
        Self(Style::Parquet(crate::parquet::Gathered::new(shape, decimal_scale)))
    }

    /// Appends a row and its line end. A row that fails leaves `out` as it was.
    pub fn write<T: Serialize + ?Sized>(
        &mut self,
        row: &T,
        out: &mut Vec<u8>,
    ) -> Result<(), Error> {
        let start = out.len();
        let written = match &mut self.0 {
            Style::JsonLines { is_usual } => {
                let written = match *is_usual && quick::write(row, out) {
                    true => Ok(()),
                    false => write_json(row, out).map(|()| *is_usual = false),
                };
                written.map(|()| out.push(b'\n')).map_err(unwritable)
            }
            Style::Csv(table) => table.write(row, out).map_err(unwritable),
            #[cfg(feature = "yson")]
            Style::Yson { binary } => forebay_value::write_yson(row, *binary, out)
                .map(|()| out.extend_from_slice(if *binary { b";" } else { b";\n" }))
                .map_err(unwritable),
            #[cfg(feature = "parquet")]
            Style::Parquet(rows) => rows.add(row).map_err(unwritable),
        };
        written.inspect_err(|_| out.truncate(start))
    }

    /// The size of the rows that wait for the end of their file.
    pub fn held_bytes(&self) -> usize {
        match &self.0 {
            #[cfg(feature = "parquet")]
            Style::Parquet(rows) => rows.held_bytes(),
            _ => 0,
        }
    }

    /// Appends what the file still lacks. The next row is the first of another file.
    #[cfg_attr(not(feature = "parquet"), allow(unused_variables, clippy::ptr_arg))]
    pub fn end_file(&mut self, out: &mut Vec<u8>) -> Result<(), Error> {
        if let Style::Csv(table) = &mut self.0 {
            table.start_file();
        }
        #[cfg(feature = "parquet")]
        if let Style::Parquet(rows) = &mut self.0 {
            let failed = |cause| Error::new(format_args!("a file cannot be written: {cause}"));
            rows.finish(out).map_err(failed)?;
        }
        Ok(())
    }
}

#[cold]
fn unwritable(cause: impl std::fmt::Display) -> Error {
    Error::new(format_args!("a row cannot be written: {cause}"))
}

#[inline(never)]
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
