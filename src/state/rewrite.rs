//! Upgrades that touch stored rows: converting a state's values, and deleting what was dropped.
//!
//! They run before a step opens and become true with the first commit, so a failure or a kill
//! leaves the old state as it was.

use super::frame::{cells_of, put_bytes, row_of, take_frame};
use super::journal::{GroupScan, Journal};
use crate::Result;

/// Turns one stored value into another.
pub(crate) type Convert<'a> = &'a dyn Fn(&[u8]) -> Result<Vec<u8>>;

/// Replaces each of this worker's rows in a table. An empty row is deleted.
pub(crate) fn rewrite_table(journal: &mut Journal, convert: Convert<'_>) -> Result<()> {
    let mut spiller = journal.spiller();
    journal.replay(|group, key, row| spiller.put(group, key, row))?;
    spiller.flush()?;
    let mut remains = false;
    if journal.record.spilled || !journal.record.sections.is_empty() {
        for group in journal.backing.groups.clone() {
            let mut scan = GroupScan::new(journal, group, &[])?;
            while let Some((key, old)) = scan.next()? {
                let new = convert(&old)?;
                remains |= !new.is_empty();
                if new != old {
                    spiller.put(group, &key, &new)?;
                }
            }
        }
    }
    spiller.flush()?;
    journal.clear();
    journal.record.spilled = remains;
    Ok(())
}

/// Converts the users' values in a list, map, page or queue entry.
pub(crate) fn convert_values(mut container: &[u8], convert: Convert<'_>) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    put_bytes(&mut out, take_frame(&mut container)?);
    while !container.is_empty() {
        put_bytes(&mut out, &convert(take_frame(&mut container)?)?);
    }
    Ok(out)
}

/// Converts one state's cell in a key's row, or removes it.
pub(crate) fn convert_cell(
    row: &[u8],
    state: u32,
    convert: Option<Convert<'_>>,
) -> Result<Vec<u8>> {
    let mut cells = Vec::new();
    for (number, cell) in cells_of(row)? {
        match convert {
            _ if number != state => cells.push((number, cell.to_vec())),
            Some(convert) => cells.push((number, convert(cell)?)),
            None => {}
        }
    }
    row_of(cells)
}
