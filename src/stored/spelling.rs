//! Keys and values between their stored bytes and JSON, by the shapes and codecs in the catalog.

use forebay_value::{Literal, Role, Shape, ShapeNode, decode, decode_key};

use crate::commit::catalog::Layout;
use crate::{Error, Result};

pub(super) fn key_literal(bytes: &[u8]) -> Result<Literal> {
    decode_key(bytes).map_err(Error::state)
}

pub(super) fn key_json(shape: &Shape, bytes: &[u8]) -> Result<String> {
    Ok(key_literal(bytes)?.to_json(shape.root(), Role::Key))
}

pub(super) fn key_bytes(shape: &Shape, key: Literal) -> Result<Vec<u8>> {
    key.fit(shape.root(), Role::Key).and_then(|key| key.to_key()).map_err(Error::input)
}

/// The keys that typed text may mean, the likeliest first. There is at least one.
pub(super) fn typed_keys(shape: &Shape, typed: &str) -> Result<Vec<Vec<u8>>> {
    let (json, text) = (Literal::from_json(typed).ok(), Literal::Text(typed.into()));
    let mut readings = Vec::from_iter(json.into_iter().chain([text]));
    match shape.root() {
        ShapeNode::Unit if typed == "()" => readings.push(Literal::Null),
        ShapeNode::Unknown => {
            readings.extend(typed.parse().map(Literal::Decimal));
            readings.extend(typed.parse().map(Literal::Uuid));
            readings.extend(typed.parse().map(Literal::Time));
        }
        _ => {}
    }
    let (mut keys, mut refusal) = (Vec::new(), None);
    for reading in readings {
        match key_bytes(shape, reading) {
            Ok(key) if !keys.contains(&key) => keys.push(key),
            Ok(_) => {}
            Err(error) => refusal = refusal.or(Some(error)),
        }
    }
    match refusal.filter(|_| keys.is_empty()) {
        Some(error) => Err(Error::usage(error).at("the key does not fit the step's keys")),
        None => Ok(keys),
    }
}

/// A stored value. Of a codec that does not describe its values, that is their bytes.
pub(super) fn value_literal(layout: &Layout, bytes: &[u8]) -> Result<Literal> {
    match layout.codec.as_str() {
        "native" => decode(bytes).map_err(Error::state),
        #[cfg(feature = "yson")]
        "yson" => {
            let value = Literal::from_yson(bytes).map_err(Error::state)?;
            Ok(value.clone().fit(layout.value.root(), Role::Value).unwrap_or(value))
        }
        _ => Ok(Literal::Bytes(bytes.into())),
    }
}

pub(super) fn value_json(layout: &Layout, bytes: &[u8]) -> Result<String> {
    Ok(match layout.codec.as_str() {
        "raw" => Literal::of_bytes(bytes).to_tagged_json(),
        _ => value_literal(layout, bytes)?.to_json(layout.value.root(), Role::Value),
    })
}

pub(super) fn value_bytes(layout: &Layout, value: Literal) -> Result<Vec<u8>> {
    let fitted = |value: Literal| value.fit(layout.value.root(), Role::Value);
    let bytes = match (layout.codec.as_str(), value) {
        ("native", value) => fitted(value).and_then(|value| value.to_native()),
        #[cfg(feature = "yson")]
        ("yson", value) => fitted(value).and_then(|value| value.to_yson()),
        ("raw", value) => value.into_bytes(),
        (_, Literal::Bytes(bytes)) => Ok(bytes),
        (codec, value) => {
            return Err(Error::input(format_args!(
                "the codec is {codec:?}, so write the stored bytes as {{\"$bytes\": \"HEX\"}}, not {}",
                value.shown()
            )));
        }
    };
    bytes.map_err(Error::input)
}
