//! Events with their keys, and the compact form in which they go between processes.

use std::any::Any;
use std::sync::OnceLock;

use forebay_value::{Error, Time, put_varint};
use serde::de::{DeserializeOwned, Error as _};
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::Bytes;

use crate::event::{Event, Id, Stamp};
use crate::runtime::edge::Origin;
use crate::state::frame::{put_bytes, take_frame, take_number};
use crate::state::key::Key;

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

/// Stamps and keys go as plain bytes, since their field names would outweigh most events. Each
/// stamp is written as its difference from the one before, which is mostly small.
impl<T: Serialize + 'static> Serialize for KeyedBatch<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut heads, mut last) = (Vec::with_capacity(self.events.len() * 32), [0; 4]);
        for (Event { stamp, .. }, key) in self.events.iter().zip(&self.keys) {
            let [origin, position, path] = stamp.id.to_words();
            let words = [stamp.time.micros().cast_unsigned(), origin, position, path];
            for (word, last) in words.into_iter().zip(&mut last) {
                let step = word.wrapping_sub(std::mem::replace(last, word)).cast_signed();
                put_varint(&mut heads, (step << 1 ^ step >> 63).cast_unsigned());
            }
            put_varint(&mut heads, u64::from(key.group) << 1 | u64::from(stamp.distribute));
            put_bytes(&mut heads, &key.bytes);
        }
        let values = Vec::from_iter(self.events.iter().map(|event| &event.value));
        let mut packed = Vec::with_capacity(values.len() * 64);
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
        let (mut heads, mut last) = (&heads[..], [0; 4]);
        let (mut events, mut keys) = (Vec::with_capacity(count), Vec::with_capacity(count));
        for value in values.map_err(D::Error::custom)? {
            let (stamp, key) = take_head(&mut heads, &mut last).map_err(D::Error::custom)?;
            events.push(Event { stamp, value });
            keys.push(key);
        }
        Ok(Self { origin, events, keys })
    }
}

#[inline]
fn take_head(heads: &mut &[u8], last: &mut [u64; 4]) -> crate::Result<(Stamp, Key)> {
    for word in &mut *last {
        let step = take_number(heads)?;
        *word = word.wrapping_add(step >> 1 ^ (step & 1).wrapping_neg());
    }
    let [time, id @ ..] = *last;
    let (time, id) = (Time::from_micros(time.cast_signed()), Id::from_words(id));
    let rest = take_number(heads)?;
    let (group, distribute) = ((rest >> 1) as u16, rest & 1 == 1);
    Ok((Stamp { time, id, group, distribute }, Key::in_group(group, take_frame(heads)?)))
}
