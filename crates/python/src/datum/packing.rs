//! A batch of events on its way to another process. Its records name their class and fields once.

use forebay::Time;
use forebay::host::Packing;
use forebay_value::{Error, decode, encode, put_varint, take_varint};

use super::{Class, Datum};

pub const PACKING: Packing<Datum> = Packing { pack, unpack };

const NULL: u8 = 0;
const INT: u8 = 1;
const TIME: u8 = 2;
const TEXT: u8 = 3;
/// Any value, in the native encoding.
const OTHER: u8 = 4;
/// The class of the records that follow.
const CLASS: u8 = 5;
const RECORD: u8 = 6;

fn pack(events: &[&Datum], out: &mut Vec<u8>) -> Result<(), Error> {
    let mut last = None;
    for event in events {
        let Datum::Record(class, fields) = event else {
            put(event, out)?;
            continue;
        };
        if last.replace(class) != Some(class) {
            put_encoded(CLASS, &(class.name(), class.fields), out)?;
        }
        out.push(RECORD);
        fields.iter().try_for_each(|field| put(field, out))?;
    }
    Ok(())
}

#[inline]
fn put(datum: &Datum, out: &mut Vec<u8>) -> Result<(), Error> {
    match datum {
        Datum::Null => out.push(NULL),
        Datum::Int(number) => put_word(INT, *number, out),
        Datum::Time(time) => put_word(TIME, time.micros(), out),
        Datum::Text(text) => put_frame(TEXT, text.as_bytes(), out),
        other => put_encoded(OTHER, other, out)?,
    }
    Ok(())
}

#[inline]
fn put_word(tag: u8, word: i64, out: &mut Vec<u8>) {
    out.push(tag);
    out.extend_from_slice(&word.to_le_bytes());
}

#[inline]
fn put_frame(tag: u8, bytes: &[u8], out: &mut Vec<u8>) {
    out.push(tag);
    put_varint(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

fn put_encoded(tag: u8, value: &impl serde::Serialize, out: &mut Vec<u8>) -> Result<(), Error> {
    out.push(tag);
    let start = out.len() + 8;
    out.resize(start, 0);
    encode(value, out)?;
    let length = (out.len() - start) as u64;
    out[start - 8..start].copy_from_slice(&length.to_le_bytes());
    Ok(())
}

fn unpack(mut input: &[u8], count: usize) -> Result<Vec<Datum>, Error> {
    let (mut events, mut last) = (Vec::with_capacity(count), None);
    while let Some(&tag) = input.split_off_first() {
        match (tag, last) {
            (CLASS, _) => {
                let (name, fields): (String, Vec<String>) = decode(take_encoded(&mut input)?)?;
                last = Some(Class::of(&name, &fields));
            }
            (RECORD, Some(class)) => {
                let mut fields = Vec::with_capacity(class.fields.len());
                for _ in class.fields {
                    let tag = *input.split_off_first().ok_or_else(damaged)?;
                    fields.push(take(tag, &mut input)?);
                }
                events.push(Datum::Record(class, fields.into()));
            }
            _ => events.push(take(tag, &mut input)?),
        }
    }
    Ok(events)
}

#[inline(always)]
fn take(tag: u8, input: &mut &[u8]) -> Result<Datum, Error> {
    Ok(match tag {
        NULL => Datum::Null,
        INT => Datum::Int(take_word(input)?),
        TIME => Datum::Time(Time::from_micros(take_word(input)?)),
        TEXT => {
            let length = take_varint(input)? as usize;
            let bytes = input.split_off(..length).ok_or_else(damaged)?;
            Datum::text(str::from_utf8(bytes).map_err(|_| damaged())?)
        }
        OTHER => decode(take_encoded(input)?)?,
        _ => return Err(damaged()),
    })
}

#[inline]
fn take_word(input: &mut &[u8]) -> Result<i64, Error> {
    let (word, rest) = input.split_first_chunk().ok_or_else(damaged)?;
    *input = rest;
    Ok(i64::from_le_bytes(*word))
}

fn take_encoded<'a>(input: &mut &'a [u8]) -> Result<&'a [u8], Error> {
    let length = take_word(input)? as usize;
    input.split_off(..length).ok_or_else(damaged)
}

#[cold]
fn damaged() -> Error {
    Error::new("a batch from another process is damaged")
}
