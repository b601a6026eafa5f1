//! Forebay's value model, and how its values become bytes.
//!
//! State is stored in the native encoding ([`encode`]), which describes itself, and keys in the
//! canonical one ([`encode_key`]), which sorts. `docs/encoding.md` specifies both.
//!
//! This crate is a part of `forebay`, and may change in any version. Depend on that one.

mod codec;
mod compound;
mod decimal;
mod error;
mod exact;
mod heap;
mod key;
mod label;
mod literal;
mod native;
mod nesting;
mod shape;
mod time;
mod uuid;
mod value;
mod varint;
#[cfg(feature = "yson")]
mod yson;

#[cfg(feature = "protobuf")]
pub use codec::Protobuf;
pub use codec::{Codec, Native, Raw};
pub use decimal::{Decimal, read_mantissa};
pub use error::Error;
pub use exact::{DECIMAL, Scalar, TIME, UUID};
pub use heap::heap_size;
pub use key::{decode_key, encode_key, hash_key, key_to_text};
pub use label::{LABEL_MARK, WITH_LABEL};
pub use literal::{Literal, Role, Written, steers_terminal};
pub use native::{decode, encode};
pub use shape::{Node as ShapeNode, Shape};
pub use time::{
    Time, TimeReading, days, format_duration, hours, millis, minutes, parse_duration, seconds,
    ticks,
};
pub use uuid::Uuid;
pub use value::Value;
pub use varint::{put_varint, take_varint};
#[cfg(feature = "yson")]
pub use yson::{Yson, write_yson};
