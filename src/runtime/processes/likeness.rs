//! Whether all processes run one job, on one state.

use forebay_store::Objects;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::assembly::secret;
use crate::api::settings::BackfillFlags;
use crate::runtime::graph::Graph;
use crate::runtime::mesh::Mesh;
use crate::runtime::shared::Shared;
use crate::{Error, Result};

/// Holds the number of the run that last began with `--hosts`.
const ROLL_CALL: &str = "run";

/// For the leader, before it welcomes the others.
pub(crate) fn mark_state(objects: &Objects, run: u64) -> Result<()> {
    objects.put(ROLL_CALL, vec![format!("{run:016x}\n").into()]).map_err(Error::state)
}

/// A follower with a folder of its own would keep its share where no later run could find it.
pub(crate) fn confirm_state(objects: &Objects, run: u64) -> Result<()> {
    let found = objects.get(ROLL_CALL).map_err(Error::state)?;
    if found.is_some_and(|found| found == format!("{run:016x}\n")) {
        return Ok(());
    }
    Err(Error::usage(format_args!(
        "{} is not the state that process 0 has. Give all processes one s3:// URL or shared folder",
        objects.describe("").trim_end_matches('/')
    )))
}

/// The first meeting of a run. Workers that differ would misread each other's later parcels.
pub(crate) fn confirm_job(mesh: &mut Mesh, shared: &Shared, graph: &Graph) -> Result<()> {
    let Some(processes) = &shared.processes else { return Ok(()) };
    let outlines = mesh.gather(outline(shared, graph)?)?;
    for (worker, theirs) in outlines.iter().enumerate() {
        let (first, name) = (&outlines[0], &processes.names[worker / shared.threads]);
        let mut odd = theirs.iter().filter(|part| !first.contains(part));
        if let Some((part, _)) = odd.next().or(first.iter().find(|part| !theirs.contains(part))) {
            return Err(Error::usage(format_args!(
                "{name} runs another job than {}: they differ in {part}. Start all with the same \
                 program and flags",
                processes.names[0]
            )));
        }
    }
    Ok(())
}

/// Each part under its name in messages. A flag may hold a password, so only its signature travels.
fn outline(shared: &Shared, graph: &Graph) -> Result<Vec<(String, [u8; 32])>> {
    let keyed =
        Hmac::<Sha256>::new_from_slice(&secret().unwrap_or_default()).map_err(Error::new)?;
    let mut parts = Vec::new();
    let mut add = |name: &str, part: &dyn std::fmt::Debug| {
        let signed = keyed.clone().chain_update(format!("part {part:?}"));
        parts.push((name.to_owned(), signed.finalize().into_bytes().into()));
    };
    let settings = &shared.settings;
    for (name, value) in &settings.flags {
        add(&format!("--{name}"), value);
    }
    settings.alike.iter().for_each(|(name, value)| add(name, value));
    for step in &graph.steps {
        let states = Vec::from_iter(step.states.iter().map(|it| (&it.name, &it.layout)));
        let declared = serde_json::to_string(&(step.kind, &step.key, step.local, states)).ok();
        add(&format!("step {:?}", step.name), &(declared, &step.setting));
    }
    let links = Vec::from_iter(graph.nodes.iter().map(|node| (&node.step, &node.inputs)));
    add("how their steps are joined", &links);
    add("--at-end", &(settings.at_end, graph.has_live_source));
    add("--on-error", &settings.on_error);
    add("--delay", &settings.delay);
    add("--commit-every", &settings.commit_every);
    add("--max-late", &settings.max_late);
    add("--max-rejected", &settings.max_rejected);
    add("--input", &(settings.input.is_some(), &settings.input_url));
    add("--output", &(settings.output.is_some(), &settings.output_url));
    add("--output-format", &(&settings.output_format, settings.decimal_scale));
    add("the flags for reading files", &settings.reading);
    let BackfillFlags { place, until, watermark } = &settings.backfill;
    add("--backfill", &(place.is_some(), until, watermark));
    add("--feed", &settings.feed.is_some());
    add("--aside", &settings.aside.is_some());
    add("--savepoint", &settings.savepoint);
    add("--restore", &settings.restore);
    add("--keep-commits", &settings.keep_commits);
    add("--existing-output", &settings.existing_output);
    add("their batch size", &(settings.batch_size, settings.least_portion));
    add("the run that they belong to", &shared.run);
    Ok(parts)
}
