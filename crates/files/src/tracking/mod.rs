//! The set of files behind one input, each known by the content that was read from it.

mod again;
mod comparing;
mod listing;
mod matching;
mod names;
mod open_files;
mod piped;
mod positions;
mod scanning;

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::cutting::{Step, format_by_name};
use crate::rules::Rules;
use crate::{Chunk, Error, Input, ReadOptions};
use listing::{Listed, Lister, Stamp};
pub(crate) use names::extension;
use open_files::{OpenFiles, Reader};
use piped::Piped;
use positions::Entry;
pub use positions::Positions;

/// How often one cut follows a file that keeps moving.
const CHASES: usize = 4;

/// What a scan found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// The file may have unread data: it is new, resumed or grown. It is not reported again until
    /// a cut has returned [`Cut::End`].
    Ready {
        /// The number follows the content through renaming and compression, and is never reused.
        file: u32,
        /// Relative to the input's folder.
        name: String,
    },
    /// The file is forgotten for good. That can be long after it vanished.
    Gone {
        /// The number that `Ready` gave.
        file: u32,
    },
}

/// What a file has to give.
pub enum Cut {
    /// The next records.
    Chunk(Chunk),
    /// A pipe is open, but has nothing now.
    Waiting,
    /// Nothing more for now. A later scan reports the file if it grows.
    End,
}

/// The files of one input, and how far each has been cut.
pub struct FileSet {
    rules: Arc<Rules>,
    lister: Lister,
    piped: Option<Piped>,
    files: BTreeMap<u32, Tracked>,
    next_file: u32,
    open: OpenFiles,
    /// Found but not yet reported, as a cut scans too when its file has moved.
    changes: Vec<Change>,
    has_scanned: bool,
}

struct Tracked {
    entry: Entry,
    /// Where the content was at the last scan.
    listed: Option<Listed>,
    /// Reported as ready, and not yet cut to its end.
    is_announced: bool,
}

impl Tracked {
    fn new(entry: Entry) -> Self {
        Self { entry, listed: None, is_announced: false }
    }
}

fn parquet_needs_a_file(name: &str) -> Error {
    Error::new(format_args!(
        "{name}: Parquet is read from its end, so it cannot come through a pipe, gzip or zstd. \
         Save it as a plain file, and read that."
    ))
}

impl FileSet {
    /// Checks the options and that the input exists. Files are found by [`scan`](Self::scan).
    pub fn open(
        input: Input,
        options: ReadOptions,
        stored: Option<Positions>,
    ) -> Result<Self, Error> {
        let rules = Arc::new(Rules::new(options)?);
        let stored = stored.unwrap_or_default();
        let next_file = stored.next_file;
        let files: BTreeMap<_, _> =
            stored.into_entries().map(|entry| (entry.file, Tracked::new(entry))).collect();
        if let Input::Path(path) = &input
            && let Err(error) = path.metadata()
        {
            // A log has no file of its name between a rotation and its next line.
            let family = names::family(&path.file_name().unwrap_or_default().to_string_lossy());
            if !files.values().any(|tracked| names::family(&tracked.entry.name) == family) {
                return Err(Error::unreadable(path.display(), &error));
            }
        }
        Ok(Self {
            piped: Piped::new(&input),
            lister: Lister::new(input, &rules)?,
            rules,
            files,
            next_file,
            open: OpenFiles::default(),
            changes: Vec::new(),
            has_scanned: false,
        })
    }

    /// Looks for files that are new, grown, moved or gone. New files are numbered in order of name.
    pub fn scan(&mut self) -> Result<Vec<Change>, Error> {
        match &self.piped {
            None => self.rescan()?,
            Some(_) if self.has_scanned => {}
            Some(piped) => {
                let name = piped.name.clone();
                // Only a pipe's entry has no stamp. Its name may differ from run to run.
                let known =
                    self.files.values().find(|tracked| tracked.entry.stamp == Stamp::default());
                let file = known.map_or(self.next_file, |tracked| tracked.entry.file);
                self.files.entry(file).or_insert_with(|| {
                    Tracked::new(Entry { file, name: name.clone(), ..Entry::default() })
                });
                self.next_file = self.next_file.max(file.saturating_add(1));
                self.changes.push(Change::Ready { file, name });
                self.has_scanned = true;
            }
        }
        Ok(std::mem::take(&mut self.changes))
    }

