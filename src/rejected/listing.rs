//! Reads a job's rejected records, from the folder that its last commit names.

use std::path::{Path, PathBuf};

use forebay_value::{Literal, decode};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::ledger::Ledger;
use super::ticket::{Ticket, epoch_of, stamp_from_hex};
use crate::json::{object, quoted};
use crate::runtime::environment::Environment;
use crate::runtime::location::objects;
use crate::status::Sighting;
use crate::{Error, Result, Settings};

const PREFIX: &str = "rejected/part-";

/// What has become of a rejected record.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    /// It can be fed in again.
    Waiting,
    /// It has been. If it failed then too, that is another rejection.
    Fed,
    /// It is no input that a step could be given, as with a timer or a sink's refusal.
    #[default]
    Final,
    /// It failed while the job finished. Going back to feed the job undoes that, and meets it anew.
    Finishing,
}

/// A row of the rejected folder. `docs/bad-input.md` describes the fields.
#[derive(Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Rejection {
    #[serde(skip_deserializing)]
    pub fate: Fate,
    pub step: String,
    pub cause: String,
    pub partition: Option<String>,
    pub position: Option<u64>,
    pub time: Option<Box<RawValue>>,
    pub key: Option<Box<RawValue>>,
    pub call: Option<String>,
    pub event: Option<Box<RawValue>>,
    pub original: Option<String>,
    pub original_hex: Option<String>,
    #[serde(default)]
    pub cut_short: bool,
    #[serde(skip_serializing)]
    encoded: Option<String>,
    #[serde(skip)]
    ticket: Option<Ticket>,
}

impl Rejection {
    /// The line that `--feed` takes, if it waits for that.
    pub fn to_feed_line(&self) -> Result<Option<String>> {
        let Some(ticket) = self.ticket.as_ref().filter(|_| self.fate == Fate::Waiting) else {
            return Ok(None);
        };
        let mut fields = vec![("step", quoted(&self.step))];
        fields.extend(self.partition.as_deref().map(|name| ("partition", quoted(name))));
        fields.extend(self.position.map(|position| ("position", position.to_string())));
        fields.push(("cause", quoted(&self.cause)));
        let event = self.encoded.as_deref().and_then(|encoded| encoded.split_once('.'));
        match (event, &self.original, &self.original_hex) {
            (Some((_, hex)), ..) => {
                let event: Literal = decode(&Literal::from_hex(hex).unwrap_or_default())?;
                fields.push(("event", event.to_tagged_json()));
            }
            // The start of a row might well be read as a whole one.
            (None, Some(start), _) | (None, _, Some(start)) if self.cut_short => {
                fields.extend([("original", "null".into()), ("start", quoted(start))]);
            }
            (None, Some(original), _) => fields.push(("original", quoted(original))),
            (None, None, hex) => {
                fields.push(("original_hex", quoted(hex.as_deref().unwrap_or(""))))
            }
        }
        fields.push(("ticket", quoted(&ticket.to_string())));
        Ok(Some(object(fields)))
    }
}

/// Shows `look` each record that the state's history has rejected, oldest first. Returns the folder,
/// and how many more the last commit counts than were found there.
pub fn for_each_rejection(
    state: &Path,
    aside: Option<&Path>,
    look: &mut dyn FnMut(Rejection) -> Result<()>,
) -> Result<(String, u64)> {
    let (settings, environment) = (Settings::new(), Environment::real());
    let in_state = objects(&settings, &environment, state)?;
    let manifest = Sighting::of(&in_state, state)?.manifest;
    let ledger = Ledger::of(&manifest);
    // Finishing is one epoch, and the last.
    let finishing = ledger.last_epoch().filter(|_| manifest.finished);
    let (folder, within) =
        match aside.map(PathBuf::from).or(ledger.folder.clone().map(PathBuf::from)) {
            Some(place) => (objects(&settings, &environment, &place)?, ""),
            None => (in_state, "aside/"),
        };
    let prefix = format!("{within}{PREFIX}");
    let mut missing: u64 = manifest.steps.values().map(|step| step.tally.failed).sum();
    for name in folder.list(&prefix).map_err(Error::state)? {
        let file = name.strip_prefix(&prefix).and_then(|name| name.strip_suffix(".jsonl"));
        let Some(file) = file.filter(|file| epoch_of(file).is_some()) else { continue };
        // A restore has undone the others, or they are newer than the commit that was read.
        let Some(generation) = ledger.generation_of(file) else { continue };
        let bytes = folder.get(&name).map_err(Error::state)?.unwrap_or_default();
        for (line, text) in (1..).zip(bytes.split(|byte| *byte == b'\n')) {
            if text.is_empty() {
                continue;
            }
            let mut rejection: Rejection = serde_json::from_slice(text).map_err(|error| {
                let place = folder.describe(&name);
                Error::input(format_args!("{place}:{line} is not as the job wrote it: {error}"))
            })?;
            let stamp = rejection.encoded.as_deref().and_then(|both| both.split('.').next());
            if let Some(stamp) = stamp.and_then(stamp_from_hex) {
                let (job, is_fed) = (manifest.job, ledger.was_fed(file, line));
                rejection.ticket = Some(Ticket { job, generation, file: file.into(), line, stamp });
                rejection.fate = match is_fed {
                    true => Fate::Fed,
                    false if epoch_of(file) == finishing => Fate::Finishing,
                    false => Fate::Waiting,
                };
            }
            // No commit counts what a sink refused while it published.
            missing = missing.saturating_sub(u64::from(!file.contains("-refused-")));
            look(rejection)?;
        }
    }
    Ok((folder.describe(&format!("{within}rejected")), missing))
}
