//! A checkpoint is one small object: a SlateDB manifest and the names of the tables it needs.

use crate::{Error, Objects};
use bytes::{Buf, BufMut, Bytes};
use serde::{Deserialize, Serialize};

pub(crate) const CHECKPOINTS: &str = "store/checkpoints/";
const FORMAT: &[u8] = b"forebay checkpoint 1\n";

/// The store as it was at one moment. It holds no path, so the state can be moved or copied.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Checkpoint {
    pub(crate) run: u32,
    pub(crate) number: u64,
    /// Of the whole object. SlateDB's manifests have none of their own.
    checksum: u32,
}

pub(crate) struct Contents {
    /// The store's clock in milliseconds, which SlateDB requires never to go back.
    pub clock: i64,
    pub tables: Vec<String>,
    pub manifest: Bytes,
}

impl Checkpoint {
    pub(crate) fn save(
        objects: &Objects,
        run: u32,
        number: u64,
        contents: &Contents,
    ) -> Result<Self, Error> {
        let tables = contents.tables.join(" ");
        let mut bytes = FORMAT.to_vec();
        bytes.put_i64(contents.clock);
        bytes.put_u64(tables.len() as u64);
        bytes.put_slice(tables.as_bytes());
        bytes.put_slice(&contents.manifest);
        let checkpoint = Self { run, number, checksum: crc32fast::hash(&bytes) };
        if !objects.put_if_absent(&checkpoint.name(), bytes)? {
            return Err(Error::new(format!(
                "{} was written by another process. Run one job at a time on this state",
                objects.describe(&checkpoint.name())
            )));
        }
        Ok(checkpoint)
    }

    pub(crate) fn load(&self, objects: &Objects) -> Result<Contents, Error> {
        let damaged = |cause| Error::damaged(&objects.describe(&self.name()), cause);
        let bytes = objects.get(&self.name())?.ok_or_else(|| damaged("it is missing"))?;
        if crc32fast::hash(&bytes) != self.checksum {
            return Err(damaged("its checksum does not match"));
        }
        decode(&bytes).ok_or_else(|| damaged("it is not in a format that this version reads"))
    }

    pub(crate) fn name(&self) -> String {
        format!("{CHECKPOINTS}{:06}-{:010}", self.run, self.number)
    }

    /// The run that wrote the object of this name.
    pub(crate) fn run_of(name: &str) -> Option<u32> {
        name.strip_prefix(CHECKPOINTS)?.split_once('-')?.0.parse().ok()
    }
}

fn decode(bytes: &Bytes) -> Option<Contents> {
    let mut rest = bytes.strip_prefix(FORMAT)?;
    let clock = rest.try_get_i64().ok()?;
    let length = rest.try_get_u64().ok()? as usize;
    let (tables, manifest) = rest.split_at_checked(length)?;
    let tables = str::from_utf8(tables).ok()?.split_whitespace().map(str::to_owned).collect();
    Some(Contents { clock, tables, manifest: bytes.slice_ref(manifest) })
}
