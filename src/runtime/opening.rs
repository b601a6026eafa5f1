//! What a step is given when it opens: its stored numbers, tables and progress.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::step::Step;
use crate::commit::catalog::StepEntry;
use crate::commit::manifest::{Progress, TableRecord};
use crate::state::journal::{Backing, Journal};
use crate::{AtEnd, Error, Result};

pub(crate) struct Opening<'a> {
    pub step: Rc<Step>,
    pub entry: &'a StepEntry,
    pub progress: &'a Progress,
    pub tables: &'a BTreeMap<u32, TableRecord>,
    pub backing: &'a Backing,
    pub at_end: AtEnd,
}

impl Opening<'_> {
    pub fn state_number(&self, name: &str) -> Result<u32> {
        let state = self.entry.states.get(name);
        state
            .map(|state| state.number)
            .ok_or_else(|| Error::usage(format_args!("the state {name:?} was not declared")))
    }

    /// The journal of a state's pages, or of a queue.
    pub fn journal(&self, state: &str) -> Result<Journal> {
        self.state_number(state).map(|table| self.table(table))
    }

    /// The journal of the step's keys.
    pub fn key_journal(&self) -> Journal {
        self.table(self.entry.number)
    }

    fn table(&self, table: u32) -> Journal {
        Journal::new(
            table,
            self.backing.clone(),
            self.tables.get(&table).cloned().unwrap_or_default(),
        )
    }
}
