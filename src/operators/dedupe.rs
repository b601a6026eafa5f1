//! Drops repeats of a key within a time bound.

use std::time::Duration;

use crate::{Data, ExpiringMap, KeyedStream, Stream, Time};

impl<K: Data, T: Data> KeyedStream<K, T> {
    /// Passes an event unless one with its key has passed less than `within` before or after it,
    /// in event time. A dropped event does not extend the bound.
    ///
    /// Of two repeats, the first to arrive passes; after [`in_time_order`](Self::in_time_order),
    /// the earlier one does. A key is forgotten once the watermark is `within` past it.
    pub fn deduplicate(self, name: &str, within: Duration) -> Stream<T> {
        self.apply(name, move |event, passed: &mut ExpiringMap<Time, ()>, ctx| {
            // One exactly `within` before this event has expired, as it sees it.
            let (time, until) = (ctx.time(), ctx.time() + within);
            if passed.range(time - within..until).next().is_none() {
                passed.insert(&time, (), until);
                ctx.emit(event);
            }
            Ok(())
        })
    }
}
