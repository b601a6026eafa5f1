//! Committed state without the job's code: reading it beside the job, and editing it in between runs.

mod applying;
mod describing;
mod edit;
mod export;
mod import;
mod items;
mod line;
mod queues;
mod records;
mod repairs;
mod rows;
mod savepoints;
mod spelling;
mod staging;
mod step;
mod survey;
mod verify;
mod view;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use forebay_value::{Literal, Time, decode, decode_key, encode_key};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::commit::catalog::StateKind;
use crate::{Error, Result};
use rows::{Address, Wanted};
use spelling::{key_literal, value_literal};
use step::{StepRows, state_named};
use view::View;
pub(crate) use view::from_latest;

/// What the `forebay` command is made of.
pub mod tools {
    pub use super::describing::{KeyState, Pieces, each_key, write_key};
    pub use super::edit::Edited;
    pub use super::export::export_json;
    #[cfg(feature = "parquet")]
    pub use super::export::export_parquet;
    pub use super::import::{ImportOptions, import};
    pub use super::repairs::{delete, set};
    pub use super::savepoints::{
        Savepoint, delete_savepoint, list_savepoints, make_savepoint, restore_savepoint,
    };
    pub use super::survey::{KeySize, StateSize, StepSize, survey};
    pub use super::verify::{Verified, verify};
}

/// One commit of a job's state, for reading. It is safe beside the running job.
///
/// All reads see the same commit. If the job has deleted that commit meanwhile, they may fail with
/// [`ErrorKind::Passing`](crate::ErrorKind::Passing): open the state again. See
/// `docs/state-tools.md`.
#[derive(Clone)]
pub struct StoredState(Arc<View>);

impl StoredState {
    /// Opens the last commit in a folder or URL that a job has as its `--state`.
    pub fn open(place: impl Into<PathBuf>) -> Result<Self> {
        View::open(&place.into(), None).map(|view| Self(Arc::new(view)))
    }

    /// Opens a savepoint by name, or a kept commit by number or time.
    pub fn open_at(place: impl Into<PathBuf>, point: &str) -> Result<Self> {
        View::open(&place.into(), Some(point)).map(|view| Self(Arc::new(view)))
    }

    /// For a look-up within the job's own process, which has no descriptors to spare.
    pub(crate) fn open_unheld(place: &Path) -> Result<Self> {
        View::open_unheld(place).map(|view| Self(Arc::new(view)))
    }

    /// The commit's number.
    pub fn epoch(&self) -> u64 {
        self.0.manifest.epoch
    }

    /// When the commit was made.
    pub fn time(&self) -> Time {
        self.0.manifest.time
    }

    /// One state of one key, or `None` if it is empty. A step's only state is named `state`.
    ///
    /// A list is read as any sequence, such as a `Vec`, and a map as any map. A value with the raw
    /// or Protobuf codec is read as serde's bytes.
    pub fn get<K, V>(&self, step: &str, state: &str, key: &K) -> Result<Option<V>>
    where
        K: Serialize + ?Sized,
        V: DeserializeOwned,
    {
        let mut bytes = Vec::new();
        encode_key(key, &mut bytes).map_err(Error::usage)?;
        let entry = self.0.keyed_step(step)?;
        let number = state_named((step, entry), Some(state))?.1.number;
        let (rows, found) = StepRows::find(&self.0, step, &bytes)?;
        match &found[..] {
            [] => Ok(None),
            [(address, row)] => read(&rows, number, address, row),
            _ => Err(Error::usage(format_args!(
                "step {step:?} is under key_local, and has this key in several groups. Scan it"
            ))),
        }
    }

    /// One state of every key that has it, as [`get`](Self::get) gives it, in no useful order.
    pub fn scan<K: DeserializeOwned, V: DeserializeOwned>(
        &self,
        step: &str,
        state: &str,
    ) -> Result<impl Iterator<Item = Result<(K, V)>> + Send + use<K, V>> {
        let number = state_named((step, self.0.keyed_step(step)?), Some(state))?.1.number;
        let (rows, keys) = StepRows::load(&self.0, step, Wanted::default())?;
        let pair = move |row: Result<(Address, Vec<u8>)>| -> Result<Option<(K, V)>> {
            let (address, row) = row?;
            let Some(value) = read(&rows, number, &address, &row)? else { return Ok(None) };
            let key = decode_key(&address.1).map_err(|it| Error::usage(it).at("a stored key"))?;
            Ok(Some((key, value)))
        };
        let pairs = keys.into_scan().filter_map(move |row| pair(row).transpose());
        // A failed read would fail again for ever.
        Ok(pairs.scan(false, |failed, pair| {
            (!std::mem::replace(failed, pair.is_err())).then_some(pair)
        }))
    }

    /// All of a key's values, expiries and timers as JSON, or `None` if it has no state.
    ///
    /// The key is as a person types it: `alice`, `42`, or JSON such as `["alice", 42]`.
    pub fn describe_key(&self, step: &str, key_as_typed: &str) -> Result<Option<String>> {
        let mut json = String::new();
        let found = describing::write_key(self, step, key_as_typed, &mut |piece| {
            json.push_str(piece);
            Ok(())
        })?;
        Ok(found.then_some(json))
    }
}

fn read<V: DeserializeOwned>(
    step: &StepRows,
    state: u32,
    address: &Address,
    row: &[u8],
) -> Result<Option<V>> {
    let Some(cell) = step.cells(row)?.into_iter().find(|cell| cell.state.number == state) else {
        return Ok(None);
    };
    let (layout, mut values, mut entries) = (&cell.state.layout, Vec::new(), Vec::new());
    if layout.kind == StateKind::Timers {
        return Err(Error::usage("timers have no values. Read them with describe_key"));
    }
    step.walk(address, &cell, &mut |item| {
        let value = value_literal(layout, &item.value)?;
        match layout.kind {
            StateKind::Value | StateKind::List => values.push(value),
            _ => entries.push((key_literal(&item.entry)?, value)),
        }
        Ok(())
    })?;
    let whole = match layout.kind {
        StateKind::Value => values.pop().unwrap_or(Literal::Null),
        StateKind::List => Literal::List(values),
        _ => Literal::Map(entries),
    };
    whole.to_native().and_then(|bytes| decode(&bytes)).map(Some).map_err(|error| {
        Error::usage(format_args!(
            "step {:?}: the state {:?} is {} that this type cannot read: {error}",
            step.name, cell.name, layout.kind
        ))
    })
}
