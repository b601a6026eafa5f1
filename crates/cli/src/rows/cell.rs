//! The bytes of an unversioned row: a version, a count, and each value with its id and type.

use forebay::{Error, Result};
use prost::encoding::{decode_varint, encode_varint};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    Null,
    Int(i64),
    Uint(u64),
    Double(f64),
    Bool(bool),
    String(&'a [u8]),
    /// YSON.
    Any(&'a [u8]),
}

const NULL: u8 = 0x02;
const INT: u8 = 0x03;
const UINT: u8 = 0x04;
const DOUBLE: u8 = 0x05;
const BOOL: u8 = 0x06;
const STRING: u8 = 0x10;
const ANY: u8 = 0x11;
const COMPOSITE: u8 = 0x12;

/// Starts a row of `count` cells.
pub fn begin_row(count: usize, out: &mut Vec<u8>) {
    out.push(0);
    encode_varint(count as u64, out);
}

impl Cell<'_> {
    pub fn put(self, id: usize, out: &mut Vec<u8>) {
        encode_varint(id as u64, out);
        let mut number = |kind, number| {
            out.push(kind);
            encode_varint(number, out);
        };
        match self {
            Self::Null => out.push(NULL),
            Self::Int(value) => number(INT, ((value << 1) ^ (value >> 63)) as u64),
            Self::Uint(value) => number(UINT, value),
            Self::Bool(value) => number(BOOL, value.into()),
            Self::Double(value) => {
                out.push(DOUBLE);
                out.extend_from_slice(&value.to_le_bytes());
            }
            Self::String(bytes) | Self::Any(bytes) => {
                number(if matches!(self, Self::Any(_)) { ANY } else { STRING }, bytes.len() as u64);
                out.extend_from_slice(bytes);
            }
        }
    }
}

/// A row's cells by column, with null for those that it lacks.
pub fn cells(mut row: &[u8], columns: usize) -> Result<Vec<Cell<'_>>> {
    let damaged = || Error::new("its bytes are not a row");
    let (Ok(0), Ok(count)) = (decode_varint(&mut row), decode_varint(&mut row)) else {
        return Err(damaged());
    };
    let mut cells = vec![Cell::Null; columns];
    for _ in 0..count {
        let (id, cell) = take_cell(&mut row).ok_or_else(damaged)?;
        *cells.get_mut(id).ok_or_else(|| {
            Error::new(format_args!("it has a column {}, and its schema has {columns}", id + 1))
        })? = cell;
    }
    if row.is_empty() { Ok(cells) } else { Err(damaged()) }
}

fn take_cell<'a>(row: &mut &'a [u8]) -> Option<(usize, Cell<'a>)> {
    let id = u16::try_from(decode_varint(row).ok()?).ok()?;
    let kind = *row.split_off_first()?;
    let cell = match kind {
        NULL => Cell::Null,
        DOUBLE => Cell::Double(f64::from_le_bytes(row.split_off(..8)?.try_into().ok()?)),
        _ => {
            let number = decode_varint(row).ok()?;
            match kind {
                INT => Cell::Int((number >> 1) as i64 ^ -((number & 1) as i64)),
                UINT => Cell::Uint(number),
                BOOL => Cell::Bool(number != 0),
                STRING => Cell::String(row.split_off(..usize::try_from(number).ok()?)?),
                ANY | COMPOSITE => Cell::Any(row.split_off(..usize::try_from(number).ok()?)?),
                _ => return None,
            }
        }
    };
    Some((id.into(), cell))
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROW: &[u8] = b"\x00\x02\x00\x04\x07\x01\x10\x01a";

    #[test]
    fn a_row_has_the_bytes_that_flow_gives_it() {
        let mut row = Vec::new();
        begin_row(2, &mut row);
        Cell::Uint(7).put(0, &mut row);
        Cell::String(b"a").put(1, &mut row);
        assert_eq!(row, ROW);
        assert_eq!(cells(ROW, 3).unwrap(), [Cell::Uint(7), Cell::String(b"a"), Cell::Null]);
    }

    #[test]
    fn a_cut_or_overlong_row_is_refused() {
        assert!((0..ROW.len()).all(|length| cells(&ROW[..length], 2).is_err()));
        assert!(cells(&[ROW, b"x"].concat(), 2).is_err());
        assert!(cells(ROW, 1).is_err());
    }
}
