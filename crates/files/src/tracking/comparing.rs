//! Questions about the content of listed files, which may move or be half written meanwhile.

use std::io;

use super::listing::Listed;
use crate::Error;
use crate::content::{Content, EDGE, Fingerprint, Supply, Thoroughness};
use crate::rules::Rules;

const LARGEST_BLOCK: usize = 256 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Yes,
    No,
    /// The file has moved, or too little of it is written.
    Unknown,
}

/// Returns nothing if the file has moved.
fn examine<T>(
    file: &Listed,
    rules: &Rules,
    look: impl FnOnce(&mut Content) -> io::Result<T>,
) -> Result<Option<T>, Error> {
    let found = file.open(rules)?.map(|mut content| look(&mut content));
    let found = found.transpose().map_err(|error| Error::unreadable(&file.name, &error));
    Ok(file.unless_gone(found)?.flatten())
}

pub(super) fn head(file: &Listed, rules: &Rules) -> Result<Option<(Vec<u8>, Supply)>, Error> {
    examine(file, rules, |content| {
        let mut head = Vec::new();
        content.fill(&mut head, EDGE).map(|supply| (head, supply))
    })
}

/// Whether the file starts with the bytes that were read.
pub(super) fn holds(
    file: &Listed,
    read: &Fingerprint,
    thoroughness: Thoroughness,
    rules: &Rules,
) -> Result<Verdict, Error> {
    Ok(match examine(file, rules, |content| read.begins(content, thoroughness))? {
        Some((true, _)) => Verdict::Yes,
        Some((false, Supply::CutShort)) if rules.options.growing => Verdict::Unknown,
        Some((false, _)) => Verdict::No,
        None => Verdict::Unknown,
    })
}

/// The fingerprint of the whole file, if it is complete and has fewer bytes than `length`.
pub(super) fn shorter_than(
    file: &Listed,
    length: u64,
    rules: &Rules,
) -> Result<Option<Fingerprint>, Error> {
    let taken = examine(file, rules, |content| Fingerprint::take(content, length))?;
    let whole = taken.filter(|(print, _, supply)| {
        print.length > 0 && matches!(supply, Supply::Ended | Supply::Sealed)
    });
    Ok(whole.map(|(print, ..)| print))
}

/// Whether all that `copy` holds so far is the start of `original`.
pub(super) fn is_start_of(
    copy: &Listed,
    original: &Listed,
    must_be_shorter: bool,
    rules: &Rules,
) -> Result<Verdict, Error> {
    let (Some(mut ours), Some(mut theirs)) = (copy.open(rules)?, original.open(rules)?) else {
        return Ok(Verdict::Unknown);
    };
    let (mut our_block, mut their_block, mut size) = (Vec::new(), Vec::new(), EDGE);
    loop {
        our_block.clear();
        their_block.clear();
        let supply = ours
            .fill(&mut our_block, size)
            .map_err(|error| Error::unreadable(&copy.name, &error))?;
        theirs
            .fill(&mut their_block, size)
            .map_err(|error| Error::unreadable(&original.name, &error))?;
        if !their_block.starts_with(&our_block) {
            return Ok(Verdict::No);
        }
        if supply != Supply::More {
            let is_equal = their_block.len() == our_block.len();
            return Ok(if must_be_shorter && is_equal { Verdict::No } else { Verdict::Yes });
        }
        size = (size * 4).min(LARGEST_BLOCK);
    }
}
