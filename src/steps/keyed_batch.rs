//! Events with their keys, and the compact form in which they go between processes.

use std::any::Any;
use std::sync::OnceLock;

use forebay_value::Error;
use serde::de::{DeserializeOwned, Error as _};
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::Bytes;

use crate::event::{Event, Id, Stamp};
use crate::runtime::edge::Origin;
use crate::state::frame::{put_bytes, put_time, take_frame, take_number, take_time, take_word};
use crate::state::key::{Key, KeyBytes};

#[derive(Clone)]
pub(crate) struct KeyedBatch<T> {
    pub origin: Origin,
    pub events: Vec<Event<T>>,
    pub keys: Vec<Key>,
}

/// A binding's own form for a batch of its events, in place of the native encoding.
pub struct Packing<T> {
    /// Appends the events.
    pub pack: fn(&[&T], &mut Vec<u8>) -> Result<(), Error>,
    /// Reads so many back.
    pub unpack: fn(&[u8], usize) -> Result<Vec<T>, Error>,
}

static PACKING: OnceLock<Box<dyn Any + Send + Sync>> = OnceLock::new();

impl<T: 'static> Packing<T> {
    /// Has all jobs of this process use it. Only the first counts.
    pub fn install(self) {
        PACKING.get_or_init(|| Box::new(self));
    }

    fn installed() -> Option<&'static Self> {
        PACKING.get()?.downcast_ref()
    }
}

/// Stamps and keys go as plain bytes, since their field names would outweigh most events.
impl<T: Serialize + 'static> Serialize for KeyedBatch<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut heads = Vec::with_capacity(self.events.len() * 64);
        for (Event { stamp, .. }, key) in self.events.iter().zip(&self.keys) {
            put_time(&mut heads, stamp.time);
            heads.extend_from_slice(stamp.id.to_words().map(u64::to_be_bytes).as_flattened());
            let rest = u64::from(key.tag) << 17 | u64::from(key.group) << 1;
            forebay_value::put_varint(&mut heads, rest | u64::from(stamp.distribute));
            put_bytes(&mut heads, &key.bytes);
        }
        let values = Vec::from_iter(self.events.iter().map(|event| &event.value));
        let mut packed = Vec::with_capacity(heads.len());
        match Packing::installed() {
            Some(packing) => (packing.pack)(&values, &mut packed),
            None => forebay_value::encode(&values, &mut packed),
        }
        .map_err(S::Error::custom)?;
        (&self.origin, values.len(), Bytes::new(&heads), Bytes::new(&packed)).serialize(serializer)
    }
}

impl<'de, T: DeserializeOwned + 'static> Deserialize<'de> for KeyedBatch<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (origin, count, heads, packed) =
            <(Origin, usize, &Bytes, &Bytes)>::deserialize(deserializer)?;
        let values: Result<Vec<T>, _> = match Packing::installed() {
            Some(packing) => (packing.unpack)(packed, count),
            None => forebay_value::decode(packed),
        };
        let mut heads = &heads[..];
        let (mut events, mut keys) = (Vec::with_capacity(count), Vec::with_capacity(count));
        for value in values.map_err(D::Error::custom)? {
            let (stamp, key) = take_head(&mut heads).map_err(D::Error::custom)?;
            events.push(Event { stamp, value });
            keys.push(key);
        }
        Ok(Self { origin, events, keys })
    }
}

#[inline]
fn take_head(heads: &mut &[u8]) -> crate::Result<(Stamp, Key)> {
    let time = take_time(heads)?;
    let id = Id::from_words([take_word(heads)?, take_word(heads)?, take_word(heads)?]);
    let rest = take_number(heads)?;
    let (tag, group) = ((rest >> 17) as u32, (rest >> 1) as u16);
    let key = Key { bytes: KeyBytes::new(take_frame(heads)?), tag, group };
    Ok((Stamp { time, id, group, distribute: rest & 1 == 1 }, key))
}