    /// Cuts the next whole records of a file: about `max_bytes` of them, and at least one.
    pub fn cut(&mut self, file: u32, max_bytes: usize) -> Result<Cut, Error> {
        if let Some(fault) = self.rules.fault.get() {
            return Err(fault.clone());
        }
        if let (Some(piped), Some(tracked)) = (&mut self.piped, self.files.get_mut(&file)) {
            return piped.cut(&mut tracked.entry, max_bytes, &self.rules);
        }
        for chase in 1.. {
            if let Some(cut) = self.cut_in_place(file, max_bytes)? {
                return Ok(cut);
            }
            let Some(tracked) = self.files.get_mut(&file) else {
                break;
            };
            let entry = tracked.entry.clone();
            if chase == CHASES && !self.rules.options.growing {
                return Err(scanning::changed_beneath(&entry));
            } else if chase == CHASES {
                // The next scan that finds the file reports it again.
                (tracked.listed, tracked.is_announced) = (None, false);
                break;
            }
            // The stamp has proved misleading, so the scan must look at the content.
            tracked.entry.stamp.touched ^= 1;
            self.rescan()?;
            let is_lost = self.files.get(&file).is_none_or(|tracked| tracked.listed.is_none());
            if is_lost && entry.has_unread_data() && !self.rules.options.growing {
                return Err(Error::new(format_args!(
                    "{} To go on without it, run the job again.",
                    scanning::vanished(&entry)
                )));
            }
        }
        Ok(Cut::End)
    }

    /// Returns nothing if the content is no longer where the last scan found it.
    fn cut_in_place(&mut self, file: u32, max_bytes: usize) -> Result<Option<Cut>, Error> {
        let Some(Tracked { entry, listed: Some(listed), is_announced }) = self.files.get_mut(&file)
        else {
            return Ok(Some(Cut::End));
        };
        if entry.is_done {
            *is_announced = false;
            return Ok(Some(Cut::End));
        }
        let mut cutter = match self.open.take(file) {
            Some(cutter) => cutter,
            None => match listed.unless_gone(Reader::open(listed, entry, &self.rules))?.flatten() {
                Some(cutter) => cutter,
                None => return Ok(None),
            },
        };
        let before = entry.cursor.clone();
        let Some(step) = listed.unless_gone(cutter.cut(&mut entry.cursor, max_bytes))? else {
            entry.cursor = before;
            return Ok(None);
        };
        entry.read_on_disk = cutter.read_on_disk(&entry.cursor);
        match step {
            Step::Columnar if cutter.is_packed() => return Err(parquet_needs_a_file(&entry.name)),
            // The layout is settled now, and calls for the other reader.
            Step::Columnar => return self.cut_in_place(file, max_bytes),
            Step::Chunk(chunk) => {
                entry.is_done = cutter.is_drained(&entry.cursor);
                if !entry.is_done {
                    self.open.keep(file, cutter, entry.cursor.read.length);
                }
                return Ok(Some(Cut::Chunk(chunk)));
            }
            Step::Changed if !entry.cursor.started => {
                entry.cursor = Default::default();
                return Ok(None);
            }
            Step::Changed => return Ok(None),
            Step::Waiting | Step::End => entry.is_done = cutter.is_drained(&entry.cursor),
            // A folder may hold notes and pictures, but a file named as data must be read.
            Step::Foreign(cause)
                if self.lister.is_folder && format_by_name(&entry.name).is_none() =>
            {
                self.rules.notice(format!("{}: skipped, because {cause}.", entry.name));
                entry.is_done = true;
            }
            Step::Foreign(cause) => {
                return Err(Error::new(format_args!("{}: {cause}.", entry.name)));
            }
        }
        *is_announced = false;
        Ok(Some(Cut::End))
    }

    /// The positions just after the chunks cut so far.
    pub fn positions(&self) -> Positions {
        Positions::new(self.next_file, self.files.values().map(|tracked| &tracked.entry))
    }

    /// The bytes done and in all, as they are on disk. A pipe has no total.
    pub fn progress(&self) -> (u64, Option<u64>) {
        let present =
            self.files.values().map(|tracked| &tracked.entry).filter(|entry| entry.absences == 0);
        let (done, total) = present.fold((0, 0), |(done, total), entry| {
            let size = entry.stamp.size.max(entry.read_on_disk);
            (done + if entry.is_done { size } else { entry.read_on_disk }, total + size)
        });
        (done, self.piped.is_none().then_some(total))
    }

    /// What the user must be told since the last call. Parsing adds to it, so ask once more after
    /// the last chunk is parsed.
    pub fn take_notices(&mut self) -> Vec<String> {
        self.rules.take_notices()
    }
}
