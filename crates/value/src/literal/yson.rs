//! A literal as binary YSON. Unlike the codec, this keeps the order of a map and the sign of a type.

use yson_rs::{Reader, Token, Writer, YsonFormat};

use super::Literal;
use crate::Error;

/// The library's own parser takes no more.
const DEEPEST: usize = 120;

impl Literal {
    /// Reads binary YSON that has no attributes.
    pub fn from_yson(bytes: &[u8]) -> Result<Self, Error> {
        let mut reader = Reader::new(bytes, YsonFormat::Binary);
        let value = read(&mut reader, 0).filter(|_| reader.peek_byte().is_err());
        value.ok_or_else(|| Error::new("the bytes are not plain binary YSON"))
    }

    /// A fitted value as binary YSON.
    pub fn to_yson(&self) -> Result<Vec<u8>, Error> {
        let mut out = Vec::new();
        write(self, &mut Writer::new(&mut out, YsonFormat::Binary), 0)?;
        Ok(out)
    }
}

fn read(reader: &mut Reader<'_>, depth: usize) -> Option<Literal> {
    Some(match reader.next_token().ok().filter(|_| depth <= DEEPEST)? {
        Token::Entity => Literal::Null,
        Token::Boolean(value) => Literal::Bool(value),
        Token::Int64(number) => Literal::Int(number.into()),
        Token::Uint64(number) => Literal::UInt(number.into()),
        Token::Double(number) => Literal::Float(number),
        Token::String(bytes) => match String::from_utf8(bytes.into_owned()) {
            Ok(text) => Literal::Text(text),
            Err(error) => Literal::Bytes(error.into_bytes()),
        },
        Token::BeginList => {
            let mut items = Vec::new();
            while !skip(reader, b']') {
                items.push(read(reader, depth + 1)?);
                skip(reader, b';');
            }
            Literal::List(items)
        }
        Token::BeginMap => {
            let mut entries = Vec::new();
            while !skip(reader, b'}') {
                let key = read(reader, depth + 1).filter(|_| skip(reader, b'='))?;
                entries.push((key, read(reader, depth + 1)?));
                skip(reader, b';');
            }
            Literal::Map(entries)
        }
        _ => return None,
    })
}

fn skip(reader: &mut Reader<'_>, byte: u8) -> bool {
    reader.peek_byte().is_ok_and(|next| next == byte) && reader.next_token().is_ok()
}

fn write(value: &Literal, out: &mut Writer<'_>, depth: usize) -> Result<(), Error> {
    let unfit = || Error::new(format_args!("YSON cannot hold {}", value.shown()));
    match value {
        _ if depth > DEEPEST => return Err(unfit()),
        Literal::Null => out.write_entity(),
        Literal::Bool(value) => out.write_bool(*value),
        Literal::Int(number) => match i64::try_from(*number) {
            Ok(number) => out.write_i64(number),
            Err(_) => out.write_u64((*number).try_into().map_err(|_| unfit())?),
        },
        Literal::UInt(number) => out.write_u64((*number).try_into().map_err(|_| unfit())?),
        Literal::Single(number) => out.write_f64((*number).into()),
        Literal::Float(number) => out.write_f64(*number),
        Literal::List(items) => {
            out.begin_list();
            for item in items {
                write(item, out, depth + 1)?;
                out.item_separator();
            }
            out.end_list();
        }
        Literal::Map(entries) => {
            out.begin_map();
            for (key, value) in entries {
                out.write_string(&as_string(key).ok_or_else(unfit)?);
                out.key_value_separator();
                write(value, out, depth + 1)?;
                out.item_separator();
            }
            out.end_map();
        }
        other => out.write_string(&as_string(other).ok_or_else(unfit)?),
    }
    Ok(())
}

fn as_string(value: &Literal) -> Option<Vec<u8>> {
    let text = match value {
        Literal::Bytes(bytes) => return Some(bytes.clone()),
        Literal::Text(text) => text.clone(),
        Literal::Decimal(decimal) => decimal.to_string(),
        Literal::Time(time) => time.to_string(),
        Literal::Uuid(uuid) => uuid.to_string(),
        Literal::Bool(_) | Literal::Int(_) => value.to_tagged_json(),
        _ => return None,
    };
    Some(text.into())
}
