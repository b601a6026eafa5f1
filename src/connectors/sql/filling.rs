//! Writes an epoch's rows into an open transaction, and finds those that the table refuses.
//!
//! Rows of different keys come in no particular order. One may be refused only because another has
//! yet to give up a unique value or to become its parent, so refused rows are tried again at the end.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::connection::{Connection, Row, Target, sift};
use super::part::Lot;
use super::session::Session;
use crate::{ErrorKind, OnError, Result, SinkContext, Value};

/// Keeps each call short, so that a silence means trouble.
const ROWS_PER_CALL: usize = 8192;
/// A job that stops at a refusal looks no further than this many.
const MOST_DOUBTS: usize = 10_000;

pub(super) struct Filling<'a> {
    session: &'a mut Session,
    context: &'a SinkContext,
    /// A write that a later one to its key has overtaken leaves a gap.
    refused: Vec<Option<Refused>>,
    /// Where each key's last refused write is.
    places: BTreeMap<Vec<u8>, usize>,
}

struct Refused {
    target: Arc<Target>,
    deletes: bool,
    row: Row,
    cause: String,
    /// Whether trying it again could undo a later write.
    is_final: bool,
}

impl<'a> Filling<'a> {
    pub fn new(session: &'a mut Session, context: &'a SinkContext) -> Self {
        Self { session, context, refused: Vec::new(), places: BTreeMap::new() }
    }

    fn is_hopeless(&self) -> bool {
        self.context.shared.settings.on_error != OnError::Divert && self.refused.len() > MOST_DOUBTS
    }

    pub fn write(&mut self, target: Target, lot: Lot) -> Result<()> {
        let (target, mut rows) = (Arc::new(target), lot.rows.into_iter());
        while rows.len() > 0 && !self.is_hopeless() {
            self.write_some(&target, lot.deletes, rows.by_ref().take(ROWS_PER_CALL).collect())?;
        }
        Ok(())
    }

    fn write_some(&mut self, target: &Arc<Target>, deletes: bool, rows: Vec<Row>) -> Result<()> {
        let key_of = |row: &Row| {
            let mut key = Vec::new();
            forebay_value::encode(&row[..target.keys], &mut key).map(|()| key)
        };
        for row in &rows {
            if self.places.is_empty() {
                break;
            }
            let Some(place) = self.places.remove(&key_of(row)?) else { continue };
            match &mut self.refused[place] {
                Some(earlier) if earlier.deletes && !deletes => earlier.is_final = true,
                earlier => *earlier = None,
            }
        }
        let sent = target.clone();
        let write =
            move |connection: &mut dyn Connection| write_rows(connection, &sent, &rows, deletes);
        for (row, cause) in self.session.call(&self.context.shared, write)? {
            if target.keys > 0 {
                self.places.insert(key_of(&row)?, self.refused.len());
            }
            let target = target.clone();
            self.refused.push(Some(Refused { target, deletes, row, cause, is_final: false }));
        }
        Ok(())
    }

    /// Tries the refused rows again for as long as that helps. Gives the rest, with their causes.
    pub fn finish(mut self) -> Result<Vec<(Value, String)>> {
        // Rows may have been left out then, so no second try may make the epoch look whole.
        let mut before = if self.is_hopeless() { 0 } else { usize::MAX };
        loop {
            let left = Vec::from_iter(std::mem::take(&mut self.refused).into_iter().flatten());
            if left.len() >= before {
                return Ok(left.into_iter().map(Refused::shown).collect());
            }
            before = left.len();
            self.places.clear();
            // Going backwards every other time settles a chain of moves in either direction.
            for refused in left.into_iter().rev() {
                match refused {
                    Refused { is_final: true, .. } => self.refused.push(Some(refused)),
                    Refused { target, deletes, row, .. } => {
                        self.write_some(&target, deletes, vec![row])?
                    }
                }
            }
            if self.refused.len() == before {
                self.refused.reverse();
            }
        }
    }
}

impl Refused {
    fn shown(self) -> (Value, String) {
        let Self { target, deletes, row, cause, .. } = self;
        let names = target.columns.iter().map(|column| Value::Text(column.name.clone()));
        let cause = if deletes { format!("it cannot be deleted: {cause}") } else { cause };
        (Value::Map(names.zip(row).collect()), cause)
    }
}

/// Writes all rows that the database takes, and gives the others with their causes.
fn write_rows(
    connection: &mut dyn Connection,
    target: &Target,
    rows: &[Row],
    deletes: bool,
) -> Result<Vec<(Row, String)>> {
    let mut attempt = |_, rows: &[Row]| {
        connection.run("SAVEPOINT lot")?;
        let result =
            if deletes { connection.delete(target, rows) } else { connection.put(target, rows) };
        match &result {
            Ok(()) => connection.run("RELEASE lot")?,
            Err(error) if error.kind() == ErrorKind::Refused => {
                connection.run("ROLLBACK TO lot; RELEASE lot")?
            }
            Err(_) => {}
        }
        result
    };
    let mut refused = Vec::new();
    sift(rows, &mut attempt, &mut |index, cause| refused.push((rows[index].clone(), cause)))?;
    Ok(refused)
}
