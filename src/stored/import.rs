//! Reads rows from JSON Lines or Parquet into an edit.
//!
//! A whole export takes the place of all state. Any other rows replace only the states that they name.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use forebay_files::{Change, Cut, FileSet, Format, Input, ReadOptions};
use forebay_value::{Literal, Written};

use super::edit::{Edit, Edited, is_same_point};
use super::records::{Fields, bad};
use super::staging::{Staged, Staging};
use super::step::state_named;
use super::view::{View, no_state};
use crate::commit::catalog::StateKind;
use crate::commit::manifest::{FORMAT_VERSION, Manifest};
use crate::{Error, ErrorKind, Result};

/// How to take rows that are not an export's.
#[derive(Clone, Default)]
pub struct ImportOptions {
    /// The step of rows that name none. Of an export, only this step's keys are taken.
    pub step: Option<String>,
    /// The state of rows that name none, if the step has several.
    pub state: Option<String>,
    /// The fields that make the key, in place of `key`.
    pub key: Vec<String>,
    /// The fields that make the value, in place of `value`.
    pub value: Vec<String>,
}

struct Import<'a> {
    edit: &'a Edit,
    options: &'a ImportOptions,
    staging: Staging,
    /// The commit that the rows go onto. The first row decides.
    base: Option<Arc<View>>,
    export: Option<Export>,
}

#[derive(Default)]
struct Export {
    output: Vec<Vec<u8>>,
    /// How many files its last row says that it has.
    files: Option<u32>,
}

/// Imports a file, a folder of files, or `-` for standard input, as one new commit.
pub fn import(place: &Path, from: &Path, options: &ImportOptions) -> Result<Edited> {
    let files = open(from)?;
    let edit = Edit::begin_anywhere(place)?;
    let mut import =
        Import { edit: &edit, options, staging: Staging::new()?, base: None, export: None };
    let count = read(files, &mut |row, place| import.add(row, place)).map_err(unchanged)?;
    let Import { mut staging, base, export, .. } = import;
    let shown = from.display();
    let is_whole = export.is_some() && options.step.is_none();
    if export.as_ref().is_some_and(|export| export.files != Some(count)) {
        return Err(unchanged(bad(format_args!(
            "{shown}: the export is not complete: its last row or one of its files is missing"
        ))));
    }
    let Some(base) = base.filter(|_| is_whole || !staging.is_empty()) else {
        return Err(unchanged(bad(format_args!("{shown}: it has no rows to import"))));
    };
    let output = export.filter(|_| edit.latest.is_none()).map(|export| export.output);
    if output.as_ref().is_some_and(|parts| parts.len() != base.manifest.output.len()) {
        return Err(unchanged(bad(format_args!(
            "{shown}: the export has lost rows of its output"
        ))));
    }
    let sorted = staging.sorted().map_err(unchanged)?;
    edit.write(&base, sorted, output.unwrap_or_default())
}

pub(super) fn unchanged(error: Error) -> Error {
    let message = error.to_string();
    Error::of(error.kind(), format_args!("{}. Nothing was changed", message.trim_end_matches('.')))
}

fn open(from: &Path) -> Result<FileSet> {
    let (input, format) = match from.to_str() {
        Some("-") => (Input::Stdin, Some(Format::JsonLines)),
        _ if from.is_dir() => (Input::Path(from.into()), None),
        _ => (Input::Path(from.into()), Some(format_of(from))),
    };
    let patterns = ["*.parquet", "*.json", "*.jsonl", "*.ndjson", "*.json*.gz", "*.json*.zst"];
    let options = ReadOptions {
        format,
        include: if format.is_none() { patterns.map(String::from).into() } else { Vec::new() },
        max_record_bytes: Some(1 << 30),
        max_depth: Some(500),
        ..ReadOptions::default()
    };
    FileSet::open(input, options, None).map_err(Error::input)
}

/// CSV is left out, as it does not say whether `007` is text or a number.
fn format_of(file: &Path) -> Format {
    let mut start = [0; 4];
    let is_read = file.is_file()
        && std::fs::File::open(file).and_then(|mut file| file.read_exact(&mut start)).is_ok();
    if is_read && start == *b"PAR1" { Format::Parquet } else { Format::JsonLines }
}

