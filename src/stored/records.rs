//! What one row of an import means, checked against the catalog.

use std::collections::BTreeMap;

use forebay_value::{Literal, Role, ShapeNode, Time};

use super::items::Item;
use super::queues::{Form, Waiting, is_derived, rank_bytes};
use super::spelling::{key_bytes, value_bytes};
use super::staging::{Content, Target};
use crate::commit::catalog::{StateEntry, StateKind, StepEntry};
use crate::commit::manifest::Manifest;
use crate::state::key::{GROUPS, Key};
use crate::state::timers::identity;
use crate::{Error, Result};

/// The fields that take any value, null too. In Parquet they are text, with `_json` after the name.
const OPEN_FIELDS: [&str; 3] = ["key", "entry", "value"];

/// A row's fields. Each is taken as it is understood, and none may be left.
pub(super) struct Fields(BTreeMap<String, Literal>);

impl Fields {
    pub fn of(row: Literal) -> Result<Self> {
        let Literal::Map(entries) = row else {
            return Err(bad(format_args!(
                "{} is not an object with a key and a value",
                row.shown()
            )));
        };
        let mut fields = BTreeMap::new();
        for (name, value) in entries {
            let Literal::Text(name) = name else { return Err(bad("a field's name is not text")) };
            if fields.insert(name.clone(), value).is_some() {
                return Err(bad(format_args!("the field {name:?} is given twice")));
            }
        }
        Ok(Self(fields))
    }

    /// Reads it as an export's row, in which Parquet has null for what is absent.
    pub fn unpacked(mut self) -> Result<Self> {
        self.0.retain(|name, value| *value != Literal::Null || OPEN_FIELDS.contains(&&**name));
        for name in OPEN_FIELDS {
            if let Some(json) = self.text(&format!("{name}_json"))? {
                self.set(name, Literal::from_json(&json).map_err(|it| within(name, bad(it)))?);
            }
        }
        Ok(self)
    }

    /// Makes `target` of the named fields: of one as it is, and of several as a key or a record.
    pub fn pick(&self, names: &[String], target: &str) -> Result<Literal> {
        let mut parts = Vec::new();
        for name in names {
            let value = self.0.get(name).cloned().ok_or_else(|| self.lacks(name))?;
            parts.push((Literal::Text(name.clone()), value));
        }
        Ok(match (parts.len(), target) {
            (1, _) => parts.remove(0).1,
            (_, "key") => Literal::List(parts.into_iter().map(|(_, value)| value).collect()),
            _ => Literal::Map(parts),
        })
    }

    pub fn empty() -> Self {
        Self(BTreeMap::new())
    }

