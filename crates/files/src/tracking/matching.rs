//! Deciding which listed file holds the content of which entry. Nothing is changed here.
//!
//! An entry first looks where it was: at its inode, then at its name. Failing that, it looks in
//! every unclaimed file that starts as it does. A file that no entry claims is new, unless it is
//! a copy that rotation or compression is making.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use super::comparing::{self, Verdict};
use super::listing::Listed;
use super::names;
use super::positions::Entry;
use crate::Error;
use crate::content::{EDGE, Fingerprint, Supply, Thoroughness};
use crate::rules::Rules;

/// Up to this much is checked whole on resuming, even in a file that seems only to have grown.
const CHEAP_TO_CHECK: u64 = 16 << 20;
/// An entry that is absent for longer needs more than a short start in common to claim a file.
const BRIEF_ABSENCE: u32 = 2;
const TELLING_LENGTH: u64 = 4096;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Unclaimed,
    /// It holds the content of this entry, by index.
    Holds(usize),
    /// It is a copy of this listed file, by index.
    CopyOf(usize),
    /// It is moving or half written, so a later scan must decide.
    Undecided,
    New,
}

pub(super) struct Matching<'a> {
    pub entries: &'a [&'a Entry],
    pub files: &'a [Listed],
    pub rules: &'a Rules,
    pub plan: Plan,
    by_name: HashMap<&'a str, usize>,
}

pub(super) struct Plan {
    /// For each file.
    pub roles: Vec<Role>,
    /// For each entry, the file that holds it.
    pub homes: Vec<Option<usize>>,
    /// Entries that live on in a copy shorter than what was read, with the copy's fingerprint.
    pub shortened: HashMap<usize, Fingerprint>,
    /// Files moved while they were being compared.
    pub is_shaky: bool,
}

