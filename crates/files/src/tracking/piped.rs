//! A pipe is one file that cannot be looked at twice.
//!
//! On resuming, it must repeat the bytes that were read. Other bytes could be new data or an
//! edited copy of the old, and nothing tells which, so they stop the job.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;

use super::Cut;
use super::positions::Entry;
use crate::content::Content;
use crate::cutting::{Cutter, Step};
use crate::rules::Rules;
use crate::{Error, Input};

pub(super) struct Piped {
    pub name: String,
    /// None for standard input.
    path: Option<PathBuf>,
    /// Reading starts at the first cut.
    cutter: Option<Cutter>,
}

impl Piped {
    /// Returns nothing for an input that is not a pipe.
    pub fn new(input: &Input) -> Option<Self> {
        let path = match input {
            Input::Stdin => None,
            Input::Path(path)
                if fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir()) =>
            {
                Some(path.clone())
            }
            _ => return None,
        };
        let name = path.as_ref().map_or("stdin".into(), |path| path.display().to_string());
        Some(Self { name, path, cutter: None })
    }

    pub fn cut(
        &mut self,
        entry: &mut Entry,
        max_bytes: usize,
        rules: &Arc<Rules>,
    ) -> Result<Cut, Error> {
        let name = &self.name;
        let cutter = match &mut self.cutter {
            Some(cutter) => cutter,
            unopened => {
                let path = self.path.clone();
                let open = move || -> io::Result<Box<dyn Read + Send>> {
                    Ok(match path {
                        Some(path) => Box::new(File::open(path)?),
                        None => Box::new(io::stdin()),
                    })
                };
                let content = Content::of_pipe(open, rules.encoding, entry.cursor.read)
                    .map_err(|error| Error::unreadable(name, &error))?;
                unopened.insert(Cutter::new(content, name, &entry.cursor, rules.clone())?)
            }
        };
        let step = cutter.cut(&mut entry.cursor, max_bytes)?;
        entry.read_on_disk = entry.cursor.read.length;
        match step {
            Step::Chunk(chunk) => Ok(Cut::Chunk(chunk)),
            Step::Waiting => Ok(Cut::Waiting),
            Step::End => Ok(Cut::End),
            Step::Columnar => Err(super::parquet_needs_a_file(name)),
            Step::Foreign(cause) => Err(Error::new(format_args!("{name}: {cause}."))),
            Step::Changed => Err(Error::new(format_args!(
                "{name}: the input does not start with the {} lines ({} bytes) that were already \
                 read. Send the same data again, with anything new after it; or save the new data \
                 to a file and read that; or start again with a new state folder.",
                entry.cursor.lines, entry.cursor.read.length
            ))),
        }
    }
}
