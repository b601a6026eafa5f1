//! Files as a sink: each part is written under a hidden name, and renamed once it is committed.

use std::fmt::Display;
use std::io::Write;
use std::path::PathBuf;

use forebay_store::DiskWriter;
use forebay_value::Shape;

use super::output_folder::{OutputFolder, Takeover};
use super::render::Render;
use super::sink::SyncTask;
use crate::runtime::shared::Shared;
use crate::steps::write::LARGEST_PART;
use crate::{
    Data, Error, ExistingOutput, Guarantee, Id, PartId, Result, Sink, SinkContext, SinkWriter,
};

const WRITE_BYTES: usize = 256 << 10;
/// As Spark has it. That leaves 20 digits before the point.
const DECIMAL_SCALE: u32 = 18;
const LARGEST_DECIMAL_SCALE: u32 = 28;
/// Parquet and S3 gain from large files, so their rows are held this many times longer than other parts.
const HELD_FACTOR: usize = 4;

/// Writes files named `part-*` to a folder or an `s3://` prefix, exactly once. A file appears
/// whole, and never changes.
pub struct FileSink<T> {
    path: PathBuf,
    extension: &'static str,
    /// Given the rows' structure and the scale of decimals.
    render: fn(&Shape, u32) -> Render<T>,
    decimal_scale: Option<u32>,
    existing: Option<ExistingOutput>,
    checked: Option<(OutputFolder, Takeover)>,
}

impl<T: Data> FileSink<T> {
    /// One JSON value a line, in `*.jsonl`.
    pub fn json_lines(folder: impl Into<PathBuf>) -> Self {
        Self::new(folder.into(), "jsonl", |_, _| Render::json_lines())
    }

    /// CSV with a header, in `*.csv`. Text that a spreadsheet would run as a formula is defused.
    pub fn csv(folder: impl Into<PathBuf>) -> Self {
        Self::new(folder.into(), "csv", |_, _| Render::csv())
    }

    /// Parquet with a column for each field, in `*.parquet`. See `docs/files.md` for the types.
    #[cfg(feature = "parquet")]
    pub fn parquet(folder: impl Into<PathBuf>) -> Self {
        Self::new(folder.into(), "parquet", |shape, scale| {
            Render::of(forebay_files::RowWriter::parquet(shape, scale))
        })
    }

    /// How many of a Parquet decimal's 38 digits follow the point, up to 28. The default is
    /// `--decimal-scale`, or else 18. A decimal that does not fit is refused, never rounded.
    #[cfg(feature = "parquet")]
    #[must_use]
    pub fn decimal_scale(self, digits: u32) -> Self {
        Self { decimal_scale: Some(digits), ..self }
    }

    /// A YSON list fragment as text, one event a line, in `*.yson`.
    #[cfg(feature = "yson")]
    pub fn yson(folder: impl Into<PathBuf>) -> Self {
        Self::new(folder.into(), "yson", |_, _| Render::of(forebay_files::RowWriter::yson(false)))
    }

    /// A binary YSON list fragment, in `*.yson`.
    #[cfg(feature = "yson")]
    pub fn yson_binary(folder: impl Into<PathBuf>) -> Self {
        Self::new(folder.into(), "yson", |_, _| Render::of(forebay_files::RowWriter::yson(true)))
    }

    /// One line for each event as it displays, in `*.txt`.
    pub fn text(folder: impl Into<PathBuf>) -> Self
    where
        T: Display,
    {
        Self::new(folder.into(), "txt", |_, _| Render::text())
    }

    fn new(path: PathBuf, extension: &'static str, render: fn(&Shape, u32) -> Render<T>) -> Self {
        Self { path, extension, render, decimal_scale: None, existing: None, checked: None }
    }

    fn folder(&self, context: &SinkContext) -> Result<OutputFolder> {
        OutputFolder::new(&self.path, context, self.existing.unwrap_or(context.existing_output()))
    }

    fn checked(&self) -> Result<&(OutputFolder, Takeover)> {
        self.checked
            .as_ref()
            .ok_or_else(|| Error::usage("the sink must be checked before it is used"))
    }
}

impl FileSink<String> {
    /// For late and rejected rows. Inside the state folder, they follow the state's history unasked.
    pub(crate) fn for_aside(path: PathBuf, shared: &Shared) -> Self {
        let inside = shared.settings.aside.is_none() && shared.settings.output.is_none();
        Self {
            existing: inside.then_some(ExistingOutput::Replace),
            ..Self::new(path, "jsonl", |_, _| Render::text())
        }
    }
}

