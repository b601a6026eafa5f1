//! A computation's key: the columns that tell keys apart, and the hashes that Flow puts among them.

use bytes::Bytes;
use forebay::{Error, Result, Value};

use super::cell::{Cell, begin_row};
use super::schema::Schema;
use crate::yson::{Content, Node};

/// A source's key as a companion sees it: a row of no columns.
pub const PARTITION_KEY: Bytes = Bytes::from_static(&[0, 0]);

#[derive(Debug, Default)]
pub struct KeySchema {
    /// As in `group_by_schema`.
    pub all: Schema,
    /// Those that are not computed. State and table rows are stored under these alone.
    pub plain: Schema,
    /// For each of `all`, its place in `plain`, or else the places of what it hashes.
    pub origins: Vec<Result<usize, Vec<usize>>>,
}

impl KeySchema {
    /// The engine's key, from a cell for each plain column.
    pub fn value(&self, cells: &[Cell<'_>]) -> Value {
        let mut values = self.plain.0.iter().zip(cells).map(|(column, cell)| column.value(*cell));
        match cells.len() {
            1 => values.next().unwrap_or_default(),
            _ => Value::List(values.collect()),
        }
    }

    /// The companion's key, from a cell for each plain column.
    pub fn row(&self, cells: &[Cell<'_>]) -> Bytes {
        let mut row = Vec::with_capacity(32);
        begin_row(self.origins.len(), &mut row);
        for (id, origin) in self.origins.iter().enumerate() {
            let cell = match origin {
                Ok(place) => cells[*place],
                Err(hashed) => Cell::Uint(farm_hash(hashed.iter().map(|place| cells[*place]))),
            };
            cell.put(id, &mut row);
        }
        row.into()
    }

    /// The companion's key, from the engine's.
    pub fn row_of_value(&self, key: &Value) -> Result<Bytes> {
        let parts = match key {
            Value::List(parts) => parts,
            single => std::slice::from_ref(single),
        };
        if parts.len() != self.plain.0.len() {
            return Err(Error::new(format_args!("the stored key {key} has other columns")));
        }
        let cells = self.plain.0.iter().zip(parts).map(|(column, part)| column.cell(part));
        Ok(self.row(&cells.collect::<Result<Vec<_>>>()?))
    }

    /// What gives stored keys their meaning.
    pub fn meaning(&self) -> String {
        let columns = self.plain.0.iter().map(|it| format!("{} {}", it.name, it.type_name));
        format!("keys of ({})", Vec::from_iter(columns).join(", "))
    }

    pub fn to_yson(&self) -> Node {
        let columns = self.all.0.iter().zip(&self.origins).map(|(column, origin)| {
            let mut node = column.to_yson();
            if let Err(hashed) = origin {
                let names = Vec::from_iter(hashed.iter().map(|place| self.plain.0[*place].name));
                node.set("expression", Node::text(&format!("farm_hash({})", names.join(", "))));
            }
            node
        });
        Content::List(columns.collect()).into()
    }
}

/// YTsaurus's `farm_hash`, which is fixed for good.
fn farm_hash<'a>(cells: impl ExactSizeIterator<Item = Cell<'a>>) -> u64 {
    let count = cells.len() as u64;
    let fingerprints = cells.map(|cell| match cell {
        Cell::Null => 0,
        Cell::Int(value) => fingerprint(value as u64),
        Cell::Uint(value) => fingerprint(value),
        Cell::Double(value) => fingerprint(value.to_bits()),
        Cell::Bool(value) => fingerprint(value.into()),
        Cell::String(bytes) | Cell::Any(bytes) => farmhash::fingerprint64(bytes),
    });
    fingerprints.fold(0xdead_c0de, fingerprint_pair) ^ count
}

const MULTIPLIER: u64 = 0x9ddf_ea08_eb38_2d69;

/// A multiplication, with the high bits folded into the low.
fn stir(word: u64, shift: u32) -> u64 {
    let product = word.wrapping_mul(MULTIPLIER);
    product ^ (product >> shift)
}

fn fingerprint(word: u64) -> u64 {
    stir(stir(word, 44), 41).wrapping_mul(MULTIPLIER)
}

fn fingerprint_pair(low: u64, high: u64) -> u64 {
    fingerprint(high ^ stir(low ^ high, 47))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values are those by which YTsaurus checks that its hash never changes.
    #[test]
    fn hashes_are_those_of_ytsaurus() {
        for (cells, expected) in [
            ([Cell::Int(12_345_678), Cell::Uint(42)], 16_453_323_425_893_019_626),
            ([Cell::Uint(12_345_678), Cell::Bool(true)], 10_502_610_411_105_654_667),
            ([Cell::Bool(false), Cell::String(b"")], 10_248_854_568_006_048_452),
            ([Cell::String(b"abc"), Cell::Int(-1_000_000)], 9_998_489_714_118_868_374),
        ] {
            assert_eq!(farm_hash(cells.into_iter()), expected);
        }
    }
}
