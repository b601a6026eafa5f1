//! One row of an export. Keys, entries and values are JSON already, so Parquet holds them as text.

use forebay_value::{Literal, Time};
use serde::{Deserialize, Serialize};

use super::items::Item;
use super::spelling::{key_json, value_json};
use crate::Result;
use crate::commit::catalog::{Layout, StateKind};
use crate::json::{object, quoted};
use crate::state::timers::name_of;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Line {
    pub step: Option<String>,
    pub state: Option<String>,
    pub key_json: Option<String>,
    pub group: Option<u16>,
    pub entry_json: Option<String>,
    pub value_json: Option<String>,
    pub expires: Option<String>,
    pub due: Option<String>,
    pub floor: Option<String>,
    pub cause: Option<String>,
    /// Of a queue's entry.
    pub time: Option<String>,
    pub rank: Option<String>,
    pub header: Option<String>,
    /// The first row: the format's version, and the manifest without its tables.
    pub export: Option<u32>,
    pub commit: Option<String>,
    /// Output that may be unpublished, in the manifest's order.
    pub output: Option<String>,
    /// The last row: how many files the export has.
    pub files: Option<u32>,
}

impl Line {
    /// An item as a person needs it.
    pub fn of_item(layout: &Layout, item: &Item) -> Result<Self> {
        let time = || Some(item.time.to_string());
        if layout.kind == StateKind::Timers {
            let entry_json = name_of(&item.entry).map(quoted);
            return Ok(Self { entry_json, due: time(), ..Self::default() });
        }
        let has_entries = matches!(layout.kind, StateKind::Map | StateKind::Expiring);
        Ok(Self {
            entry_json: has_entries.then(|| key_json(&layout.key, &item.entry)).transpose()?,
            value_json: Some(value_json(layout, &item.value)?),
            expires: if layout.kind == StateKind::Expiring { time() } else { None },
            ..Self::default()
        })
    }

    /// Adds what only the engine needs of a timer.
    pub fn with_origin(self, floor: Time, cause: u64) -> Self {
        let cause = (cause != 0).then(|| Literal::to_hex(&cause.to_be_bytes()));
        Self { floor: Some(floor.to_string()), cause, ..self }
    }

    pub fn to_json(&self) -> String {
        let text = |text: &Option<String>| text.as_deref().map(quoted);
        let fields = [
            ("export", self.export.map(|version| version.to_string())),
            ("commit", text(&self.commit)),
            ("step", text(&self.step)),
            ("state", text(&self.state)),
            ("key", self.key_json.clone()),
            ("group", self.group.map(|group| group.to_string())),
            ("entry", self.entry_json.clone()),
            ("time", text(&self.time)),
            ("value", self.value_json.clone()),
            ("expires", text(&self.expires)),
            ("due", text(&self.due)),
            ("floor", text(&self.floor)),
            ("cause", text(&self.cause)),
            ("rank", text(&self.rank)),
            ("header", text(&self.header)),
            ("output", text(&self.output)),
            ("files", self.files.map(|count| count.to_string())),
        ];
        object(fields.into_iter().filter_map(|(name, value)| Some((name, value?))))
    }
}
