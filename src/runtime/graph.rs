//! A job as it was described, before its steps are matched to stored state and opened.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use forebay_value::Time;

use super::opening::Opening;
use super::round::Node;
use crate::commit::catalog::StepDeclaration;
use crate::commit::upgrade::Upgrades;
use crate::connectors::outlet::Outlet;
use crate::{Error, Result};

pub(crate) type OpenNode = Box<dyn FnOnce(&Opening<'_>) -> Result<Box<dyn Node>>>;

/// The earliest event time at which a step has a timer set.
pub(crate) type NextTimer = Rc<Cell<Option<Time>>>;

/// A node to be. A step has one or more, which share its name and counts.
pub(crate) struct PlannedNode {
    pub step: String,
    /// Its place in the description, by which `inputs` name it.
    pub number: usize,
    pub inputs: Vec<usize>,
    pub open: OpenNode,
    pub next_timer: Option<NextTimer>,
    pub waits_for_watermark: bool,
}

#[derive(Default)]
pub(crate) struct Graph {
    pub steps: Vec<StepDeclaration>,
    /// In graph order: a node's inputs come before it, loops aside.
    pub nodes: Vec<PlannedNode>,
    pub outlets: Vec<(String, Box<dyn Outlet>)>,
    pub upgrades: Upgrades,
    /// What to do at the end of the description, unless a later call takes it over.
    pub loose_ends: BTreeMap<usize, Box<dyn FnOnce()>>,
    /// The nodes of each loop, both its ends included.
    pub loops: Vec<BTreeSet<usize>>,
    pub has_live_source: bool,
    pub has_backfill: bool,
    /// Whether any step of the job's own has a sink, or external state.
    pub writes: bool,
    /// The first mistake in the description. The chain goes on, so that calls need no `?`.
    pub mistake: Option<Error>,
}

impl Graph {
    pub fn complain(&mut self, message: impl std::fmt::Display) {
        self.mistake.get_or_insert_with(|| Error::usage(message));
    }

    pub fn declare(&mut self, step: StepDeclaration) {
        if self.steps.iter().any(|other| other.name == step.name) {
            self.complain(format_args!(
                "two steps are named {:?}. A name is a step's durable identity, so give each its own",
                step.name
            ));
        }
        self.steps.push(step);
    }

    pub fn add_node(&mut self, step: &str, inputs: Vec<usize>, open: OpenNode) -> usize {
        self.nodes.push(PlannedNode {
            step: step.into(),
            number: self.nodes.len(),
            inputs,
            open,
            next_timer: None,
            waits_for_watermark: false,
        });
        self.nodes.len() - 1
    }

    /// The steps between the two ends of a source. The nodes must still be as they were described.
    pub fn source_functions(&self, source: usize) -> impl Iterator<Item = &str> {
        let next = |node: &&PlannedNode| self.nodes.iter().find(|it| it.inputs == [node.number]);
        let first = &self.nodes[source];
        let chain = std::iter::successors(Some(first), next).skip(1);
        chain.map(|node| node.step.as_str()).take_while(move |step| *step != first.step)
    }

    /// Moves whatever follows a loop behind all of that loop. Steps finish in this order, and a
    /// timer anywhere in a loop may still send an event out of it.
    pub fn put_loops_first(&mut self) {
        self.nest_loops();
        let count = self.nodes.len();
        let (mut nodes, mut places) =
            (Vec::from_iter(self.nodes.drain(..).map(Some)), vec![None; count]);
        while self.nodes.len() < count {
            let mut waiting =
                nodes.iter().enumerate().filter_map(|(index, node)| Some((index, node.as_ref()?)));
            let first = waiting.clone().next().map_or(0, |(index, _)| index);
            let is_ready = |(index, node): &(usize, &PlannedNode)| {
                let mut left = self.loops.iter().filter(|inside| {
                    !inside.contains(index)
                        && node.inputs.iter().any(|input| inside.contains(input))
                });
                node.inputs.iter().all(|input| places[*input].is_some())
                    && left.all(|inside| inside.iter().all(|node| places[*node].is_some()))
            };
            // Only loops that are refused can wait for each other.
            let next = waiting.find(is_ready).map_or(first, |(index, _)| index);
            places[next] = Some(self.nodes.len());
            self.nodes.extend(nodes[next].take());
        }
        for inside in &mut self.loops {
            *inside = inside.iter().filter_map(|node| places[*node]).collect();
        }
    }

    /// Puts outer loops first, and adds to each all of every loop that begins inside it.
    fn nest_loops(&mut self) {
        self.loops.sort();
        for number in 1..self.loops.len() {
            let (earlier, rest) = self.loops.split_at_mut(number);
            for outer in earlier.iter_mut().filter(|outer| !outer.is_disjoint(&rest[0])) {
                outer.extend(&rest[0]);
            }
        }
    }

    /// The nodes on some path from `head` to `tail`, without `head`. `None` if there is no path.
    pub fn between(&self, head: usize, tail: usize) -> Option<BTreeSet<usize>> {
        let mut after_head = BTreeSet::from([head]);
        for node in head + 1..=tail {
            if self.nodes[node].inputs.iter().any(|input| after_head.contains(input)) {
                after_head.insert(node);
            }
        }
        let mut inside = BTreeSet::from([*after_head.get(&tail)?]);
        for node in (head + 1..=tail).rev() {
            if inside.contains(&node) {
                inside.extend(
                    self.nodes[node].inputs.iter().filter(|input| after_head.contains(input)),
                );
            }
        }
        inside.remove(&head);
        Some(inside)
    }
}
