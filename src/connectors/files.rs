//! Files, folders and standard input as a source.

use std::marker::PhantomData;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use forebay_files::{
    BadRecord, Chunk, Cut, FileSet, Format, Input, Parsed, Positions, ReadOptions, Unpacker,
};

use super::feed::{BoxedFeed, Change, Feed, Mended, Piece, Readable, Take, Unpack, Unreadable};
use super::s3_input::S3Input;
use super::source::stored_positions;
use crate::runtime::environment::has_elapsed;
use crate::runtime::location::s3_prefix;
use crate::runtime::step::Step;
use crate::{AtEnd, Data, Error, Records, Result, Time};

/// A guess at a record's size, until some have been seen.
const FIRST_RECORD_BYTES: usize = 100;
const LARGEST_CHUNK: usize = 512 << 10;
/// Each listing is paid for, and holds up its round.
const LIST_S3_EVERY: Duration = Duration::from_secs(2);

/// Reads CSV, TSV, JSON Lines, Parquet, YSON or, if `T` is `String`, text lines. Each file is a
/// partition.
///
/// What is not set here comes from the standard flags, and else is worked out from the file. See
/// `docs/files.md`.
#[must_use]
pub struct Files<T> {
    input: Input,
    options: ReadOptions,
    live: bool,
    set: Option<FileSet>,
    events: PhantomData<fn() -> T>,
}

impl<T> Files<T> {
    /// A file, every file under a folder, or standard input if the path is `-`. An `s3://` URL
    /// names an object or a prefix.
    pub fn new(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        Self::of(if path == Path::new("-") { Input::Stdin } else { Input::Path(path.into()) })
    }

    /// Standard input.
    pub fn stdin() -> Self {
        Self::of(Input::Stdin)
    }

    /// A file's content that is part of the program. Its format follows `name`.
    pub fn bytes(name: &str, bytes: &'static [u8]) -> Self {
        Self::of(Input::Bytes { name: name.into(), bytes })
    }

    fn of(input: Input) -> Self {
        Self { input, options: ReadOptions::default(), live: false, set: None, events: PhantomData }
    }

    /// Follows the files as logs that are being written. Each then holds the watermark even at its
    /// end, until it has been idle for [`idle_after`](crate::Watermark::idle_after).
    pub fn live(self) -> Self {
        Self { live: true, ..self }
    }

    /// The format, whatever the files' names say.
    pub fn format(mut self, format: Format) -> Self {
        self.options.format = Some(format);
        self
    }

    /// The byte between CSV cells.
    pub fn delimiter(mut self, delimiter: u8) -> Self {
        self.options.delimiter = Some(delimiter);
        self
    }

    /// The text encoding, such as `utf-16le` or `windows-1252`.
    pub fn encoding(mut self, encoding: &str) -> Self {
        self.options.encoding = Some(encoding.into());
        self
    }

    /// How times are written: a strftime pattern, `unix-s`, `unix-ms` or `unix-us`.
    pub fn time_format(mut self, format: &str) -> Self {
        self.options.time_format = Some(format.into());
        self
    }

    /// The zone of times that have no offset, such as `Europe/Berlin`.
    pub fn time_zone(mut self, zone: &str) -> Self {
        self.options.zone = Some(zone.into());
        self
    }

    /// The mark before a number's fraction: `.` or `,`.
    pub fn decimal_mark(mut self, mark: char) -> Self {
        self.options.decimal_mark = Some(mark);
        self
    }

    /// The cell texts that mean "no value".
    pub fn missing(mut self, texts: &[&str]) -> Self {
        self.options.missing = Some(texts.iter().map(|text| (*text).into()).collect());
        self
    }

    /// Reads only the files that match one of the patterns given this way.
    pub fn include(mut self, pattern: &str) -> Self {
        self.options.include.push(pattern.into());
        self
    }

    /// Leaves out the files that match the pattern.
    pub fn exclude(mut self, pattern: &str) -> Self {
        self.options.exclude.push(pattern.into());
        self
    }

