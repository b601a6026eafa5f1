//! Thins a stream of a graph's edges to a spanner: a subgraph in which no two vertices are more
//! than `--stretch` times as far apart as in the whole graph.
//!
//! An edge is `{from, to}`, with an optional `graph` name. It is kept unless the edges kept so far
//! already join its ends in that many hops. Each graph is one key, so graphs run in parallel.

use std::collections::HashSet;
use std::process::ExitCode;

use forebay::{MapState, Program};
use serde::{Deserialize, Serialize};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Clone, Serialize, Deserialize)]
struct Edge {
    #[serde(default)]
    graph: String,
    from: u64,
    to: u64,
}

/// Each vertex's neighbours. A search reads only the vertices that it reaches.
type Adjacency = MapState<u64, Vec<u64>>;

fn is_joined(spanner: &Adjacency, edge: &Edge, hops: u32) -> bool {
    let (mut seen, mut frontier) = (HashSet::from([edge.from]), vec![edge.from]);
    for _ in 0..hops {
        if frontier.is_empty() || seen.contains(&edge.to) {
            break;
        }
        let neighbours = frontier.iter().filter_map(|vertex| spanner.get(vertex)).flatten();
        frontier = neighbours.filter(|vertex| seen.insert(*vertex)).collect();
    }
    seen.contains(&edge.to)
}

fn main() -> ExitCode {
    let program = Program::new("Keeps enough of a graph's edges to preserve its distances").option(
        "stretch",
        "HOPS",
        "How much longer a path may get [default: 3]",
    );
    program.main(|job| {
        let stretch = job.option("stretch")?.unwrap_or(3);
        job.read::<Edge>("edges", job.input())
            .key_by(|edge| edge.graph.clone())
            .apply("spanner", move |edge, spanner: &mut Adjacency, ctx| {
                if !is_joined(spanner, &edge, stretch) {
                    spanner.or_default(&edge.from).push(edge.to);
                    spanner.or_default(&edge.to).push(edge.from);
                    ctx.emit(edge);
                }
                Ok(())
            })
            .write("results", job.output());
        Ok(())
    })
}
