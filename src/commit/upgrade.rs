//! Matches a job's steps to the stored ones by name, and refuses what would lose or misread state.
//!
//! The decision is a plain value. Nothing is written until all of it is known to fit.

use std::collections::BTreeMap;
use std::rc::Rc;

use forebay_value::Shape;

use super::catalog::{
    Catalog, Layout, StateEntry, StateKind, StepDeclaration, StepEntry, StepKind,
};
use super::manifest::{Manifest, TableRecord};
use crate::state::journal::{Backing, Journal};
use crate::state::rewrite::{convert_cell, convert_values, rewrite_table};
use crate::{Error, Result};

pub(crate) type Converter = Rc<dyn Fn(&[u8]) -> Result<Vec<u8>>>;

/// The changes that a job says are on purpose.
#[derive(Default)]
pub(crate) struct Upgrades {
    pub renamed: Vec<(String, String)>,
    pub dropped_steps: Vec<String>,
    pub dropped_states: Vec<(String, String)>,
    pub migrations: Vec<Migration>,
}

pub(crate) struct Migration {
    pub step: String,
    pub state: String,
    pub label: String,
    pub from: (&'static str, Shape),
    pub to: (&'static str, Shape),
    pub convert: Converter,
}

/// A change to the rows of one table.
pub(crate) struct Rewrite {
    table: u32,
    convert: Converter,
}

impl Rewrite {
    pub fn apply(&self, tables: &mut BTreeMap<u32, TableRecord>, backing: &Backing) -> Result<()> {
        let Some(record) = tables.remove(&self.table) else { return Ok(()) };
        let mut journal = Journal::new(self.table, backing.clone(), record);
        rewrite_table(&mut journal, &*self.convert)?;
        tables.insert(self.table, journal.record);
        Ok(())
    }
}

pub(crate) struct Upgrade<'a> {
    stored: &'a Manifest,
    upgrades: &'a Upgrades,
    pub catalog: Catalog,
    pub rewrites: Vec<Rewrite>,
}

impl<'a> Upgrade<'a> {
    pub fn plan(
        stored: &'a Manifest,
        steps: &[&StepDeclaration],
        upgrades: &'a Upgrades,
    ) -> Result<Self> {
        let catalog = Catalog { steps: BTreeMap::new(), last_number: stored.catalog.last_number };
        let mut plan = Self { stored, upgrades, catalog, rewrites: Vec::new() };
        let mut old = stored.catalog.steps.clone();
        for (from, to) in &upgrades.renamed {
            if !old.contains_key(to)
                && let Some(entry) = old.remove(from)
            {
                old.insert(to.clone(), entry);
            }
        }
        for step in steps {
            let same_kind = old.get(&step.name).is_some_and(|entry| entry.kind == step.kind);
            let before = if same_kind { old.remove(&step.name) } else { None };
            let entry =
                plan.match_step(step, before).map_err(|cause| refusal(&step.name, &cause))?;
            plan.catalog.steps.insert(step.name.clone(), entry);
        }
        for (name, entry) in old {
            plan.remove_step(&name, &entry).map_err(|cause| refusal(&name, &cause))?;
        }
        plan.check_migration_targets()?;
        Ok(plan)
    }

    fn match_step(
        &mut self,
        step: &StepDeclaration,
        before: Option<StepEntry>,
    ) -> Result<StepEntry, String> {
        let number =
            before.as_ref().map_or_else(|| self.catalog.next_number(), |entry| entry.number);
        if let Some(before) = before.as_ref().filter(|entry| self.holds_anything(entry)) {
            if !before.setting.is_empty() && before.setting != step.setting {
                return Err(format!(
                    "its state was made for {:?}, and it now has {:?}. Change that back, use \
                     another --state, or give the step a new name and call job.drop_step({:?})",
                    before.setting, step.setting, step.name
                ));
            }
            let regrouped =
                (step.local != before.local).then(|| "between key_by and key_local".to_owned());
            regrouped.map_or_else(|| step.key.same_key(&before.key), Err).map_err(|cause| {
                format!(
                    "its key changed ({cause}), so its stored state would not be found. \
                     Key it as before, or give it a new name and call job.drop_step({:?})",
                    step.name
                )
            })?;
        }
        let mut old = before.map(|entry| entry.states).unwrap_or_default();
        let mut states = BTreeMap::new();
        for state in &step.states {
            let migrations = self.upgrades.migrations.iter();
            let migrations: Vec<_> =
                migrations.filter(|m| m.step == step.name && m.state == state.name).collect();
            let mut entry = match old.remove(&state.name) {
                Some(entry) if self.holds_state(number, &entry) => {
                    same_structure(&state.layout, &entry.layout).map_err(|cause| {
                        format!(
                            "{} {cause}. Change it back, or give the state a new name (see forebay::state!) \
                             and call job.drop_state({:?}, {:?})",
                            describe(&state.name), step.name, state.name
                        )
                    })?;
                    self.match_state(number, entry, &state.layout, &migrations).map_err(|cause| {
                        format!(
                            "{} {cause}. Change it back, or convert it with job.migrate({:?}, {:?}, ...)",
                            describe(&state.name), step.name, state.name
                        )
                    })?
                }
                empty => StateEntry {
                    number: empty.map_or_else(|| self.catalog.next_number(), |entry| entry.number),
                    layout: state.layout.clone(),
                    migrations: migrations
                        .iter()
                        .map(|migration| migration.label.clone())
                        .collect(),
                },
            };
            entry.layout = state.layout.clone();
            if states.insert(state.name.clone(), entry).is_some() {
                return Err(format!("two of its states are named {:?}. Rename one", state.name));
            }
        }
        for (name, entry) in old {
            self.remove_state(&step.name, number, &name, &entry)?;
        }
        let (key, setting) = (step.key.clone(), step.setting.clone());
        let StepDeclaration { kind, local, timer_driven, .. } = *step;
        Ok(StepEntry { number, kind, key, local, setting, timer_driven, states })
    }

