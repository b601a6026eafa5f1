//! From columns back to records.

use std::ops::Range;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::REPLACE_IT;
use super::batch::Batch;
use super::group::Group;
use super::plan::{Form, Levels, Part, Plan};
use crate::error::listed;
use crate::parsing::KEPT_OF_OVERSIZED;
use crate::parsing::problem::{Kind, Problem};
use crate::parsing::tree::Tree;
use crate::rules::Rules;
use crate::{BadRecord, Chunk};

/// A range of one row group's rows.
pub(crate) struct Rows {
    group: Arc<Group>,
    range: Range<u64>,
}

impl Rows {
    pub(super) fn new(group: Arc<Group>, range: Range<u64>) -> Self {
        group.cut_at(range.end);
        Self { group, range }
    }

    pub fn parse<T: DeserializeOwned>(
        &self,
        chunk: &Chunk,
        mut each: impl FnMut(u64, Result<T, BadRecord>),
    ) {
        let (plan, rules) = (&*self.group.plan, &*chunk.rules);
        let batches = match self.group.take(&self.range) {
            Ok(batches) => batches,
            Err(cause) => return each(chunk.lines.start, Err(damaged(chunk, &cause))),
        };
        let places = vec![Place::default(); batches.len()];
        let mut assembler = Assembler { plan, rules, batches: &batches, places, size: 0 };
        let mut row = Tree::Null;
        for number in chunk.lines.clone() {
            if assembler.next_row(&mut row).is_none() {
                return each(
                    number,
                    Err(damaged(chunk, "its columns disagree on a row's nesting")),
                );
            }
            let is_too_long = assembler.size > rules.max_record;
            let record = match is_too_long {
                true => Err(Problem::too_long(rules.max_record)),
                false => {
                    T::deserialize(row.reader()).or_else(|problem| retry(&row, rules, problem))
                }
            };
            let record = record.map_err(|problem| {
                let mut original = row.to_value().to_string();
                if is_too_long {
                    original.truncate(original.floor_char_boundary(KEPT_OF_OVERSIZED));
                }
                let place = format!("{}, row {number}", chunk.name);
                chunk.blame(place, original.into_bytes(), blame_columns(plan, rules, problem))
            });
            each(number, record);
        }
    }
}

/// Parquet cannot tell a null from an absent field, nor a plain value from a row of one column.
fn retry<T: DeserializeOwned>(row: &Tree, rules: &Rules, problem: Problem) -> Result<T, Problem> {
    match row {
        Tree::Map(columns) if columns.len() == 1 && rules.options.fields.is_empty() => {
            T::deserialize(columns[0].1.reader())
                .map_err(|other| if problem.is_located() { problem } else { other })
        }
        _ => T::deserialize(row.reader_without_nulls()).map_err(|other| match other.kind() {
            // The first complaint may be of a null that a default would have mended.
            Kind::MissingField(_) => problem,
            _ => other,
        }),
    }
}

#[cold]
fn blame_columns(plan: &Plan, rules: &Rules, problem: Problem) -> Problem {
    match problem.kind() {
        Kind::MissingField(field) if !problem.is_located() => {
            let is_typed = !rules.options.fields.is_empty();
            let columns = listed(&plan.columns);
            Problem::new(format_args!("there is no column {field:?}. The file has {columns}"))
                .of_kind(if is_typed { Kind::MissingColumn } else { Kind::Other })
        }
        _ => problem,
    }
}

/// The rows of a damaged page cannot be set aside, as they cannot be read.
#[cold]
fn damaged(chunk: &Chunk, cause: &str) -> BadRecord {
    BadRecord {
        place: format!("{}, from row {}", chunk.name, chunk.lines.start),
        cause: format!("the file is damaged: {cause}"),
        remedy: Some(REPLACE_IT.into()),
        original: Vec::new(),
        cut_short: false,
        whole_file: true,
    }
}

