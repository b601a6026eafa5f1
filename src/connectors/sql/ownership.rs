//! Decides whether a table's content fits this state, and what taking it over does.

use super::markers::Owner;
use super::plan::{Request, Role};
use crate::connectors::marker::Marker;
use crate::{Error, ExistingOutput, Result, SinkContext};

pub(super) struct Takeover {
    pub owner: Owner,
    /// Whether to delete all rows.
    pub empties: bool,
    pub notice: Option<String>,
}

pub(super) fn plan_takeover(
    context: &SinkContext,
    request: &Request,
    found: Option<Owner>,
    has_rows: bool,
) -> Result<Takeover> {
    let (run, step, place) = (context.shared.run, u64::from(context.step), request.table.place());
    if found.is_some_and(|found| found.run == run && found.step != step) {
        return Err(Error::usage(format_args!(
            "{place} is written by another step of this job too. \
             Give each step a table of its own, or merge the streams with union"
        )));
    }
    let existing = request.table.existing_output.unwrap_or(context.existing_output());
    let found = found.map(|found| found.marker);
    let own = found.filter(|found| found.job == context.job());
    // Another job has left nothing in a table that was emptied or made anew since.
    let conflict =
        found.filter(|_| own.is_some() || has_rows).and_then(|found| found.conflict(context));
    let (reached, due) = (own.map_or(0, |own| own.epoch), last_published(context));
    let is_new = own.is_none() && request.role != Role::Owned;
    let mut empties = false;
    match (conflict, existing) {
        (_, ExistingOutput::Append) => {}
        (Some(conflict), _) if own.is_some() => {
            return Err(Error::output(format_args!(
                "{place} {conflict}, and a table cannot be taken back to an earlier commit. Restore it \
                 and forebay_markers from a backup of this state's time, use another table, or pass \
                 --existing-output append to go on from its rows as they are, which repeats the later changes"
            )));
        }
        _ if reached < due && !is_new => {
            return Err(Error::output(format_args!(
                "{place} is behind the state: it lacks the rows of commit {due}. Use the database that \
                 this job wrote before, go back to its time with --restore, or pass \
                 --existing-output append to go on from its rows as they are"
            )));
        }
        (Some(conflict), ExistingOutput::Refuse) => {
            return Err(Error::output(format_args!(
                "{place} {conflict}. Pass --existing-output replace to delete all its rows, \
                 --existing-output append to go on from them, or use another table"
            )));
        }
        (conflict, ExistingOutput::Replace) => empties = conflict.is_some(),
        (None, ExistingOutput::Refuse) => {}
    }
    let claimed = Marker::claim(found, context);
    let marker = Marker { epoch: claimed.epoch.max(due), part: u64::MAX, ..claimed };
    let notice = (reached < due).then(|| {
        format!("{place} lacks rows of this job's earlier runs. They are not written again.")
    });
    Ok(Takeover { owner: Owner { marker, run, step }, empties, notice })
}

/// The last epoch whose rows the state knows to be in the table.
fn last_published(context: &SinkContext) -> u64 {
    let manifest = &context.shared.start.manifest;
    let written =
        manifest.steps.get(&context.step).and_then(|step| step.written).unwrap_or_default();
    let is_pending = manifest.output.iter().any(|part| part.step == context.step);
    if is_pending { written.before } else { written.last }
}