    pub fn set(&mut self, name: &str, value: Literal) {
        self.0.insert(name.into(), value);
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    fn lacks(&self, name: &str) -> Error {
        let advice = match name {
            "key" | "value" => format!(". Name the field that holds it with --{name}"),
            _ => String::new(),
        };
        let others = Vec::from_iter(self.0.keys());
        let others = if others.is_empty() { String::new() } else { format!(", only {others:?}") };
        bad(format_args!("it has no field {name:?}{others}{advice}"))
    }

    fn required(&mut self, name: &str) -> Result<Literal> {
        self.0.remove(name).ok_or_else(|| self.lacks(name))
    }

    fn fitted(&mut self, name: &str, shape: &ShapeNode) -> Result<Option<Literal>> {
        let value = self.0.remove(name).filter(|value| *value != Literal::Null);
        let fitted = value.map(|value| value.fit(shape, Role::Value)).transpose();
        fitted.map_err(|error| within(name, bad(error)))
    }

    pub fn text(&mut self, name: &str) -> Result<Option<String>> {
        match self.fitted(name, &ShapeNode::Text)? {
            Some(Literal::Text(text)) => Ok(Some(text)),
            _ => Ok(None),
        }
    }

    pub fn count(&mut self, name: &str) -> Result<Option<u32>> {
        match self.fitted(name, &ShapeNode::Unsigned(32))? {
            Some(Literal::Int(count)) => Ok(count.try_into().ok()),
            _ => Ok(None),
        }
    }

    fn time(&mut self, name: &str) -> Result<Option<Time>> {
        match self.fitted(name, &ShapeNode::Time)? {
            Some(Literal::Time(time)) => Ok(Some(time)),
            _ => Ok(None),
        }
    }

    fn required_time(&mut self, name: &str) -> Result<Time> {
        self.time(name)?.ok_or_else(|| self.lacks(name))
    }

    pub fn hex(&mut self, name: &str) -> Result<Option<Vec<u8>>> {
        let bytes = |text: String| Literal::from_hex(&text).ok_or_else(|| altered(name));
        self.text(name)?.map(bytes).transpose()
    }

    fn value(&mut self, state: &StateEntry) -> Result<Vec<u8>> {
        value_bytes(&state.layout, self.required("value")?).map_err(|it| within("value", it))
    }

    /// A person's `0.10` may be meant as a decimal, whereas an export's is a float.
    pub fn handwritten(self, state: &StateEntry) -> Result<Self> {
        // No other codec has both to choose from.
        let value = self.0.get("value").filter(|_| state.layout.codec == "native");
        // A value that does not fit at all gets a better message when it is stored.
        let fits = || value.is_some_and(|value| value_bytes(&state.layout, value.clone()).is_ok());
        match value.and_then(|value| value.untyped_fraction(state.layout.value.root())) {
            Some(digits) if fits() => Err(bad(format_args!(
                "no stored type says whether {digits} is a decimal or a float. \
                 Write {{\"$decimal\": \"{digits}\"}} or {{\"$float\": {digits}}}"
            ))),
            _ => Ok(self),
        }
    }

    fn key(&mut self, step: &StepEntry) -> Result<Vec<u8>> {
        key_bytes(&step.key, self.required("key")?).map_err(|error| within("key", error))
    }

    fn group(&mut self) -> Result<Option<u16>> {
        let in_range = |group: u32| u16::try_from(group).ok().filter(|group| *group < GROUPS);
        self.count("group")?
            .map(|group| in_range(group).ok_or_else(|| altered("group")))
            .transpose()
    }

    fn finish(&self, state: &StateEntry) -> Result<()> {
        self.0.keys().next().map_or(Ok(()), |name| {
            Err(bad(format_args!("the field {name:?} means nothing for {}", state.layout.kind)))
        })
    }

    /// The key and the item that the row gives a state.
    pub fn into_keyed(
        mut self,
        manifest: &Manifest,
        step: &StepEntry,
        state: &StateEntry,
    ) -> Result<(Target, Content)> {
        let key = self.key(step)?;
        let group = match (self.group()?, step.local) {
            (Some(group), true) => group,
            (None, false) => Key::new(&key).group,
            (Some(_), false) => {
                return Err(bad("its step is not under key_local, so it has no group"));
            }
            (None, true) => {
                return Err(bad("its step is under key_local, so it needs a \"group\""));
            }
        };
        let target = Target { step: step.number, group, key, state: state.number };
        Ok((target, self.into_content(manifest, step, state)?))
    }

    pub fn into_content(
        mut self,
        manifest: &Manifest,
        step: &StepEntry,
        state: &StateEntry,
    ) -> Result<Content> {
        let (kind, mut item) = (state.layout.kind, Item::default());
        if kind == StateKind::Timers {
            item.time = self.required_time("due")?;
            item.entry = identity(self.text("entry")?.as_deref(), item.time).to_vec();
            // A new timer's results must not be late.
            let watermark = manifest.steps.get(&step.number).and_then(|step| step.watermark);
            item.floor = self.time("floor")?.or(watermark).unwrap_or(Time::MIN);
            let cause = self.hex("cause")?.map_or(Ok([0; 8]), <[u8; 8]>::try_from);
            item.cause = u64::from_be_bytes(cause.map_err(|_| altered("cause"))?);
        } else {
            item.value = self.value(state)?;
        }
        if matches!(kind, StateKind::Map | StateKind::Expiring) {
            let entry = key_bytes(&state.layout.key, self.required("entry")?);
            item.entry = entry.map_err(|error| within("entry", error))?;
        }
        if kind == StateKind::Expiring {
            item.time = self.required_time("expires")?;
        }
        self.finish(state)?;
        Ok(if kind == StateKind::List { Content::Appended(item) } else { Content::Unique(item) })
    }

    /// The entry that an export's row gives a queue.
    pub fn into_queued(
        mut self,
        step: &StepEntry,
        name: &str,
        state: &StateEntry,
    ) -> Result<(Target, Content)> {
        let (form, time) = (Form::of(step, name), self.required_time("time")?);
        let ties =
            self.hex("rank")?.filter(|ties| ties.len() == 32).ok_or_else(|| altered("rank"))?;
        let value = self.has("value").then(|| self.value(state)).transpose()?;
        let header = self.hex("header")?.unwrap_or_default();
        let (frame, rest) = match form {
            _ if step.has_keys() => (self.key(step)?, header),
            Form::Record => (header, vec![value.is_some().into()]),
            _ => (header, Vec::new()),
        };
        let by_key = (step.has_keys() && !step.local).then(|| Key::new(&frame).group);
        let group = self.group()?.or(by_key).ok_or_else(|| self.lacks("group"))?;
        self.finish(state)?;
        let entry = Waiting { frame, rest, value };
        if is_derived(name) || !form.admits(&entry) {
            return Err(bad(format_args!("it is not an entry of {name:?} as an export has it")));
        }
        let target = Target { step: step.number, group, key: Vec::new(), state: state.number };
        Ok((target, Content::Queued(rank_bytes(time, &ties), entry)))
    }
}

pub(super) fn bad(cause: impl std::fmt::Display) -> Error {
    Error::input(cause)
}

fn within(field: &str, error: Error) -> Error {
    error.at(format_args!("its {field}"))
}

fn altered(field: &str) -> Error {
    bad(format_args!("its {field} is not as an export has it"))
}
