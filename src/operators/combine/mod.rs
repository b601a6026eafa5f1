//! Aggregates by key, with most of the work done before the exchange.
//!
//! Each worker folds a round's events into one partial result per key, and the key's owner merges
//! those. Nothing is kept on the near side between rounds, so only the owner has state.

mod gather;
mod groups;
mod merge;
mod slicer;

use std::cell::RefCell;
use std::rc::Rc;

use gather::GatherNode;
pub(super) use gather::Piece;
pub(super) use merge::MERGING;
use merge::{Fold, Merge};
pub(super) use slicer::Slicer;

use super::aggregate::Aggregate;
use crate::runtime::edge::Edge;
use crate::steps::route::KeyOf;
use crate::{Data, KeyedStream, Stream, Time};

impl<K: Data, T: Data> KeyedStream<K, T> {
    /// Aggregates each key's events, and emits `(key, result)` at the end of input.
    ///
    /// Events are combined before they move between workers, so one busy key does not hold the
    /// job to one worker's speed. With [`visit_every`](Self::visit_every), all results so far
    /// are also emitted on that schedule.
    pub fn aggregate<A: Aggregate<T>>(self, name: &str, aggregate: A) -> Stream<(K, A::Output)> {
        self.visit_at_end().combine(name, Fold { aggregate: Rc::new(aggregate), running: false })
    }

    /// As [`aggregate`](Self::aggregate), but emits a key's result so far whenever it takes in
    /// events. A key's last update is its final result.
    ///
    /// One update may cover many events. After [`in_time_order`](Self::in_time_order), each event
    /// gets its own.
    pub fn running_aggregate<A: Aggregate<T>>(
        self,
        name: &str,
        aggregate: A,
    ) -> Stream<(K, A::Output)> {
        self.combine(name, Fold { aggregate: Rc::new(aggregate), running: true })
    }

    fn combine<A: Aggregate<T>>(self, name: &str, fold: Fold<A>) -> Stream<(K, A::Output)> {
        if self.local || self.options.in_time_order {
            return self.process(name, fold);
        }
        self.gathered(name, fold.aggregate.clone(), Slicer::Whole).process(name, Merge(fold))
    }

    /// The first half of the step `name`.
    pub(super) fn gathered<A: Aggregate<T>>(
        self,
        name: &str,
        aggregate: Rc<A>,
        mut slicer: Slicer,
    ) -> KeyedStream<K, Piece<T, A::Accumulator>> {
        let Self { stream, key_of, options, setting, .. } = self;
        let Stream { job, node, edge: input, .. } = stream;
        job.inlets.open(name, &input);
        let (key_of, edge) = (Rc::new(RefCell::new(key_of)), Edge::new());
        let (key_of_event, output) = (key_of.clone(), edge.clone());
        let node = job.add_node(name, vec![node], move |opening| {
            slicer.pass(opening.progress.watermark.unwrap_or(Time::MIN));
            let step = opening.step.clone();
            Ok(GatherNode::new(step, (aggregate, slicer), key_of_event, input, output))
        });
        let key_of_piece: KeyOf<Piece<T, A::Accumulator>> =
            Box::new(move |stamp, piece, out| match piece {
                Piece::Event(event) => key_of.borrow_mut()(stamp, event, out),
                Piece::Partial(partial) => {
                    out.extend_from_slice(&partial.key);
                    Ok(())
                }
            });
        let mut pieces = KeyedStream::new(Stream::new(job, node, edge), key_of_piece, false);
        (pieces.options, pieces.setting) = (options, setting);
        pieces
    }
}
