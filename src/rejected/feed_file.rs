//! Reads what `--feed` names: the lines of `forebay rejected export`, as the user has mended them.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};

use forebay_value::{Literal, Role, ShapeNode};
use serde::{Deserialize, Serialize};

use super::ledger::Ledger;
use super::ticket::Ticket;
use crate::event::Stamp;
use crate::runtime::shared::Shared;
use crate::summary::Grouped;
use crate::{Error, Result};

/// A record on its way to the step that rejected it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    /// Its file and line, for messages.
    pub place: String,
    pub step: String,
    pub partition: Option<String>,
    pub stamp: Stamp,
    pub content: Content,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Content {
    /// In the native encoding.
    Event(#[serde(with = "serde_bytes")] Vec<u8>),
    Text(String),
    Bytes(#[serde(with = "serde_bytes")] Vec<u8>),
}

/// The records that this state has rejected and not yet been fed.
pub(super) fn read(shared: &Shared) -> Result<Vec<(Ticket, Entry)>> {
    let Some(path) = &shared.settings.feed else { return Ok(Vec::new()) };
    let (name, manifest) = (path.display(), &shared.start.manifest);
    let unreadable = |error: std::io::Error| Error::usage(format_args!("--feed {name}: {error}"));
    let file = BufReader::new(std::fs::File::open(path).map_err(unreadable)?);
    let (mut ledger, mut entries) = (Ledger::of(manifest), Vec::new());
    let (mut repeated, mut undone) = (0, 0);
    let mut first_lines = HashMap::new();
    for (number, line) in (1u64..).zip(file.split(b'\n')) {
        let (line, place) = (line.map_err(unreadable)?, format!("{name}:{number}"));
        let line = as_utf8(&line).map_err(|error| error.at(&place))?;
        let line = line.trim_start_matches('\u{feff}').trim();
        if line.is_empty() {
            continue;
        }
        let (ticket, entry) =
            parse(line, &place).map_err(|error| Error::usage(error).at(&place))?;
        if ticket.job != manifest.job {
            return Err(Error::usage(format_args!(
                "{place}: another job rejected this record. Pass the --state that it was exported from"
            )));
        }
        let record = (ticket.generation, ticket.file.clone(), ticket.line);
        if let Some(first) = first_lines.insert(record, number) {
            return Err(Error::usage(format_args!(
                "{place}: line {first} has the same ticket, and a record is fed once. Delete one of the two"
            )));
        }
        if ledger.generation_of(&ticket.file) != Some(ticket.generation) {
            undone += 1;
        } else if ledger.note_fed(&ticket) {
            entries.push((ticket, entry));
        } else {
            repeated += 1;
        }
    }
    if first_lines.is_empty() {
        shared.notify(&format!("{name} is empty, so nothing is fed."));
    }
    let passed_over = [
        (repeated, "they have been fed before"),
        (
            undone,
            "a restore has gone back to before they were rejected, so the job meets them anew",
        ),
    ];
    for (count, reason) in passed_over.into_iter().filter(|(count, _)| *count > 0) {
        shared
            .notify(&format!("{name}: {} of its records are left out: {reason}.", Grouped(count)));
    }
    Ok(entries)
}

/// JSON in UTF-16 without a byte order mark would pass for UTF-8, but for its zero bytes.
fn as_utf8(line: &[u8]) -> Result<&str> {
    str::from_utf8(line).ok().filter(|line| !line.contains('\0')).ok_or_else(|| {
        Error::usage(
            "it is not UTF-8. It may be UTF-16, which PowerShell's > writes. Save the file as UTF-8",
        )
    })
}

fn parse(line: &str, place: &str) -> Result<(Ticket, Entry)> {
    let mut fields = match Literal::from_json(line)? {
        Literal::Map(fields) => fields,
        _ => Vec::new(),
    };
    let mut take = |name: &str| {
        let at =
            fields.iter().position(|(key, _)| matches!(key, Literal::Text(key) if key == name));
        at.map(|at| fields.swap_remove(at).1)
    };
    let text = |field| if let Some(Literal::Text(text)) = field { Some(text) } else { None };
    let (Some(ticket), Some(step)) = (text(take("ticket")), text(take("step"))) else {
        return Err(Error::new(
            "it has no ticket or step. Feed what `forebay rejected export` gives",
        ));
    };
    let ticket = Ticket::parse(&ticket).ok_or_else(|| {
        Error::new("its ticket was changed. Export it again, and leave that as it is")
    })?;
    let content = match (take("event"), take("original"), take("original_hex")) {
        (Some(event), None, None) => {
            Content::Event(event.fit(&ShapeNode::Unknown, Role::Value)?.to_native()?)
        }
        (None, Some(Literal::Text(original)), None) => Content::Text(original),
        (None, None, Some(Literal::Text(hex))) => Content::Bytes(
            Literal::from_hex(&hex).ok_or_else(|| Error::new("original_hex is not hexadecimal"))?,
        ),
        _ => {
            return Err(Error::new(
                "it needs an event, or the whole record as text in original, or in original_hex. \
                 Give one of them, or delete the line",
            ));
        }
    };
    let (partition, stamp) = (text(take("partition")), ticket.stamp);
    Ok((ticket, Entry { place: place.into(), step, partition, stamp, content }))
}

/// A finished job takes nothing more.
pub(crate) fn refuse_if_any(shared: &Shared) -> Result<()> {
    if read(shared)?.is_empty() {
        return Ok(());
    }
    Err(Error::usage(
        "this job has finished. To feed it, go back to just before that: \
         add --restore before-finish --existing-output replace",
    ))
}