    /// The most bytes that a record may have.
    pub fn max_record_size(mut self, bytes: usize) -> Self {
        self.options.max_record_bytes = Some(bytes);
        self
    }

    /// How deeply a record may nest.
    pub fn max_depth(mut self, depth: usize) -> Self {
        self.options.max_depth = Some(depth);
        self
    }

    fn set(&mut self) -> Result<&mut FileSet> {
        self.set.as_mut().ok_or_else(|| Error::usage("the files were not opened"))
    }
}

impl<T: Data> Readable<T> for Files<T> {
    fn into_feed(self) -> BoxedFeed<T> {
        BoxedFeed(Box::new(FileFeed {
            files: self,
            record_bytes: FIRST_RECORD_BYTES,
            follows_s3: false,
            scanned_at: None,
        }))
    }
}

struct FileFeed<T> {
    files: Files<T>,
    record_bytes: usize,
    follows_s3: bool,
    scanned_at: Option<Time>,
}

impl<T: Data> FileFeed<T> {
    fn options(&self, step: &Step) -> Result<ReadOptions> {
        let (own, flags) = (self.files.options.clone(), step.shared.settings.reading.clone());
        Ok(ReadOptions {
            format: own.format.or(flags.format),
            delimiter: own.delimiter.or(flags.delimiter),
            encoding: own.encoding.or(flags.encoding),
            time_format: own.time_format.or(flags.time_format),
            zone: own.zone.or(flags.zone),
            decimal_mark: own.decimal_mark.or(flags.decimal_mark),
            missing: own.missing.or(flags.missing),
            include: if own.include.is_empty() { flags.include } else { own.include },
            exclude: [own.exclude, flags.exclude, own_folders(&self.files.input, step)?].concat(),
            max_record_bytes: own.max_record_bytes.or(flags.max_record_bytes),
            max_depth: own.max_depth.or(flags.max_depth),
            fields: forebay_files::fields_of::<T>(),
            wants_text: forebay_files::wants_text::<T>(),
            growing: false,
        })
    }
}

fn parse<T: Data>(chunk: &Chunk, out: &mut Records<T>) {
    out.reserve(chunk.records_hint());
    chunk.parse(&mut Filling(out));
}

struct Filling<'a, T>(&'a mut Records<T>);

impl<T> Parsed<T> for Filling<'_, T> {
    #[inline(always)]
    fn good(&mut self, position: u64, event: T) {
        self.0.add(position, event);
    }

    fn bad(&mut self, position: u64, record: BadRecord) {
        let BadRecord { place, cause, remedy, original, cut_short, whole_file: fatal } = record;
        let place = Some(place);
        self.0.add_unreadable(Unreadable {
            position,
            place,
            cause,
            remedy,
            original,
            cut_short,
            fatal,
        });
    }
}

impl<T: Data> Feed<T> for FileFeed<T> {
    fn open(
        &mut self,
        positions: Option<serde_json::Value>,
        at_end: AtEnd,
        step: &Step,
    ) -> Result<()> {
        let options = ReadOptions { growing: at_end != AtEnd::Finish, ..self.options(step)? };
        let positions: Option<Positions> = positions.map(stored_positions).transpose()?;
        let mut input = self.files.input.clone();
        if let Input::Path(path) = &input
            && let Some(url) = s3_prefix(&step.shared.environment, path)?
        {
            self.follows_s3 = at_end == AtEnd::Follow;
            let may_be_empty =
                self.follows_s3 || positions.as_ref().is_some_and(Positions::has_seen_files);
            input = Input::Remote(Arc::new(S3Input::open(url, may_be_empty, &step.shared)?));
        }
        self.files.set = Some(FileSet::open(input, options, positions).map_err(Error::input)?);
        Ok(())
    }

