//! A key's states as JSON, written in pieces so that a list may be larger than memory.

use std::sync::Arc;

use super::StoredState;
use super::line::Line;
use super::rows::{Address, Wanted};
use super::spelling::{key_json, typed_keys};
use super::step::{Found, StepRows};
use super::view::View;
use crate::Result;
use crate::commit::catalog::StateKind;
use crate::json::quoted;

/// Takes the next piece of a text.
pub type Pieces<'a> = &'a mut dyn FnMut(&str) -> Result<()>;

/// One key of a step.
pub struct KeyState<'a> {
    step: &'a StepRows,
    address: &'a Address,
    row: &'a [u8],
}

impl KeyState<'_> {
    /// The key as JSON.
    pub fn key(&self) -> Result<String> {
        key_json(&self.step.entry.key, &self.address.1)
    }

    /// Writes the key and its states as one object.
    pub fn write(&self, out: Pieces<'_>) -> Result<()> {
        out(&format!("{{\"key\":{}", self.key()?))?;
        if self.step.entry.local {
            out(&format!(",\"group\":{}", self.address.0))?;
        }
        out(",\"states\":")?;
        self.write_states(out)?;
        out("}")
    }

    /// Writes an object of its states by name.
    pub fn write_states(&self, out: Pieces<'_>) -> Result<()> {
        out("{")?;
        for (index, cell) in self.step.cells(self.row)?.iter().enumerate() {
            let (layout, mut separator) = (&cell.state.layout, "");
            let (open, close) = if layout.kind == StateKind::Value { ("", "") } else { ("[", "]") };
            out(&format!("{}{}:{open}", if index > 0 { "," } else { "" }, quoted(cell.name)))?;
            self.step.walk(self.address, cell, &mut |item| {
                let line = Line::of_item(layout, &item)?;
                out(std::mem::replace(&mut separator, ","))?;
                match layout.kind {
                    StateKind::Value | StateKind::List => out(&line.value_json.unwrap_or_default()),
                    _ => out(&line.to_json()),
                }
            })?;
            out(close)?;
        }
        out("}")
    }
}

/// The first reading of a typed key that has state.
pub(super) fn find_typed(
    view: &Arc<View>,
    step: &str,
    typed: &str,
) -> Result<Option<(StepRows, Found)>> {
    for key in typed_keys(&view.keyed_step(step)?.key, typed)? {
        let (rows, found) = StepRows::find(view, step, &key)?;
        if !found.is_empty() {
            return Ok(Some((rows, found)));
        }
    }
    Ok(None)
}

/// Writes a key's JSON, and says whether it has state. Under `key_local`, each group has a line.
pub fn write_key(state: &StoredState, step: &str, typed: &str, out: Pieces<'_>) -> Result<bool> {
    let Some((step, found)) = find_typed(&state.0, step, typed)? else { return Ok(false) };
    for (index, (address, row)) in found.iter().enumerate() {
        out(if index > 0 { "\n" } else { "" })?;
        KeyState { step: &step, address, row }.write(out)?;
    }
    Ok(true)
}

/// Presents at most `most` keys of a step, and says whether it has more.
pub fn each_key(
    state: &StoredState,
    step: &str,
    most: usize,
    each: &mut dyn FnMut(KeyState<'_>) -> Result<()>,
) -> Result<bool> {
    let (step, keys) = StepRows::load(&state.0, step, Wanted::default())?;
    let mut rows = keys.into_scan();
    for row in rows.by_ref().take(most) {
        let (address, row) = row?;
        each(KeyState { step: &step, address: &address, row: &row })?;
    }
    Ok(rows.next().transpose()?.is_some())
}
