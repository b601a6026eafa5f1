//! How queue entries are stored. A row holds a sorted run of them, under the rank of the first.

use forebay_value::{Time, put_varint};

use super::calendar::Rank;
use super::frame::{Element, put_frame, put_time, take_frame, take_number, take_time, take_word};
use crate::Result;

/// Replaces `out` with bytes that sort as ranks do.
pub(crate) fn put_rank(out: &mut Vec<u8>, rank: Rank) {
    out.clear();
    put_time(out, rank.time);
    for word in rank.tie.into_iter().chain([rank.serial]) {
        out.extend_from_slice(&word.to_be_bytes());
    }
}

pub(crate) fn take_rank(mut key: &[u8]) -> Result<Rank> {
    let time = take_time(&mut key)?;
    let tie = [take_word(&mut key)?, take_word(&mut key)?, take_word(&mut key)?];
    Ok(Rank { time, tie, serial: take_word(&mut key)? })
}

/// The header has each entry's own part, after the step in time and the rest of its rank.
pub(crate) fn encode_run<'a, E: Element>(
    mut run: impl Iterator<Item = (Rank, &'a E)> + Clone,
    out: &mut Vec<u8>,
) -> Result<()> {
    put_frame(out, |out| {
        let mut last: Option<Time> = None;
        for (rank, item) in run.clone() {
            if let Some(last) = last.replace(rank.time) {
                put_varint(out, rank.time.micros().abs_diff(last.micros()));
                rank.tie.into_iter().chain([rank.serial]).for_each(|word| put_varint(out, word));
            }
            item.encode_header(out);
        }
        Ok(())
    })?;
    run.try_for_each(|(_, item)| item.encode_value(out))
}

pub(crate) fn decode_run<E: Element>(
    mut rank: Rank,
    mut row: &[u8],
    mut each: impl FnMut(Rank, E),
) -> Result<()> {
    let mut header = take_frame(&mut row)?;
    loop {
        each(rank, E::decode(&mut header, &mut row)?);
        if header.is_empty() {
            return Ok(());
        }
        let mut number = || take_number(&mut header);
        let time = Time::from_micros(rank.time.micros().wrapping_add_unsigned(number()?));
        rank = Rank { time, tie: [number()?, number()?, number()?], serial: number()? };
    }
}