    fn scan(&mut self, step: &Step) -> Result<Vec<Change>> {
        let clock = &step.shared.environment.clock;
        if self.scanned_at.is_some_and(|at| !has_elapsed(at, LIST_S3_EVERY, clock.now())) {
            return Ok(Vec::new());
        }
        let changes = self.files.set()?.scan().map_err(Error::input)?;
        self.scanned_at = self.follows_s3.then(|| clock.now());
        let translate = |change| match change {
            forebay_files::Change::Ready { file, name } => Change::Ready { partition: file, name },
            forebay_files::Change::Gone { file } => Change::Gone { partition: file },
        };
        Ok(changes.into_iter().map(translate).collect())
    }

    fn take(&mut self, partition: u32, records: usize, step: &Step) -> Result<Take<T>> {
        let bytes = if records == 1 { 1 } else { (records * self.record_bytes).min(LARGEST_CHUNK) };
        let mut chunk = match self.files.set()?.cut(partition, bytes).map_err(Error::input)? {
            Cut::Chunk(chunk) => chunk,
            Cut::Waiting => return Ok(Take::Waiting),
            Cut::End => return Ok(Take::End),
        };
        if records > 1 {
            // A short last chunk makes records look large, so the guess moves only a little at once.
            let seen = bytes / chunk.records_hint().max(1);
            self.record_bytes =
                seen.clamp(self.record_bytes / 2, self.record_bytes * 2).clamp(2, LARGEST_CHUNK);
        }
        let packed = step.shared.processes.as_ref().and_then(|_| chunk.pack());
        Ok(packed
            .map_or_else(|| Take::Piece(Box::new(move |out| parse(&chunk, out))), Take::Packed))
    }

    fn unpacker(&mut self, step: &Step) -> Result<Option<Unpack<T>>> {
        let unpacker = Unpacker::new(self.options(step)?).map_err(Error::input)?;
        Ok(Some(Box::new(move |_, bytes, out, step| {
            parse(&unpacker.unpack(bytes)?, out);
            unpacker.take_notices().iter().for_each(|notice| step.shared.notify(notice));
            Ok(())
        })))
    }

    fn reread(&mut self, record: &Mended, as_json: Piece<T>) -> Result<Piece<T>> {
        let Mended { partition, position, bytes, is_text, .. } = record;
        Ok(match self.files.set()?.again(*partition, *position, bytes, *is_text) {
            Some(chunk) => Box::new(move |out| parse(&chunk, out)),
            None => as_json,
        })
    }

    fn positions(&self) -> Result<serde_json::Value> {
        serde_json::to_value(self.files.set.as_ref().map(FileSet::positions)).map_err(Error::state)
    }

    fn is_live(&self) -> bool {
        self.files.live
    }

    fn holds_at_end(&self) -> bool {
        self.files.live
    }

    fn report(&mut self, step: &Step) {
        let Some(set) = &mut self.files.set else { return };
        step.shared.settings.control.set_bytes(step.number, set.progress());
        set.take_notices().iter().for_each(|notice| step.shared.notify(notice));
    }
}

/// Patterns for the job's own folders inside its input folder, so that it never reads its output.
fn own_folders(input: &Input, step: &Step) -> Result<Vec<String>> {
    let Input::Path(root) = input else { return Ok(Vec::new()) };
    let real = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
    let settings = &step.shared.settings;
    let own = [
        ("--output", &settings.output),
        ("--state", &settings.state),
        ("--aside", &settings.aside),
    ];
    let mut patterns = Vec::new();
    for (flag, folder) in own {
        let Some((folder, root)) = folder.as_deref().and_then(real).zip(real(root)) else {
            continue;
        };
        let Ok(inner) = folder.strip_prefix(root) else { continue };
        if inner.as_os_str().is_empty() {
            return Err(Error::usage(format_args!(
                "{flag} names the input folder itself. Give it a folder of its own"
            )));
        }
        let literal = |c: char| if "*?[]".contains(c) { format!("[{c}]") } else { c.into() };
        let inner = inner.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        patterns.push(inner.chars().map(literal).collect::<String>() + "/**");
    }
    Ok(patterns)
}