impl<'a> Matching<'a> {
    pub fn run(
        entries: &'a [&'a Entry],
        files: &'a [Listed],
        rules: &'a Rules,
        is_resuming: bool,
    ) -> Result<Plan, Error> {
        let plan = Plan {
            roles: vec![Role::Unclaimed; files.len()],
            homes: vec![None; entries.len()],
            shortened: HashMap::new(),
            is_shaky: false,
        };
        let by_name = files.iter().enumerate().map(|(index, file)| (&*file.name, index)).collect();
        let mut matching = Self { entries, files, rules, plan, by_name };
        matching.look_in_place(is_resuming)?;
        matching.look_elsewhere()?;
        matching.sort_the_rest()?;
        Ok(matching.plan)
    }

    fn claim(&mut self, entry: usize, file: usize) {
        self.plan.homes[entry] = Some(file);
        self.plan.roles[file] = Role::Holds(entry);
    }

    fn homeless(&self) -> Vec<usize> {
        (0..self.entries.len()).filter(|entry| self.plan.homes[*entry].is_none()).collect()
    }

    fn look_in_place(&mut self, is_resuming: bool) -> Result<(), Error> {
        let by_inode: HashMap<_, _> =
            self.files.iter().enumerate().map(|(index, file)| (file.stamp.inode, index)).collect();
        for use_inode in [true, false] {
            for index in self.homeless() {
                let entry = self.entries[index];
                let found = match use_inode {
                    true => by_inode.get(&entry.stamp.inode).filter(|_| entry.stamp.inode != 0),
                    false => self.by_name.get(&*entry.name),
                };
                let Some(&file) = found.filter(|_| entry.absences == 0) else {
                    continue;
                };
                let now = &self.files[file].stamp;
                let same_inode = now.inode == entry.stamp.inode;
                // Inodes are reused, so one alone says nothing of a file with no records yet.
                let is_elsewhere =
                    self.files[file].name != entry.name && !now.is_unwritten_since(&entry.stamp);
                if self.plan.roles[file] != Role::Unclaimed
                    || (!use_inode && same_inode && now.inode != 0)
                    || (!entry.cursor.started && is_elsewhere)
                {
                    continue;
                }
                let renamed = same_inode
                    && self.files[file].name != entry.name
                    && now.is_unwritten_since(&entry.stamp);
                let is_cheap = entry.cursor.read.length <= CHEAP_TO_CHECK;
                let seems_intact = now.is_unwritten_since(&entry.stamp)
                    || (same_inode && now.size > entry.stamp.size);
                if *now == entry.stamp || !entry.cursor.started || (renamed && !is_cheap) {
                    self.claim(index, file);
                } else if seems_intact && !(is_resuming && is_cheap) {
                    self.try_claim(index, file, Thoroughness::Edges)?;
                } else {
                    self.try_claim(index, file, Thoroughness::Whole)?;
                }
            }
        }
        Ok(())
    }

    fn try_claim(
        &mut self,
        entry: usize,
        file: usize,
        thoroughness: Thoroughness,
    ) -> Result<bool, Error> {
        match comparing::holds(
            &self.files[file],
            &self.entries[entry].cursor.read,
            thoroughness,
            self.rules,
        )? {
            Verdict::Yes => self.claim(entry, file),
            Verdict::No => {}
            Verdict::Unknown => {
                (self.plan.roles[file], self.plan.is_shaky) = (Role::Undecided, true)
            }
        }
        Ok(self.plan.homes[entry].is_some())
    }

    fn look_elsewhere(&mut self) -> Result<(), Error> {
        let mut seekers = self.homeless();
        seekers.retain(|index| self.entries[*index].cursor.started);
        if seekers.is_empty() {
            return Ok(());
        }
        // For each length of head that is sought, the files by the checksum of that much.
        let mut heads: BTreeMap<usize, HashMap<u32, Vec<usize>>> = seekers
            .iter()
            .map(|index| (self.entries[*index].cursor.read.edge(), HashMap::new()))
            .collect();
        for file in 0..self.files.len() {
            if self.plan.roles[file] != Role::Unclaimed {
                continue;
            }
            match comparing::head(&self.files[file], self.rules)? {
                Some((head, supply))
                    if supply != Supply::CutShort || !self.rules.options.growing =>
                {
                    for (length, files) in heads.range_mut(..=head.len()) {
                        files.entry(crc32fast::hash(&head[..*length])).or_default().push(file);
                    }
                }
                _ => self.plan.roles[file] = Role::Undecided,
            }
        }
        // One that has read little would fit the file of one that has read more.
        seekers.sort_by_key(|index| {
            (self.entries[*index].absences, Reverse(self.entries[*index].cursor.read.length))
        });
        for index in seekers {
            let entry = self.entries[index];
            let read = &entry.cursor.read;
            let mut candidates = heads[&read.edge()].get(&read.head).cloned().unwrap_or_default();
            let is_telling = entry.absences <= BRIEF_ABSENCE || read.length >= TELLING_LENGTH;
            candidates.retain(|file| {
                is_telling || self.files[*file].stamp.modified == entry.stamp.modified
            });
            candidates.sort_by_key(|file| {
                let name = &self.files[*file].name;
                (
                    names::uncompressed(name) != names::uncompressed(&entry.name),
                    names::unrotated(name) != names::unrotated(&entry.name),
                )
            });
            for &file in &candidates {
                if self.plan.roles[file] == Role::Unclaimed
                    && self.try_claim(index, file, Thoroughness::Whole)?
                {
                    break;
                }
            }
            if self.plan.homes[index].is_none() && entry.absences == 0 {
                self.look_for_shorter_copy(index, &candidates)?;
            }
        }
        Ok(())
    }

    /// A log that is copied and then truncated may gain lines in between, and they may have been
    /// read. Its copy then holds nothing new, though it does not hold all that was read.
    fn look_for_shorter_copy(&mut self, index: usize, same_head: &[usize]) -> Result<(), Error> {
        let entry = self.entries[index];
        let is_truncated = self
            .by_name
            .get(&*entry.name)
            .is_some_and(|file| self.files[*file].stamp.inode == entry.stamp.inode);
        for (file, listed) in self.files.iter().enumerate().filter(|_| is_truncated) {
            let is_likely = entry.cursor.read.edge() == EDGE
                && same_head.contains(&file)
                && names::possible_originals(&listed.name).contains(&entry.name);
            if self.plan.roles[file] != Role::Unclaimed
                || !(is_likely || entry.knows_copy(&listed.stamp))
            {
                continue;
            }
            // A file that still starts the same was edited, not truncated.
            if same_head.iter().any(|other| self.files[*other].name == entry.name)
                || names::uncompressed(&listed.name) == entry.name
            {
                continue;
            }
            if let Some(whole) =
                comparing::shorter_than(listed, entry.cursor.read.length, self.rules)?
            {
                self.plan.shortened.insert(index, whole);
                self.claim(index, file);
                break;
            }
        }
        Ok(())
    }

    fn sort_the_rest(&mut self) -> Result<(), Error> {
        let rotated = self.rotated_out_of_the_input();
        for (file, listed) in self.files.iter().enumerate() {
            if self.plan.roles[file] != Role::Unclaimed {
                continue;
            }
            // A log that was rotated twice between scans has a generation that was never seen.
            let was_missed = || {
                rotated
                    .get(names::unrotated(&listed.name))
                    .is_some_and(|since| listed.stamp.modified > *since)
            };
            if listed.is_wanted || was_missed() {
                self.plan.roles[file] = self.copy_or_new(file)?;
            }
        }
        Ok(())
    }

    /// For each log whose content has just moved to a name outside the input, when it was last written.
    fn rotated_out_of_the_input(&self) -> HashMap<&'a str, (u64, u32)> {
        let moves = self.entries.iter().zip(&self.plan.homes).filter_map(|(entry, home)| {
            let home = &self.files[(*home)?];
            (!home.is_wanted && home.name != entry.name)
                .then(|| (names::unrotated(&home.name), home.stamp.modified))
        });
        moves.collect()
    }

    fn copy_or_new(&mut self, file: usize) -> Result<Role, Error> {
        let listed = &self.files[file];
        for name in names::possible_originals(&listed.name) {
            let Some(&original) = self.by_name.get(&*name) else {
                continue;
            };
            let source = &self.files[original];
            let entry = match self.plan.roles[original] {
                Role::Holds(entry) => Some(self.entries[entry]),
                Role::Undecided => return Ok(Role::Undecided),
                Role::New => None,
                Role::CopyOf(other) if other != file => None,
                // Its turn is still to come. It will be read, or be a copy of one that is.
                Role::Unclaimed if source.is_wanted && original > file => None,
                _ => continue,
            };
            if entry.is_some_and(|entry| {
                entry.knows_copy(&listed.stamp)
                    && (entry.cursor.started || entry.stamp == source.stamp)
            }) {
                return Ok(Role::CopyOf(original));
            }
            // Of a plain file and its archive, when both are new and equal, the plain one is read.
            let must_be_shorter = self.plan.roles[original] == Role::Unclaimed
                && names::uncompressed(&name) == listed.name;
            let verdict = comparing::is_start_of(listed, source, must_be_shorter, self.rules)?;
            // A difference means nothing if the original was truncated during the comparison.
            let is_steady = match entry.filter(|entry| {
                verdict == Verdict::No && entry.cursor.started && entry.name == name
            }) {
                Some(entry) => {
                    comparing::holds(source, &entry.cursor.read, Thoroughness::Edges, self.rules)?
                        == Verdict::Yes
                }
                None => true,
            };
            match verdict {
                Verdict::Yes => return Ok(Role::CopyOf(original)),
                Verdict::No if is_steady => {}
                _ => {
                    self.plan.is_shaky = true;
                    return Ok(Role::Undecided);
                }
            }
        }
        Ok(Role::New)
    }
}
