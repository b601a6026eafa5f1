//! The hash behind every sketch. Stored sketches and users' samples rely on it never changing.

use std::cell::RefCell;

use forebay_value::{encode_key, hash_key};
use serde::Serialize;

use crate::{Error, Result};

/// XXH3-64 of a purpose's name and then an item's key encoding.
///
/// The name keeps each purpose independent of the others, and of the key groups: the distinct
/// count of a sample would otherwise see only small hashes.
pub(super) struct StableHash {
    purpose: &'static str,
    scratch: RefCell<Vec<u8>>,
}

impl StableHash {
    pub fn new(purpose: &'static str) -> Self {
        Self { purpose, scratch: RefCell::new(purpose.into()) }
    }

    #[inline]
    pub fn of(&self, item: &impl Serialize) -> Result<u64> {
        let mut bytes = self.scratch.borrow_mut();
        bytes.truncate(self.purpose.len());
        encode_key(item, &mut bytes).map_err(|error| Error::new(error).at("the item to hash"))?;
        Ok(hash_key(&bytes))
    }
}
