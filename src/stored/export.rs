//! A whole commit as rows: its manifest, its pending output, every item and queue entry, and an end.

use std::sync::Arc;

use forebay_value::Literal;

use super::StoredState;
use super::describing::Pieces;
use super::line::Line;
use super::queues::{Form, each_entry, is_derived, tie_bytes};
use super::rows::Wanted;
use super::spelling::{key_json, value_json};
use super::step::StepRows;
use super::view::View;
use crate::Result;
use crate::commit::catalog::{StateKind, StepEntry};
use crate::commit::manifest::FORMAT_VERSION;
use crate::state::key::Key;

type Lines<'a> = &'a mut dyn FnMut(Line) -> Result<()>;

/// Presents each line of an export in JSON Lines, without its line end.
pub fn export_json(state: &StoredState, out: Pieces<'_>) -> Result<()> {
    export(&state.0, &mut |line| out(&line.to_json()))?;
    out(&Line { files: Some(1), ..Line::default() }.to_json())
}

/// Presents each file of an export in Parquet. A file is laid out in memory, so there may be many.
#[cfg(feature = "parquet")]
pub fn export_parquet(state: &StoredState, out: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
    const FILE_BYTES: usize = 32 << 20;
    let shape = forebay_value::Shape::of::<Line>();
    let (mut writer, mut files) = (forebay_files::RowWriter::parquet(&shape, 0), 1);
    let mut end_file = |writer: &mut forebay_files::RowWriter| -> Result<()> {
        let mut bytes = Vec::new();
        writer.end_file(&mut bytes)?;
        out(&bytes)
    };
    export(&state.0, &mut |line| {
        writer.write(&line, &mut Vec::new())?;
        if writer.held_bytes() >= FILE_BYTES {
            files += 1;
            end_file(&mut writer)?;
        }
        Ok(())
    })?;
    writer.write(&Line { files: Some(files), ..Line::default() }, &mut Vec::new())?;
    end_file(&mut writer)
}

fn export(view: &Arc<View>, out: Lines<'_>) -> Result<()> {
    let commit = serde_json::to_string(&view.manifest.clone().without_rows())?;
    out(Line { export: Some(FORMAT_VERSION), commit: Some(commit), ..Line::default() })?;
    for part in &view.manifest.output {
        let bytes = part.blob.read(&view.objects).map_err(|error| view.explain(error))?;
        out(Line { output: Some(Literal::to_hex(&bytes)), ..Line::default() })?;
    }
    // An owned table's pending rows are left out: the output above holds them too.
    for (name, step) in &view.manifest.catalog.steps {
        let mut out = |line| out(Line { step: Some(name.clone()), ..line });
        if step.has_keys() {
            export_keys(view, name, &mut out)?;
        }
        export_queues(view, step, &mut out)?;
    }
    Ok(())
}

fn export_keys(view: &Arc<View>, name: &str, out: Lines<'_>) -> Result<()> {
    let (step, keys) = StepRows::load(view, name, Wanted::default())?;
    for row in keys.into_scan() {
        let (address, row) = row?;
        let key = key_json(&step.entry.key, &address.1)?;
        let group = step.entry.local.then_some(address.0);
        for cell in step.cells(&row)? {
            step.walk(&address, &cell, &mut |item| {
                let mut line = Line::of_item(&cell.state.layout, &item)?;
                if cell.state.layout.kind == StateKind::Timers {
                    line = line.with_origin(item.floor, item.cause);
                }
                out(Line {
                    state: Some(cell.name.into()),
                    key_json: Some(key.clone()),
                    group,
                    ..line
                })
            })?;
        }
    }
    Ok(())
}

fn export_queues(view: &Arc<View>, step: &StepEntry, out: Lines<'_>) -> Result<()> {
    for (name, state) in &step.states {
        if state.layout.kind != StateKind::Queue || is_derived(name) {
            continue;
        }
        let form = Form::of(step, name);
        each_entry(view, (form, state), &mut |group, rank, entry| {
            let is_keyed = step.has_keys();
            let follows_key = is_keyed && !step.local && Key::new(&entry.frame).group == group;
            let header = if is_keyed { &entry.rest } else { &entry.frame };
            out(Line {
                state: Some(name.clone()),
                key_json: is_keyed.then(|| key_json(&step.key, &entry.frame)).transpose()?,
                group: (!follows_key).then_some(group),
                value_json: entry.value.map(|it| value_json(&state.layout, &it)).transpose()?,
                time: Some(rank.time.to_string()),
                rank: Some(Literal::to_hex(&tie_bytes(rank))),
                header: (!header.is_empty()).then(|| Literal::to_hex(header)),
                ..Line::default()
            })
        })?;
    }
    Ok(())
}
