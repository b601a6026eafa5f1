//! How much each step holds, from one pass over its rows.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::sync::Arc;

use serde::Serialize;

use super::StoredState;
use super::queues::{Form, each_entry, is_derived};
use super::rows::Wanted;
use super::spelling::key_json;
use super::step::StepRows;
use super::view::View;
use crate::Result;
use crate::commit::catalog::{StateKind, StepEntry, StepKind};

/// What a step holds. Sizes are those of the live rows, before any overhead of the files.
#[derive(Serialize)]
#[allow(missing_docs, reason = "each is named for what it counts")]
pub struct StepSize {
    pub step: String,
    pub keys: u64,
    pub bytes: u64,
    pub states: Vec<StateSize>,
    pub largest: Vec<KeySize>,
}

/// What one state holds over all keys.
#[derive(Serialize)]
#[allow(missing_docs, reason = "each is named for what it counts")]
pub struct StateSize {
    pub name: String,
    pub kind: &'static str,
    pub codec: String,
    pub keys: u64,
    pub entries: u64,
    pub bytes: u64,
}

/// One of a step's largest keys.
#[derive(Serialize)]
pub struct KeySize {
    /// As JSON, which is also how it can be typed.
    pub key: String,
    /// With its pages.
    pub bytes: u64,
}

/// Measures the steps that can hold state, or only one, and finds the `largest` keys of each.
pub fn survey(state: &StoredState, only: Option<&str>, largest: usize) -> Result<Vec<StepSize>> {
    let (view, steps) = (&state.0, &state.0.manifest.catalog.steps);
    let holds = |step: &StepEntry| matches!(step.kind, StepKind::Keyed | StepKind::Loop);
    if let Some(name) = only.filter(|name| !steps.get(*name).is_some_and(holds)) {
        view.keyed_step(name)?;
    }
    let chosen =
        steps.iter().filter(|(name, step)| holds(step) && only.is_none_or(|it| it == *name));
    chosen.map(|(name, step)| measure(view, name, step, largest)).collect()
}

fn measure(view: &Arc<View>, name: &str, step: &StepEntry, most: usize) -> Result<StepSize> {
    let (mut states, mut keys, mut bytes) = (BTreeMap::new(), 0, 0);
    for (name, state) in step.states.iter().filter(|(name, _)| !is_derived(name)) {
        let (kind, codec) = (state.layout.kind.name(), state.layout.codec.clone());
        let mut size = StateSize { name: name.clone(), kind, codec, keys: 0, entries: 0, bytes: 0 };
        if state.layout.kind == StateKind::Queue {
            let mut count = |_, _, _| -> Result<()> {
                size.entries += 1;
                Ok(())
            };
            size.bytes = each_entry(view, (Form::of(step, name), state), &mut count)?;
            bytes += size.bytes;
        }
        states.insert(state.number, size);
    }
    let mut largest = BinaryHeap::new();
    if step.has_keys() {
        let (rows, table) = StepRows::load(view, name, Wanted::default())?;
        for row in table.into_scan() {
            let (address, row) = row?;
            let mut own = address.1.len() as u64;
            for cell in rows.cells(&row)? {
                let Some(size) = states.get_mut(&cell.state.number) else { continue };
                let pages = rows.walk(&address, &cell, &mut |_| {
                    size.entries += 1;
                    Ok(())
                })?;
                let held = cell.bytes.len() + pages.iter().map(|(_, bytes)| bytes).sum::<usize>();
                (size.keys, size.bytes) = (size.keys + 1, size.bytes + held as u64);
                own += held as u64;
            }
            (keys, bytes) = (keys + 1, bytes + own);
            largest.push((Reverse(own), address.1));
            if largest.len() > most {
                largest.pop();
            }
        }
    }
    let mut states = Vec::from_iter(states.into_values());
    states.retain(|state| state.entries > 0 || !state.name.starts_with('$'));
    states.sort_by_key(|state| (state.name.starts_with('$'), state.name.clone()));
    let largest = largest.into_sorted_vec().into_iter();
    let sized = |(Reverse(bytes), key): (_, Vec<u8>)| -> Result<KeySize> {
        Ok(KeySize { key: key_json(&step.key, &key)?, bytes })
    };
    let largest = largest.map(sized).collect::<Result<_>>()?;
    Ok(StepSize { step: name.into(), keys, bytes, states, largest })
}