/// How far a batch has been read.
#[derive(Clone, Copy, Default)]
struct Place {
    level: usize,
    value: usize,
}

/// Its methods return nothing where the levels are damaged.
struct Assembler<'a> {
    plan: &'a Plan,
    rules: &'a Rules,
    batches: &'a [Batch],
    places: Vec<Place>,
    /// Of the last row's strings, and a byte for each item of its lists.
    size: usize,
}

impl<'a> Assembler<'a> {
    /// Takes the last row's place, to save an allocation.
    fn next_row(&mut self, row: &mut Tree<'a>) -> Option<()> {
        self.size = 0;
        let fields = &self.plan.fields;
        match row {
            Tree::Map(entries) => {
                for ((_, part), (_, value)) in fields.iter().zip(entries) {
                    *value = self.value(part)?;
                }
            }
            _ => *row = self.members(fields)?,
        }
        (0..self.batches.len()).all(|leaf| self.repetition(leaf) == 0).then_some(())
    }

    fn members(&mut self, fields: &'a [(String, Part)]) -> Option<Tree<'a>> {
        let member =
            |(name, part): &'a (String, Part)| Some((Tree::Text(name.into()), self.value(part)?));
        fields.iter().map(member).collect::<Option<_>>().map(Tree::Map)
    }

    fn value(&mut self, part: &'a Part) -> Option<Tree<'a>> {
        match &part.form {
            Form::Leaf => self.leaf(part.leaves.start),
            Form::Optional(levels, inner) => {
                if self.is_present(part, *levels)? {
                    self.value(inner)
                } else {
                    Some(Tree::Null)
                }
            }
            Form::Struct(fields) => self.members(fields),
            Form::List(levels, item) => {
                self.repeat(part, *levels, |this| this.value(item)).map(Tree::List)
            }
            Form::Map(levels, pair) => {
                let entry = |this: &mut Self| Some((this.value(&pair.0)?, this.value(&pair.1)?));
                self.repeat(part, *levels, entry).map(Tree::Map)
            }
        }
    }

    fn repeat<I>(
        &mut self,
        part: &Part,
        levels: Levels,
        item: impl Fn(&mut Self) -> Option<I>,
    ) -> Option<Vec<I>> {
        let mut items = Vec::new();
        let mut goes_on = self.is_present(part, levels)?;
        while goes_on {
            let item = item(self)?;
            self.size += 1;
            if self.size <= self.rules.max_record {
                items.push(item);
            }
            goes_on = self.repetition(part.leaves.start) == levels.repetition;
        }
        Some(items)
    }

    /// If the part is absent, passes the level that each of its leaves has for that.
    #[inline]
    fn is_present(&mut self, part: &Part, levels: Levels) -> Option<bool> {
        if self.definition(part.leaves.start)? >= levels.definition {
            return Some(true);
        }
        for leaf in part.leaves.clone() {
            self.definition(leaf).filter(|level| *level < levels.definition)?;
            self.places[leaf].level += 1;
        }
        Some(false)
    }

    #[inline]
    fn leaf(&mut self, leaf: usize) -> Option<Tree<'a>> {
        let (described, place) = (&self.plan.leaves[leaf], self.places[leaf]);
        let full = described.levels.definition;
        if full > 0 && self.definition(leaf)? != full {
            return None;
        }
        self.places[leaf] = Place { level: place.level + 1, value: place.value + 1 };
        described.meaning.read(&self.batches[leaf], place.value, self.rules, &mut self.size)
    }

    #[inline]
    fn definition(&self, leaf: usize) -> Option<i16> {
        self.batches[leaf].definitions.get(self.places[leaf].level).copied()
    }

    /// The level at which the leaf's next value repeats. It is 0 at the start of a row.
    #[inline]
    fn repetition(&self, leaf: usize) -> i16 {
        self.batches[leaf].repetitions.get(self.places[leaf].level).copied().unwrap_or(0)
    }
}
