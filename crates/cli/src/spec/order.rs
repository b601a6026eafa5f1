//! The graph of computations: who feeds whom, and which of them form cycles.

use std::collections::BTreeSet;

use forebay::Result;

use super::document::At;
use super::{Computation, Stage};

/// `places` has each computation's place in the spec.
pub fn stages(computations: &[Computation], places: &[At<'_>]) -> Result<Vec<Stage>> {
    check_input(computations, places)?;
    let parents = parents(computations, places)?;
    let ancestors = Vec::from_iter((0..computations.len()).map(|start| {
        let (mut seen, mut next) = (BTreeSet::new(), parents[start].clone());
        while let Some(found) = next.pop() {
            next.extend(parents[found].iter().filter(|_| !seen.contains(&found)));
            seen.insert(found);
        }
        seen
    }));
    let mut stages: Vec<Stage> = Vec::new();
    for (index, own) in ancestors.iter().enumerate() {
        if !own.iter().chain([&index]).any(|it| computations[*it].source.is_some()) {
            return Err(places[index].mistake("no source leads to it"));
        }
        let cycle =
            Vec::from_iter(own.iter().copied().filter(|it| ancestors[*it].contains(&index)));
        match cycle.first() {
            None => stages.push(Stage { members: vec![index], is_cycle: false }),
            Some(first) if *first == index => stages.push(Stage { members: cycle, is_cycle: true }),
            Some(_) => {}
        }
    }
    // With itself counted, a stage has more ancestors than any that it reads.
    stages.sort_by_key(|stage| ancestors[stage.members[0]].len() + usize::from(!stage.is_cycle));
    Ok(stages)
}

fn parents(computations: &[Computation], places: &[At<'_>]) -> Result<Vec<Vec<usize>>> {
    let producer = |number: usize| {
        computations.iter().position(|it| it.outputs.iter().any(|output| output.number == number))
    };
    let mut parents = Vec::new();
    for (index, (computation, at)) in computations.iter().zip(places).enumerate() {
        for output in &computation.outputs {
            if let Some(other) = producer(output.number).filter(|other| *other != index) {
                return Err(at.near("output_stream_ids").mistake(format_args!(
                    "{:?} produces the stream {:?} too, and a stream has one producer",
                    computations[other].id, output.name
                )));
            }
        }
        let inputs = computation.inputs.iter().map(|input| {
            producer(input.number).ok_or_else(|| {
                let cause = format_args!("nothing produces the stream {:?}", input.name);
                at.near("input_stream_ids").mistake(cause)
            })
        });
        parents.push(inputs.collect::<Result<_>>()?);
    }
    Ok(parents)
}

/// Two of Flow's queues are never the same data by default.
fn check_input(computations: &[Computation], places: &[At<'_>]) -> Result<()> {
    let mut unplaced = computations.iter().zip(places).filter(|(computation, at)| {
        let is_flow = at.node.get("forebay").is_none();
        is_flow && computation.source.as_ref().is_some_and(|source| source.place.is_none())
    });
    match (unplaced.next(), unplaced.next()) {
        (Some((first, _)), Some((_, at))) => Err(at.near("source_streams").mistake(format_args!(
            "both this and {:?} would read --input. Give each queue a place in the mapping",
            first.id
        ))),
        _ => Ok(()),
    }
}
