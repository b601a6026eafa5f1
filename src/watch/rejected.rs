//! The last few rejected records, cut to a size that is cheap to keep and to show.

use std::collections::BTreeMap;

use forebay_value::Time;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::shortening::shortened;

pub(super) const KEPT: usize = 20;
pub(super) const LONGEST_TEXT: usize = 1000;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Rejected {
    at: i64,
    step: String,
    place: String,
    cause: String,
    record: String,
}

impl Rejected {
    /// From a row of the rejected folder. Values stay the text that they are, so no number is rounded.
    pub(super) fn of(row: &str, now: Time) -> Self {
        let fields: BTreeMap<&str, &RawValue> = serde_json::from_str(row).unwrap_or_default();
        let json = |name: &str| fields.get(name).map(|value| value.get());
        let text = |name: &str| {
            json(name).map(|json| serde_json::from_str(json).unwrap_or_else(|_| json.to_owned()))
        };
        let position = text("partition").zip(text("position"));
        let place = [
            position.map(|(partition, position)| format!("{partition}:{position}")),
            json("key").map(|key| format!("key {key}")),
            text("call"),
        ];
        let record = ["original", "original_hex", "event_hex"].into_iter().find_map(text);
        Self {
            at: now.millis(),
            step: text("step").unwrap_or_default(),
            place: shortened(&Vec::from_iter(place.into_iter().flatten()).join(", "), LONGEST_TEXT),
            cause: shortened(&text("cause").unwrap_or_default(), LONGEST_TEXT),
            record: shortened(
                json("event").or(record.as_deref()).unwrap_or_default(),
                LONGEST_TEXT,
            ),
        }
    }
}

/// Drops all but the last `most`.
pub(super) fn keep_last<T>(all: &mut Vec<T>, most: usize) {
    all.drain(..all.len().saturating_sub(most));
}