    fn match_state(
        &mut self,
        rows: u32,
        mut entry: StateEntry,
        new: &Layout,
        migrations: &[&Migration],
    ) -> Result<StateEntry, String> {
        for migration in migrations {
            if entry.migrations.contains(&migration.label) {
                continue;
            }
            reads(migration.from.0, &migration.from.1, &entry.layout).map_err(|cause| {
                format!("is not what migration {:?} starts from: {cause}", migration.label)
            })?;
            self.convert(rows, &entry, migration.convert.clone());
            (entry.layout.codec, entry.layout.value) =
                (migration.to.0.into(), migration.to.1.clone());
            entry.migrations.push(migration.label.clone());
        }
        reads(&new.codec, &new.value, &entry.layout)
            .map_err(|cause| format!("does not fit what is stored: {cause}"))?;
        Ok(entry)
    }

    fn convert(&mut self, rows: u32, state: &StateEntry, value: Converter) {
        let cell: Converter = match state.layout.kind {
            StateKind::Value => value,
            _ => Rc::new(move |container| convert_values(container, &*value)),
        };
        let number = state.number;
        self.rewrites.push(Rewrite { table: number, convert: cell.clone() });
        if state.layout.kind != StateKind::Queue {
            let convert = Rc::new(move |row: &[u8]| convert_cell(row, number, Some(&*cell)));
            self.rewrites.push(Rewrite { table: rows, convert });
        }
    }

    fn remove_state(
        &mut self,
        step: &str,
        rows: u32,
        name: &str,
        entry: &StateEntry,
    ) -> Result<(), String> {
        if !self.holds_state(rows, entry) {
            return Ok(());
        }
        if !self.upgrades.dropped_states.iter().any(|(of, state)| of == step && state == name) {
            return Err(format!(
                "{} is stored, but the step no longer has it. \
                 Put it back, or delete it with job.drop_state({step:?}, {name:?})",
                describe(name)
            ));
        }
        let number = entry.number;
        self.purge(number);
        if entry.layout.kind != StateKind::Queue {
            let convert = Rc::new(move |row: &[u8]| convert_cell(row, number, None));
            self.rewrites.push(Rewrite { table: rows, convert });
        }
        Ok(())
    }

    fn remove_step(&mut self, name: &str, entry: &StepEntry) -> Result<(), String> {
        let what = match entry.kind {
            StepKind::Source => "positions",
            StepKind::Sink if self.stored.output.iter().any(|part| part.step == entry.number) => {
                "unpublished output"
            }
            _ if self.holds_anything(entry) => "state",
            _ => return Ok(()),
        };
        if !self.upgrades.dropped_steps.iter().any(|dropped| dropped == name) {
            return Err(format!(
                "it has stored {what}, but the job no longer has this step. If it was renamed, call \
                 job.rename_step({name:?}, NEW_NAME). To delete what it stored, call job.drop_step({name:?})"
            ));
        }
        self.purge(entry.number);
        entry.states.values().for_each(|state| self.purge(state.number));
        Ok(())
    }

    fn purge(&mut self, table: u32) {
        if self.stored.tables.get(&table).is_some_and(|record| record.spilled) {
            self.rewrites.push(Rewrite { table, convert: Rc::new(|_| Ok(Vec::new())) });
        }
    }

    fn holds_state(&self, rows: u32, state: &StateEntry) -> bool {
        self.stored.holds(state.number)
            || (state.layout.kind != StateKind::Queue && self.stored.holds(rows))
    }

    fn holds_anything(&self, step: &StepEntry) -> bool {
        self.stored.holds(step.number)
            || step.states.values().any(|state| self.stored.holds(state.number))
    }

    fn check_migration_targets(&self) -> Result<()> {
        for Migration { step, state, label, .. } in &self.upgrades.migrations {
            let states = self.catalog.steps.get(step).map(|entry| &entry.states);
            if states.is_none_or(|states| !states.contains_key(state)) {
                let known = self.catalog.steps.iter().flat_map(|(step, entry)| {
                    let own = entry.states.keys().filter(|state| !state.starts_with('$'));
                    own.map(move |state| format!("{step:?}, {state:?}"))
                });
                return Err(Error::usage(format_args!(
                    "migration {label:?} names the state {step:?}, {state:?}, which the job does not have. It has: {}",
                    known.collect::<Vec<_>>().join("; ")
                )));
            }
        }
        Ok(())
    }
}

/// What no migration can change.
fn same_structure(new: &Layout, stored: &Layout) -> Result<(), String> {
    if stored.kind != new.kind {
        return Err(format!("is stored as {} and is now {}", stored.kind, new.kind));
    }
    new.key.same_key(&stored.key).map_err(|cause| format!("has other map keys now: {cause}"))
}

fn reads(codec: &str, shape: &Shape, stored: &Layout) -> Result<(), String> {
    if codec != stored.codec {
        return Err(format!("the codec was {} and is now {codec}", stored.codec));
    }
    shape.reads(&stored.value)
}

fn describe(state: &str) -> String {
    match state {
        crate::steps::held::HELD_EVENTS => "the type or buffer of its waiting events".into(),
        _ => format!("the state {state:?}"),
    }
}

fn refusal(step: &str, cause: &str) -> Error {
    Error::state(format_args!("step {step:?}: {cause}. Nothing was changed"))
}
