//! Events with their keys, and the compact form in which they go between processes.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::{ByteBuf, Bytes};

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

/// Stamps and keys go as plain bytes, since their field names would outweigh most events.
impl<T: Serialize> Serialize for KeyedBatch<T> {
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
        (&self.origin, Bytes::new(&heads), values).serialize(serializer)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for KeyedBatch<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (origin, heads, values) = <(Origin, ByteBuf, Vec<T>)>::deserialize(deserializer)?;
        let (mut heads, count) = (&heads[..], values.len());
        let (mut events, mut keys) = (Vec::with_capacity(count), Vec::with_capacity(count));
        for value in values {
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