/// Presents each row with its place, and returns how many files there were.
fn read(mut files: FileSet, each: &mut dyn FnMut(Literal, &str) -> Result<()>) -> Result<u32> {
    let mut count = 0;
    for change in files.scan().map_err(Error::input)? {
        let Change::Ready { file, name } = change else { continue };
        count += 1;
        loop {
            let chunk = match files.cut(file, 1 << 20).map_err(Error::input)? {
                Cut::Chunk(chunk) => chunk,
                Cut::End => break,
                Cut::Waiting => {
                    std::thread::sleep(crate::millis(2));
                    continue;
                }
            };
            let mut rows = Vec::new();
            chunk.parse(&mut rows);
            for (number, row) in rows {
                let Written(row) =
                    row.map_err(|flaw| bad(format_args!("{}: {}", flaw.place, flaw.cause)))?;
                let place = format!("{}:{number}", name.escape_debug());
                each(row, &place).map_err(|error| blame(error, &place))?;
            }
            // The one notice for a named file is of a guess at its encoding.
            if let Some(notice) = files.take_notices().first() {
                let guess = notice.split(", and were read").next().unwrap_or(notice);
                return Err(bad(format_args!("{guess}. Save it as JSON Lines in UTF-8")));
            }
        }
    }
    Ok(count)
}

fn blame(error: Error, place: &str) -> Error {
    match error.kind() {
        ErrorKind::Input | ErrorKind::Usage => bad(error).at(place),
        _ => error,
    }
}

impl Import<'_> {
    fn add(&mut self, row: Literal, place: &str) -> Result<()> {
        let mut fields = self.chosen(Fields::of(row)?)?;
        if fields.has("export") && self.base.is_none() {
            return self.begin_export(fields);
        }
        if let Some(export) = &mut self.export {
            if let Some(files) = fields.count("files")? {
                export.files = Some(files);
                return Ok(());
            } else if let Some(part) = fields.hex("output")? {
                export.output.push(part);
                return Ok(());
            }
        }
        if ["export", "files", "output"].iter().any(|name| fields.has(name)) && !fields.has("key") {
            return Err(bad("it is a row of an export whose first row is not the first here"));
        }
        let base = match &self.base {
            Some(base) => base,
            None => self.base.insert(self.edit.base()?),
        };
        let only = self.options.step.as_deref();
        let name = fields.text("step")?.or(only.map(String::from));
        let name = name.ok_or_else(|| bad("it names no step. Pass --step"))?;
        let state = fields.text("state")?.or(self.options.state.clone());
        let step = base.manifest.catalog.steps.get(&name);
        let queue = step.zip(state.as_deref()).and_then(|(step, name)| {
            let state = step.states.get(name).filter(|it| it.layout.kind == StateKind::Queue)?;
            Some((step, name, state))
        });
        let (target, content) = match (queue, &self.export, only) {
            (_, Some(_), Some(only)) if only != name || queue.is_some() => return Ok(()),
            (Some((step, name, state)), Some(_), _) => fields.into_queued(step, name, state)?,
            (Some(_), None, _) => {
                return Err(bad("a queue is imported only with its whole export"));
            }
            (None, ..) => {
                let is_whole = self.export.is_some() && only.is_none();
                let step =
                    if is_whole { base.keyed_step(&name) } else { base.editable_step(&name) }?;
                let state = state_named((&name, step), state.as_deref())?.1;
                let fields =
                    if self.export.is_some() { fields } else { fields.handwritten(state)? };
                fields.into_keyed(&base.manifest, step, state)?
            }
        };
        self.staging.add(&Staged { target, content, place: place.into() })
    }

    /// With `--key` or `--value`, a row's other fields are none of ours.
    fn chosen(&self, row: Fields) -> Result<Fields> {
        let ImportOptions { key, value, .. } = self.options;
        if key.is_empty() && value.is_empty() {
            return row.unpacked();
        }
        let mut fields = Fields::empty();
        for (target, names) in [("key", key), ("value", value)] {
            let own = [target.to_owned()];
            fields.set(target, row.pick(if names.is_empty() { &own } else { names }, target)?);
        }
        Ok(fields)
    }

    fn begin_export(&mut self, mut fields: Fields) -> Result<()> {
        let version = fields.count("export")?.unwrap_or(0);
        if version != FORMAT_VERSION {
            return Err(bad(format_args!(
                "the export has format version {version}, and this Forebay reads version {FORMAT_VERSION}"
            )));
        }
        let exported: Manifest = serde_json::from_str(&fields.text("commit")?.unwrap_or_default())
            .map_err(|error| bad(format_args!("its commit is not as an export has it: {error}")))?;
        let Edit { objects, place, latest, .. } = self.edit;
        let emptied = |manifest| Arc::new(View::without_rows(objects, place, manifest));
        self.base = Some(match latest {
            None if self.options.step.is_some() => return Err(no_state(place)),
            Some(_) if self.options.step.is_some() => self.edit.base()?,
            None => emptied(exported),
            Some(latest) if is_same_point(latest, &exported) => emptied(latest.clone()),
            Some(latest) => {
                let cause = match latest.job == exported.job {
                    true => "the job has run on since this export, or gone back",
                    false => "it is the export of another job",
                };
                return Err(bad(format_args!(
                    "{cause}, so it does not match the positions in {}. Import it into a new \
                     folder, or take the keys of one step with --step",
                    place.display()
                )));
            }
        });
        self.export = Some(Export::default());
        Ok(())
    }
}
