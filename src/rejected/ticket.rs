//! What tells one rejected record from all others.

use std::fmt;

use forebay_value::{Literal, Time, decode, encode};

use crate::event::{Id, Stamp};

/// A line of a rejected file, in one history of one job. Such a file never changes.
#[derive(Clone)]
pub(crate) struct Ticket {
    pub job: u64,
    pub generation: u64,
    /// Its name without `part-` and `.jsonl`, which starts with its epoch.
    pub file: String,
    pub line: u64,
    pub stamp: Stamp,
}

pub(super) fn epoch_of(file: &str) -> Option<u64> {
    file.split('-').next()?.parse().ok()
}

pub(crate) fn stamp_to_hex(stamp: Stamp) -> String {
    let mut bytes = Vec::new();
    let _ = encode(&(stamp.time, stamp.id, stamp.group, stamp.distribute), &mut bytes);
    Literal::to_hex(&bytes)
}

pub(super) fn stamp_from_hex(text: &str) -> Option<Stamp> {
    let parts = decode::<(Time, Id, u16, bool)>(&Literal::from_hex(text)?);
    let (time, id, group, distribute) = parts.ok()?;
    (group < crate::state::key::GROUPS).then_some(Stamp { time, id, group, distribute })
}

impl Ticket {
    pub fn parse(text: &str) -> Option<Self> {
        let (body, check) = text.rsplit_once('/')?;
        let [job, generation, file, line, stamp] = Vec::from_iter(body.split('/'))[..] else {
            return None;
        };
        (check == checksum(body)).then_some(Self {
            job: u64::from_str_radix(job, 16).ok()?,
            generation: u64::from_str_radix(generation, 16).ok()?,
            file: file.into(),
            line: line.parse().ok()?,
            stamp: stamp_from_hex(stamp)?,
        })
    }
}

/// A search and replace that was meant for the records must not make a new ticket of an old one.
fn checksum(body: &str) -> String {
    format!("{:08x}", forebay_value::hash_key(body.as_bytes()) as u32)
}

impl fmt::Display for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { job, generation, file, line, stamp } = self;
        let body = format!("{job:x}/{generation:x}/{file}/{line}/{}", stamp_to_hex(*stamp));
        write!(f, "{body}/{}", checksum(&body))
    }
}
