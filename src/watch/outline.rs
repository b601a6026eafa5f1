//! A job's graph as people think of it: named steps, each of which may be several nodes.

use std::collections::{BTreeMap, BTreeSet};

use crate::commit::catalog::{Catalog, StepKind};
use crate::runtime::graph::PlannedNode;

pub(super) struct Outline {
    /// In graph order.
    pub steps: Vec<Named>,
}

pub(super) struct Named {
    pub name: String,
    pub number: u32,
    pub kind: StepKind,
    /// The numbers of the steps that feed it.
    pub inputs: BTreeSet<u32>,
    /// The tables that hold its state.
    pub tables: Vec<u32>,
}

impl Outline {
    pub fn new(nodes: &[PlannedNode], catalog: &Catalog) -> Self {
        let (mut steps, mut givers) = (Vec::<Named>::new(), BTreeMap::new());
        for node in nodes {
            let entry = &catalog.steps[&node.step];
            let mut inputs = node.inputs.iter().filter_map(|input| givers.get(input).copied());
            // A source admits its events after its functions, but is drawn before them.
            if entry.kind == StepKind::Source
                && let Some(function) = inputs.next()
            {
                givers.insert(node.number, function);
                continue;
            }
            let inputs = Vec::from_iter(inputs.filter(|input| *input != entry.number));
            givers.insert(node.number, entry.number);
            match steps.iter_mut().find(|step| step.number == entry.number) {
                Some(step) => step.inputs.extend(inputs),
                None => steps.push(Named {
                    name: node.step.clone(),
                    number: entry.number,
                    kind: entry.kind,
                    inputs: inputs.into_iter().collect(),
                    tables: entry
                        .states
                        .values()
                        .map(|it| it.number)
                        .chain([entry.number])
                        .collect(),
                }),
            }
        }
        // The sinks for late and rejected records are the engine's own.
        steps.retain(|step| !step.name.starts_with('$'));
        Self { steps }
    }

    pub fn name(&self, number: u32) -> Option<&str> {
        self.steps.iter().find(|step| step.number == number).map(|step| step.name.as_str())
    }
}

/// For each node, whether all of its input comes from other nodes of its own step.
pub(super) fn inner_nodes(nodes: &[PlannedNode]) -> Vec<bool> {
    let steps = BTreeMap::from_iter(nodes.iter().map(|node| (node.number, &node.step)));
    let is_inner =
        |node: &PlannedNode| node.inputs.iter().all(|input| steps.get(input) == Some(&&node.step));
    nodes.iter().map(is_inner).collect()
}
