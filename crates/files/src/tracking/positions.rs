//! What is stored about the files in each commit.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::listing::Stamp;
use crate::cutting::{Cursor, Layout};

/// Where reading stands in every file. Its size follows the files that exist now, not all those
/// ever seen.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Positions {
    pub(super) next_file: u32,
    layouts: Vec<Layout>,
    /// Each with the index of its layout.
    files: Vec<(Entry, Option<usize>)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Entry {
    pub file: u32,
    pub name: String,
    /// As of the last scan.
    pub stamp: Stamp,
    pub cursor: Cursor,
    /// The file was read to its end, and has not been written since.
    pub is_done: bool,
    pub read_on_disk: u64,
    /// For how many scans the content has not been found.
    pub absences: u32,
    /// Files that were found to be copies of this one, which need not be compared again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub copies: Vec<Stamp>,
}

impl Entry {
    pub fn has_unread_data(&self) -> bool {
        !self.is_done && self.stamp.size > 0
    }

    pub fn knows_copy(&self, stamp: &Stamp) -> bool {
        self.copies.iter().any(|copy| copy.inode == stamp.inode && stamp.is_unwritten_since(copy))
    }
}

impl Positions {
    /// Whether the input has ever had a file.
    pub fn has_seen_files(&self) -> bool {
        self.next_file > 0
    }

    pub(super) fn new<'a>(next_file: u32, entries: impl Iterator<Item = &'a Entry>) -> Self {
        let (mut layouts, mut indexes) = (Vec::new(), HashMap::new());
        let files = entries.map(|entry| {
            let layout = entry.cursor.layout.as_deref().map(|layout| {
                *indexes.entry(layout).or_insert_with(|| {
                    layouts.push(layout.clone());
                    layouts.len() - 1
                })
            });
            (entry.clone(), layout)
        });
        let files = files.collect();
        Self { next_file, layouts, files }
    }

    pub(super) fn into_entries(self) -> impl Iterator<Item = Entry> {
        let layouts: Vec<_> = self.layouts.into_iter().map(Arc::new).collect();
        self.files.into_iter().map(move |(mut entry, layout)| {
            entry.cursor.layout = layout.and_then(|index| layouts.get(index)).cloned();
            if !entry.cursor.started {
                // The options may have changed since, to mend what stopped the job.
                (entry.cursor, entry.is_done) = (Cursor::default(), false);
            }
            entry
        })
    }
}
