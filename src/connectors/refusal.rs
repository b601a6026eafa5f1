//! Rows that a sink refuses after they were committed.
//!
//! They cannot wait for the next commit, which comes only once this one is published. So they go
//! straight to the rejected folder, under a name that publishing the part again only replaces.

use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::Ordering::Relaxed;

use serde::Serialize;

use super::output_folder::OutputFolder;
use crate::api::job::{REJECTED, aside_folder};
use crate::runtime::aside::AsideRow;
use crate::runtime::edge::Edge;
use crate::{Error, OnError, PartId, Result, SinkContext};

impl SinkContext {
    /// Reports the rows of a part that the destination will never take, each with its cause.
    ///
    /// Call it once in [`Sink::publish`](crate::Sink::publish), before the rest of the part becomes
    /// visible, and pass its error on. Under `--on-error divert` it sets the rows aside and gives a
    /// notice. They were committed as written, and the job's counts go on saying so.
    pub fn refuse<T: Serialize>(
        &self,
        part: PartId,
        rows: impl IntoIterator<Item = (T, impl Display)>,
    ) -> Result<()> {
        let lines = Edge::new();
        for (row, cause) in rows {
            if self.shared.settings.on_error != OnError::Divert {
                return Err(Error::output(format_args!(
                    "the committed row {} was refused: {cause}. Fix the cause and run again, \
                     or pass --on-error divert to set such rows aside.",
                    serde_json::to_string(&row).unwrap_or_default()
                )));
            }
            let line = AsideRow::new().with("step", &self.name).with("cause", &cause.to_string());
            line.with_event(&row).send(&lines);
        }
        let lines = lines.take().into_iter().flat_map(|batch| batch.events);
        let lines = Vec::from_iter(lines.map(|line| line.value + "\n"));
        if lines.is_empty() { Ok(()) } else { self.set_aside(part, &lines) }
    }

    /// Removes what was set aside by a try at this part whose transaction was never committed.
    #[cfg(any(feature = "postgres", feature = "sqlite"))]
    pub(crate) fn withdraw_refusals(&self, part: PartId) -> Result<()> {
        let (folder, staged) = self.refusals_of(part)?;
        folder.withdraw(part, &staged, "jsonl").map_err(|error| folder.failed(error))
    }

    fn refusals_of(&self, part: PartId) -> Result<(OutputFolder, String)> {
        let path = aside_folder(&self.shared).join(&REJECTED[1..]);
        // With the epoch, so that a frozen run which wakes cannot overwrite a later commit's rows.
        let staged = format!("refused-{}-{}-{}.staged", part.epoch, self.step, part.number);
        Ok((OutputFolder::new(&path, self, self.existing_output())?, staged))
    }

    fn set_aside(&self, part: PartId, lines: &[String]) -> Result<()> {
        let (folder, staged) = self.refusals_of(part)?;
        let stage = || {
            let mut file = folder.stage(&staged)?;
            file.write_all(lines.concat().as_bytes())?;
            file.sync()
        };
        stage().map_err(|error| folder.failed(error))?;
        folder.publish(part, &staged, "jsonl")?;
        self.shared.settings.control.refused_rows().store(true, Relaxed);
        let (place, count, path) = (self.place(), lines.len(), folder.path.display());
        self.shared
            .notify(&format!("{place} refused {count} of its committed rows. They are in {path}."));
        Ok(())
    }
}
