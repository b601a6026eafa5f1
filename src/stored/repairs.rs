//! Setting and deleting one key.

use std::path::Path;
use std::sync::Arc;

use forebay_value::{Literal, ShapeNode};

use super::describing::find_typed;
use super::edit::{Edit, Edited};
use super::import::unchanged;
use super::records::{Fields, bad};
use super::rows::{Address, TableRows, Wanted};
use super::spelling::{key_literal, typed_keys, value_bytes, value_literal};
use super::staging::{Content, Staged, Staging, Target};
use super::step::{StepRows, state_named};
use super::view::View;
use crate::commit::catalog::{Layout, StateEntry, StateKind, StepEntry};
use crate::state::key::Key;
use crate::{Error, Result};

/// Replaces one state of one key with `json`, in the form that `describe_key` gives it.
pub fn set(place: &Path, step: &str, key: &str, state: Option<&str>, json: &str) -> Result<Edited> {
    let edit = Edit::begin(place)?;
    let (base, mut staging) = (edit.base()?, Staging::new()?);
    let entry = base.editable_step(step).map_err(unchanged)?;
    let state = state_named((step, entry), state)?.1;
    let value = typed_value(&state.layout, json).map_err(unchanged)?;
    let address = match find_typed(&base, step, key)? {
        Some((rows, found)) if found.len() == 1 => {
            check_kind(&rows, &found[0].1, state, &value).map_err(unchanged)?;
            found[0].0.clone()
        }
        None if !entry.local => new_key(&base, entry, key)?,
        _ => {
            return Err(Error::usage(format_args!(
                "step {step:?} is under key_local, and the key is not in exactly one group. \
                 Import a row that has a \"group\""
            )));
        }
    };
    let target = target(entry, &address, state);
    staging.add(&Staged {
        target: target.clone(),
        content: Content::Nothing,
        place: String::new(),
    })?;
    for (index, fields) in
        rows_of(state.layout.kind, value).map_err(unchanged)?.into_iter().enumerate()
    {
        let place = format!("item {}", index + 1);
        let fields = fields.handwritten(state);
        let content = fields.and_then(|it| it.into_content(&base.manifest, entry, state));
        let content = content.map_err(|error| {
            let of_key = format!("key {key:?}");
            unchanged(error.at(if state.layout.kind == StateKind::Value {
                &of_key
            } else {
                &place
            }))
        })?;
        staging.add(&Staged { target: target.clone(), content, place })?;
    }
    edit.write(&base, staging.sorted().map_err(unchanged)?, Vec::new())
}

/// Deletes one state of a key, or all its states and timers.
pub fn delete(place: &Path, step: &str, key: &str, state: Option<&str>) -> Result<Edited> {
    let edit = Edit::begin(place)?;
    let (base, mut staging) = (edit.base()?, Staging::new()?);
    let entry = if state.is_some() { base.editable_step(step) } else { base.keyed_step(step) };
    let entry = entry.map_err(unchanged)?;
    let only = state.map(|name| state_named((step, entry), Some(name))).transpose()?;
    if let Some((rows, found)) = find_typed(&base, step, key)? {
        for (address, row) in &found {
            for cell in rows.cells(row)? {
                if only.is_none_or(|(name, _)| name == cell.name) {
                    let target = target(entry, address, cell.state);
                    staging.add(&Staged {
                        target,
                        content: Content::Nothing,
                        place: String::new(),
                    })?;
                }
            }
        }
    }
    if staging.is_empty() {
        let what = state.map_or("no state".into(), |name| format!("nothing in {name:?}"));
        return Err(unchanged(bad(format_args!("step {step:?} has {what} for the key {key:?}"))));
    }
    edit.write(&base, staging.sorted()?, Vec::new())
}

fn target(step: &StepEntry, (group, key): &Address, state: &StateEntry) -> Target {
    Target { step: step.number, group: *group, key: key.clone(), state: state.number }
}

/// JSON, or bare text where the stored shape says that text is meant.
fn typed_value(layout: &Layout, typed: &str) -> Result<Literal> {
    Literal::from_json(typed).or_else(|error| {
        let text = Literal::Text(typed.into());
        let is_known =
            layout.kind == StateKind::Value && *layout.value.root() != ShapeNode::Unknown;
        let fits = is_known && value_bytes(layout, text.clone()).is_ok();
        fits.then_some(text).ok_or_else(|| bad(format_args!("the value is {error}")))
    })
}

/// Without a shape, `42` may be a number or text. It is taken as the step's other keys are.
fn new_key(base: &Arc<View>, step: &StepEntry, typed: &str) -> Result<Address> {
    let mut keys = typed_keys(&step.key, typed)?;
    if keys.len() > 1 && *step.key.root() == ShapeNode::Unknown {
        let other = TableRows::load(base, step.number, Wanted::default())?.into_scan().next();
        let kind = |key: &[u8]| key_literal(key).ok().map(|key| std::mem::discriminant(&key));
        let usual = other.transpose()?.and_then(|((_, key), _)| kind(&key));
        keys.sort_by_key(|key| kind(key) != usual);
    }
    let key = keys.swap_remove(0);
    Ok((Key::new(&key).group, key))
}

/// Without a shape, the old value is the one hint that a number was meant as a decimal, or an
/// object as an instance of a class.
fn check_kind(step: &StepRows, row: &[u8], state: &StateEntry, new: &Literal) -> Result<()> {
    let layout = &state.layout;
    let is_open = layout.kind == StateKind::Value && *layout.value.root() == ShapeNode::Unknown;
    let cell = step.cells(row)?.into_iter().find(|cell| cell.state.number == state.number);
    let Some(cell) = cell.filter(|_| is_open) else { return Ok(()) };
    let old = match layout.codec.as_str() {
        "raw" => Literal::of_bytes(cell.bytes),
        _ => value_literal(layout, cell.bytes)?,
    };
    let is_tagged = |value: &Literal| {
        use Literal::{Bytes, Decimal, Labelled, Time, Unchecked, Uuid, Yson};
        matches!(
            value,
            Bytes(_) | Decimal(_) | Labelled(..) | Time(_) | Unchecked(_) | Uuid(_) | Yson(_)
        )
    };
    if is_tagged(&old) && !is_tagged(new) {
        return Err(bad(format_args!(
            "the stored value is {}, and the new one has no such tag. Write it in the same way, \
             or as {{\"$unchecked\": VALUE}} to change its type",
            old.shown()
        )));
    }
    Ok(())
}

/// A whole state as the rows of its items.
fn rows_of(kind: StateKind, value: Literal) -> Result<Vec<Fields>> {
    let with = |entry: Option<Literal>, value| {
        let mut fields = Fields::empty();
        fields.set("value", value);
        entry.into_iter().for_each(|entry| fields.set("entry", entry));
        fields
    };
    match (kind, value) {
        (StateKind::Value, value) => Ok(vec![with(None, value)]),
        (StateKind::List, Literal::List(items)) => {
            Ok(items.into_iter().map(|item| with(None, item)).collect())
        }
        (StateKind::Map, Literal::Map(entries)) => {
            Ok(entries.into_iter().map(|(entry, value)| with(Some(entry), value)).collect())
        }
        (_, Literal::List(items)) => items.into_iter().map(Fields::of).collect(),
        (_, value) => Err(bad(format_args!(
            "the state is {kind}, so its value is a list as `state get` prints it, not {}",
            value.shown()
        ))),
    }
}
