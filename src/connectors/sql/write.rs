//! A table sink on one worker: turns events into rows, and gathers those into parts.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use forebay_value::{Time, Value};
use serde::{Deserialize, Serialize};

use super::part::{LARGEST_PART, Lot, Sealer, weigh};
use super::plan::Plan;
use crate::commit::draft::Draft;
use crate::event::Event;
use crate::runtime::edge::{Batch, Edge};
use crate::runtime::guard::guard;
use crate::runtime::mesh::Mesh;
use crate::runtime::opening::Opening;
use crate::runtime::round::{Node, Round};
use crate::runtime::step::{Culprit, Step};
use crate::steps::route::{Keying, Route};
use crate::{Data, Result};

type Test<T> = Rc<dyn Fn(&T) -> bool>;

/// Which events delete their key's row.
pub(super) enum Deletion<T> {
    Never,
    If(Test<T>),
    /// Those with null in this column.
    IfNull(String),
}

#[derive(Clone, Serialize, Deserialize)]
struct Change {
    /// By column. `None` leaves a column to the table.
    cells: Vec<Option<Value>>,
    deletes: bool,
    /// Whether a deletion of its key came before it, which columns that it lacks must follow.
    follows_deletion: bool,
}

pub(super) fn to_value(value: &(impl Serialize + ?Sized), scratch: &mut Vec<u8>) -> Result<Value> {
    scratch.clear();
    forebay_value::encode(value, scratch)?;
    Ok(forebay_value::decode(scratch)?)
}

pub(super) struct TableNode<T> {
    writer: TableWriter,
    test: Option<Test<T>>,
    input: Edge<T>,
    scratch: Vec<u8>,
}

impl<T> TableNode<T> {
    pub fn new(mut writer: TableWriter, deletion: Deletion<T>, input: Edge<T>) -> Result<Self> {
        let mut test = None;
        match deletion {
            Deletion::Never => {}
            Deletion::If(given) => test = Some(given),
            Deletion::IfNull(column) => {
                writer.deletes_if_null =
                    Some(writer.plan.find(&column).map_err(crate::Error::usage)?)
            }
        }
        Ok(Self { writer, test, input, scratch: Vec::new() })
    }
}

impl<T: Data> Node for TableNode<T> {
    fn run(&mut self, round: &mut Round<'_>) -> Result<()> {
        let mut batches = Vec::new();
        for Batch { origin, events } in self.input.take() {
            self.writer.step.order.set(origin.order);
            let mut changes = Vec::with_capacity(events.len());
            for Event { stamp, value } in events {
                let change = guard(|| {
                    let deletes = self.test.as_ref().is_some_and(|test| test(&value));
                    self.writer.change(to_value(&value, &mut self.scratch)?, deletes)
                });
                match change {
                    Ok(value) => changes.push(Event { stamp, value }),
                    Err(failure) => {
                        self.writer.step.reject(Culprit::event(stamp, Some(&value)), failure)?
                    }
                }
            }
            batches.push(Batch { origin, events: changes });
        }
        self.writer.take(batches, round.mesh)
    }

    fn snapshot(&mut self, draft: &Mutex<Draft>) -> Result<()> {
        self.writer.seal(false)?;
        self.writer.sealer.end_epoch(&self.writer.step, draft)
    }
}

/// All of the node that does not depend on the events' type.
pub(super) struct TableWriter {
    step: Rc<Step>,
    plan: Arc<Plan>,
    deletes_if_null: Option<usize>,
    /// Brings an upsert's changes to one key together, in their partition's order.
    route: Option<(Edge<Change>, Route<Change>)>,
    changes: Vec<Change>,
    /// Where each key's change is.
    places: HashMap<Box<[u8]>, usize>,
    bytes: usize,
    sealer: Sealer,
}

impl TableWriter {
    pub fn new(opening: &Opening<'_>, plan: Arc<Plan>) -> Self {
        let (step, keys, input) = (opening.step.clone(), plan.keys, Edge::new());
        let key_of = Box::new(move |_: &_, change: &Change, out: &mut Vec<u8>| {
            Ok(forebay_value::encode(&change.cells[..keys], out)?)
        });
        let keying = Keying { key_of, local: false, at_home: false, input: input.clone() };
        let route = (keys > 0).then(|| (input, Route::new(step.clone(), keying)));
        let (changes, places, sealer) = (Vec::new(), HashMap::new(), Sealer::new(opening.progress));
        Self { step, plan, deletes_if_null: None, route, changes, places, bytes: 0, sealer }
    }