impl<T: Data> Sink<T> for FileSink<T> {
    type Writer = FileWriter<T>;

    fn guarantee(&self) -> Guarantee {
        Guarantee::ExactlyOnce
    }

    fn writer(&mut self, context: &SinkContext) -> Result<FileWriter<T>> {
        let scale = self.decimal_scale.or(context.shared.settings.decimal_scale);
        if scale > Some(LARGEST_DECIMAL_SCALE) {
            return Err(Error::usage(format_args!(
                "--decimal-scale must be from 0 to {LARGEST_DECIMAL_SCALE}"
            )));
        }
        Ok(FileWriter {
            folder: self.folder(context)?,
            render: (self.render)(&context.shape, scale.unwrap_or(DECIMAL_SCALE)),
            buffer: Vec::new(),
            file: None,
            unsent: 0,
            sync: None,
            count: 0,
        })
    }

    fn check(&mut self, context: &SinkContext) -> Result<()> {
        let folder = self.folder(context)?;
        let takeover = folder.check()?;
        self.checked = Some((folder, takeover));
        Ok(())
    }

    fn open(&mut self, _: &SinkContext) -> Result<()> {
        let (folder, takeover) = self.checked()?;
        folder.claim(takeover).map_err(|error| folder.failed(error))
    }

    fn publish(&mut self, id: PartId, part: StagedFile) -> Result<()> {
        self.checked()?.0.publish(id, &part.staged, self.extension)
    }

    fn discard_uncommitted(&mut self) -> Result<()> {
        let (folder, takeover) = self.checked()?;
        folder.discard_leftovers(takeover).map_err(|error| folder.failed(error))
    }
}

#[doc(hidden)]
#[derive(serde::Serialize, serde::Deserialize)]
pub struct StagedFile {
    staged: String,
}

#[doc(hidden)]
pub struct FileWriter<T> {
    folder: OutputFolder,
    render: Render<T>,
    buffer: Vec<u8>,
    file: Option<Box<dyn DiskWriter>>,
    /// The bytes of the file that are held in memory.
    unsent: usize,
    sync: Option<SyncTask>,
    count: u64,
}

impl<T> FileWriter<T> {
    fn flush(&mut self) -> std::io::Result<()> {
        if self.count == 0 && self.file.is_none() {
            self.folder.confirm_shared()?;
        }
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(self.folder.stage(&self.folder.staged_name(self.count))?),
        };
        file.write_all(&self.buffer)?;
        if self.folder.files.holds_writes() {
            self.unsent += self.buffer.len();
        }
        self.buffer.clear();
        Ok(())
    }
}

impl<T: Data> SinkWriter<T> for FileWriter<T> {
    type Part = StagedFile;

    #[inline]
    fn write(&mut self, event: &T, _: Id) -> Result<()> {
        self.render.write(event, &mut self.buffer)?;
        if self.buffer.len() >= WRITE_BYTES {
            self.flush().map_err(|error| self.folder.failed(error))?;
        }
        Ok(())
    }

    fn seal(&mut self) -> Result<Option<StagedFile>> {
        // A part that is sealed for its size must not wait in memory for the end of its epoch.
        let is_due = self.folder.files.holds_writes() && self.held_bytes() >= LARGEST_PART;
        self.render.end_file(&mut self.buffer)?;
        if !self.buffer.is_empty() {
            self.flush().map_err(|error| self.folder.failed(error))?;
        }
        let Some(mut file) = self.file.take() else { return Ok(None) };
        let (folder, staged) = (self.folder.clone(), self.folder.staged_name(self.count));
        let mut sync = move || {
            file.sync().and_then(|()| folder.files.sync("")).map_err(|error| folder.failed(error))
        };
        match is_due {
            true => self.folder.context.shared.environment.clock.off(&mut sync)?,
            false => self.sync = Some(Box::new(sync)),
        }
        self.unsent = 0;
        self.count += 1;
        Ok(Some(StagedFile { staged }))
    }

    fn held_bytes(&self) -> usize {
        (self.render.held_bytes() + self.unsent) / HELD_FACTOR
    }

    fn take_sync(&mut self) -> Option<SyncTask> {
        self.sync.take()
    }
}
