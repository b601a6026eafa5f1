//! An edit's rows, checked and sorted in a temporary store before the state is touched.

use std::sync::Arc;

use forebay_store::{Objects, OsDisk, Rows, Scan, Store, StoreOptions};
use forebay_value::{decode, encode, encode_key};
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;
use tempfile::TempDir;

use super::items::Item;
use super::queues::Waiting;
use super::rows::Address;
use super::view::MEMORY;
use crate::{Error, Result};

/// The store's limit, less the little that it puts in front.
const LONGEST_KEY: usize = 65_500;

#[derive(Serialize, Deserialize)]
pub(super) struct Staged {
    pub target: Target,
    pub content: Content,
    /// The file and line, for a message.
    pub place: String,
}

/// One state of one key. A queue's key is empty.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Target {
    pub step: u32,
    pub group: u16,
    #[serde(with = "serde_bytes")]
    pub key: Vec<u8>,
    pub state: u32,
}

impl Target {
    pub fn address(&self) -> Address {
        (self.group, self.key.clone())
    }
}

#[derive(Serialize, Deserialize)]
pub(super) enum Content {
    /// Empties the state, unless there are items for it too.
    Nothing,
    /// Lists keep the order in which their items came.
    Appended(Item),
    /// No other item of its target may have the same entry.
    Unique(Item),
    /// With the bytes of its rank.
    Queued(#[serde(with = "serde_bytes")] Vec<u8>, Waiting),
}

pub(super) struct Staging {
    store: Store,
    rows: Rows,
    count: u64,
    _folder: TempDir,
}

impl Staging {
    pub fn new() -> Result<Self> {
        let folder =
            tempfile::Builder::new().prefix("forebay-edit-").tempdir().map_err(|error| {
                Error::state(format_args!("cannot make a temporary folder: {error}. Set TMPDIR"))
            })?;
        let objects = Objects::folder(Arc::new(OsDisk), folder.path()).map_err(Error::state)?;
        let store = Store::open(&objects, None, StoreOptions::new(MEMORY, None));
        Ok(Self {
            store: store.map_err(Error::state)?,
            rows: Rows::default(),
            count: 0,
            _folder: folder,
        })
    }

    pub fn add(&mut self, row: &Staged) -> Result<()> {
        let Target { step, group, key, state } = &row.target;
        let entry: &[u8] = match &row.content {
            Content::Unique(item) => &item.entry,
            Content::Queued(rank, _) => rank,
            Content::Nothing | Content::Appended(_) => &[],
        };
        let (mut order, mut value) = (Vec::new(), Vec::new());
        encode_key(
            &(group, step, Bytes::new(key), state, Bytes::new(entry), self.count),
            &mut order,
        )?;
        if order.len() > LONGEST_KEY {
            return Err(Error::input(format_args!("its key has more than {LONGEST_KEY} bytes")));
        }
        encode(row, &mut value)?;
        self.rows.put(&order, &value);
        self.count += 1;
        if self.rows.bytes() >= 256 << 10 { self.flush() } else { Ok(()) }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    fn flush(&mut self) -> Result<()> {
        self.store.write(&self.rows).map_err(Error::state)?;
        self.rows.clear();
        Ok(())
    }

    /// The rows by target, once it is known that no two contradict each other.
    pub fn sorted(&mut self) -> Result<Sorted> {
        self.flush()?;
        let (mut all, mut last) = (self.scan()?, None);
        while let Some(Staged { target, content, place }) = all.next_if(|_| true)? {
            let Content::Unique(Item { entry, .. }) = content else { continue };
            let this = (target, entry);
            if let Some((_, first)) = last.take().filter(|(other, _): &(_, String)| *other == this)
            {
                let what = if this.1.is_empty() { "a value" } else { "this entry" };
                return Err(Error::input(format_args!(
                    "{place}: its key already has {what}, from {first}. Keep one of the two"
                )));
            }
            last = Some((this, place));
        }
        self.scan()
    }

    fn scan(&self) -> Result<Sorted> {
        let scan = self.store.scan(&[0], &[0xff]).map_err(Error::state)?;
        let mut sorted = Sorted { scan, head: None };
        sorted.advance()?;
        Ok(sorted)
    }
}

pub(super) struct Sorted {
    scan: Scan,
    head: Option<Staged>,
}

impl Sorted {
    fn advance(&mut self) -> Result<Option<Staged>> {
        let next = self.scan.next().map_err(Error::state)?.map(|(_, value)| decode(&value));
        Ok(std::mem::replace(&mut self.head, next.transpose()?))
    }

    pub fn peek(&self) -> Option<&Staged> {
        self.head.as_ref()
    }

    pub fn next_if(&mut self, is_wanted: impl FnOnce(&Staged) -> bool) -> Result<Option<Staged>> {
        if self.head.as_ref().is_some_and(is_wanted) { self.advance() } else { Ok(None) }
    }
}