    fn change(&self, row: Value, deletes: bool) -> Result<Change> {
        let (plan, mut cells) = (&self.plan, self.plan.spread(row)?);
        let is_null = |index: usize| cells[index].as_ref().is_none_or(|cell| *cell == Value::Null);
        let deletes = deletes || self.deletes_if_null.is_some_and(is_null);
        for (index, (cell, column)) in cells.iter_mut().zip(&plan.columns).enumerate() {
            *cell = match cell.take() {
                value if index < plan.keys => Some(column.key_cell(value.unwrap_or_default())?),
                _ if deletes => None,
                None if !plan.is_fixed => None,
                value => Some(column.cell(value.unwrap_or_default())?),
            };
        }
        if cells.iter().all(Option::is_none) {
            return Err(crate::Error::refused("the row has no fields"));
        }
        Ok(Change { cells, deletes, follows_deletion: false })
    }

    fn take(&mut self, batches: Vec<Batch<Change>>, mesh: &mut Mesh) -> Result<()> {
        let count: usize = batches.iter().map(|batch| batch.events.len()).sum();
        self.step.tally.borrow_mut().written += count as u64;
        let Some((input, route)) = &mut self.route else {
            let mut events = batches.into_iter().flat_map(|batch| batch.events);
            return events.try_for_each(|event| self.add(event.value));
        };
        let routed = crate::watch::counters::uncounted(|| {
            input.send(batches, Time::MIN);
            route.run(mesh)
        });
        for batch in routed?.0 {
            for (Event { value: change, .. }, key) in batch.events.into_iter().zip(batch.keys) {
                let Some(place) = self.places.get(&*key.bytes) else {
                    self.places.insert((*key.bytes).into(), self.changes.len());
                    self.bytes += key.bytes.len() + 48;
                    self.add(change)?;
                    continue;
                };
                let held = &mut self.changes[*place];
                self.bytes -= weigh(held.cells.iter().flatten());
                held.follows_deletion = !change.deletes && (held.follows_deletion || held.deletes);
                held.deletes = change.deletes;
                for (held, cell) in held.cells.iter_mut().zip(change.cells) {
                    if cell.is_some() || change.deletes {
                        *held = cell;
                    }
                }
                self.bytes += weigh(held.cells.iter().flatten());
            }
        }
        Ok(())
    }

    fn add(&mut self, change: Change) -> Result<()> {
        self.bytes += weigh(change.cells.iter().flatten());
        self.changes.push(change);
        if self.bytes >= LARGEST_PART { self.seal(true) } else { Ok(()) }
    }

    fn seal(&mut self, early: bool) -> Result<()> {
        let (mut lots, mut by_columns) = (Vec::<Lot>::new(), HashMap::<Vec<bool>, usize>::new());
        let mut form = Vec::new();
        let keys = self.plan.keys;
        let unmerged = self.changes.drain(..).flat_map(|change| {
            let deletion = change.follows_deletion.then(|| (change.cells[..keys].to_vec(), true));
            deletion.into_iter().chain([(change.cells, change.deletes)])
        });
        for (cells, deletes) in unmerged {
            form.clear();
            form.extend(cells.iter().map(Option::is_some).chain([deletes]));
            let lot = by_columns.get(&form).copied().unwrap_or_else(|| {
                lots.push(Lot::new(&self.plan, (0..cells.len()).filter(|n| form[*n]), deletes));
                by_columns.insert(form.clone(), lots.len() - 1);
                lots.len() - 1
            });
            lots[lot].rows.push(cells.into_iter().flatten().collect());
        }
        // A deletion may make room under a unique index.
        lots.sort_by_key(|lot| !lot.deletes);
        self.places.clear();
        self.bytes = 0;
        self.sealer.seal(&self.step, &lots, early)
    }
}
