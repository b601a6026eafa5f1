//! A scan brings the entries up to date with the files, all at once or not at all.

use std::collections::{HashMap, HashSet};

use super::listing::Listed;
use super::matching::{Matching, Plan, Role};
use super::positions::Entry;
use super::{Change, FileSet, Tracked, names};
use crate::Error;
use crate::cutting::Cursor;

/// A listing is not atomic, so bad news must be seen this many times in a row.
const ATTEMPTS: usize = 3;
/// How many vanished files are remembered, in case they come back.
const REMEMBERED: usize = 256;

impl FileSet {
    pub(super) fn rescan(&mut self) -> Result<(), Error> {
        let mut attempt = 1;
        let (files, plan) = loop {
            let entries: Vec<_> = self.files.values().map(|tracked| &tracked.entry).collect();
            let families: HashSet<_> =
                entries.iter().map(|entry| names::family(&entry.name)).collect();
            let files = self.lister.list(&families, &self.rules)?;
            let plan = Matching::run(&entries, &files, &self.rules, !self.has_scanned)?;
            let lost = entries
                .iter()
                .zip(&plan.homes)
                .filter(|(entry, home)| home.is_none() && entry.absences == 0);
            let lost: Vec<_> = lost.map(|(entry, _)| *entry).collect();
            let changed = lost
                .iter()
                .find(|entry| entry.cursor.started && name_has_other_content(entry, &files, &plan));
            let is_bad_news = plan.is_shaky
                || changed.is_some()
                || lost.iter().any(|entry| entry.has_unread_data());
            if is_bad_news && attempt < ATTEMPTS {
                attempt += 1;
                continue;
            }
            // A half-written archive may yet turn out to hold the content.
            let may_turn_up = self.rules.options.growing && plan.roles.contains(&Role::Undecided);
            match changed {
                Some(entry) if may_turn_up => {
                    self.rules.notice(format!("{}: its earlier content has moved, so new data waits for an unfinished archive.", entry.name));
                    return Ok(());
                }
                Some(entry) => return Err(changed_beneath(entry)),
                None => break (files, plan),
            }
        };
        self.apply(files, &plan)?;
        self.forget_the_long_absent();
        self.has_scanned = true;
        Ok(())
    }

    fn apply(&mut self, files: Vec<Listed>, plan: &Plan) -> Result<(), Error> {
        let added = plan.roles.iter().filter(|role| **role == Role::New).count();
        if u32::try_from(added).ok().and_then(|added| self.next_file.checked_add(added)).is_none() {
            return Err(Error::new(
                "the job has seen more files than it can number. Start again with a new state folder.",
            ));
        }
        let mut copies: HashMap<usize, Vec<_>> = HashMap::new();
        for (file, role) in files.iter().zip(&plan.roles) {
            match role {
                Role::CopyOf(original) => {
                    copies.entry(*original).or_default().push(file.stamp);
                    if !self.has_scanned && file.stamp.size > 0 {
                        self.rules.notice(format!(
                            "{}: skipped as a copy of {}.",
                            file.name, files[*original].name
                        ));
                    }
                }
                Role::Undecided if file.is_wanted => {
                    self.rules.notice(format!(
                        "{}: it is still being written or moved, so it waits.",
                        file.name
                    ));
                }
                _ => {}
            }
        }
        let numbers: Vec<u32> = self.files.keys().copied().collect();
        for (tracked, home) in self.files.values_mut().zip(&plan.homes) {
            if home.is_none() {
                if tracked.entry.absences == 0 && tracked.entry.has_unread_data() {
                    self.rules.notice(vanished(&tracked.entry));
                }
                tracked.entry.absences = tracked.entry.absences.saturating_add(1);
                (tracked.listed, tracked.is_announced) = (None, false);
                self.open.close(tracked.entry.file);
            }
        }
        for (index, (listed, role)) in files.into_iter().zip(&plan.roles).enumerate() {
            let (file, shortened) = match role {
                Role::Holds(entry) => (numbers[*entry], plan.shortened.get(entry)),
                Role::New => {
                    self.next_file += 1;
                    (self.next_file - 1, None)
                }
                _ => continue,
            };
            let tracked = self
                .files
                .entry(file)
                .or_insert_with(|| Tracked::new(Entry { file, ..Entry::default() }));
            let entry = &mut tracked.entry;
            let is_written = !listed.stamp.is_unwritten_since(&entry.stamp);
            if is_written || listed.stamp.inode != entry.stamp.inode || listed.name != entry.name {
                self.open.close(file);
            }
            if is_written {
                entry.is_done = false;
                if !entry.cursor.started {
                    entry.cursor = Cursor::default();
                }
            }
            if let Some(whole) = shortened {
                (entry.cursor.read, entry.is_done) = (*whole, true);
            }
            if entry.absences > 0 && entry.name != listed.name {
                self.rules.notice(format!(
                    "{}: its first {} {}s were already read from {}, and are skipped.",
                    listed.name,
                    entry.cursor.lines,
                    entry.cursor.unit(),
                    entry.name
                ));
            }
            entry.name.clone_from(&listed.name);
            (entry.stamp, entry.absences) = (listed.stamp, 0);
            entry.copies = copies.remove(&index).unwrap_or_default();
            if !entry.is_done && !tracked.is_announced && (is_written || tracked.listed.is_none()) {
                tracked.is_announced = true;
                self.changes.push(Change::Ready { file, name: listed.name.clone() });
            }
            tracked.listed = Some(listed);
        }
        Ok(())
    }

    fn forget_the_long_absent(&mut self) {
        let absent =
            self.files.values().map(|tracked| &tracked.entry).filter(|entry| entry.absences > 0);
        let mut absent: Vec<_> = absent
            .map(|entry| (!entry.cursor.started, entry.absences, u32::MAX - entry.file))
            .collect();
        absent.sort_unstable();
        for (rank, (has_no_identity, absences, inverted)) in absent.into_iter().enumerate() {
            // One scan can miss a file that is being renamed.
            if has_no_identity || (rank >= REMEMBERED && absences > 1) {
                let file = u32::MAX - inverted;
                self.files.remove(&file);
                self.changes.push(Change::Gone { file });
            }
        }
    }
}

fn name_has_other_content(entry: &Entry, files: &[Listed], plan: &Plan) -> bool {
    let found = files.binary_search_by(|file| file.name.cmp(&entry.name));
    found.is_ok_and(|file| matches!(plan.roles[file], Role::New | Role::CopyOf(_)))
}

pub(super) fn changed_beneath(entry: &Entry) -> Error {
    Error::new(format_args!(
        "{}: the file has changed within the {} {unit}s ({} bytes) that were already read, and no \
         other file holds them. Put those {unit}s back as they were; or, if all of the file is new \
         data, give it a new name; or start again with a new state folder.",
        entry.name,
        entry.cursor.lines,
        entry.cursor.read.length,
        unit = entry.cursor.unit()
    ))
}

pub(super) fn vanished(entry: &Entry) -> String {
    format!(
        "{}: the file left the input before it was read to its end, so anything after {} {} is \
         missing from the results. To have it read, put it back.",
        entry.name,
        entry.cursor.unit(),
        entry.cursor.lines
    )
}
