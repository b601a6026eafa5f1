//! How far a job has published to a broker or a database. It is kept there, and changes in the
//! same transaction as the output, so a part that is published again can be told from a new one.

use serde::{Deserialize, Serialize};

use crate::{PartId, SinkContext};

/// The last part that was published, and whose it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Marker {
    pub job: u64,
    pub generation: u64,
    pub epoch: u64,
    pub part: u64,
}

impl Marker {
    pub fn new(context: &SinkContext, id: PartId) -> Self {
        let (job, generation) = (context.job(), context.generation());
        Self { job, generation, epoch: id.epoch, part: id.number }
    }

    /// The marker by which a run takes a destination over. A restore keeps its place, since the
    /// restored commit's parts may be out already. Any other history starts afresh.
    pub fn claim(found: Option<Self>, context: &SinkContext) -> Self {
        let own = found.filter(|found| found.job == context.job());
        let place = match own {
            Some(own) if own.epoch <= context.epoch() => (own.epoch, own.part),
            Some(_) => (context.epoch(), u64::MAX),
            None => (0, 0),
        };
        Self::new(context, PartId { epoch: place.0, number: place.1 })
    }

    #[cfg(feature = "kafka")]
    pub fn is_ours(&self, context: &SinkContext) -> bool {
        (self.job, self.generation) == (context.job(), context.generation())
    }

    /// Whether the part is out already.
    #[cfg(feature = "kafka")]
    pub fn covers(&self, id: PartId) -> bool {
        (id.epoch, id.number) <= (self.epoch, self.part)
    }

    /// Why the destination's content is not this state's own output, if it is not.
    pub fn conflict(&self, context: &SinkContext) -> Option<&'static str> {
        let restored = context.branch().is_some_and(|branch| !branch.copied);
        if self.epoch == 0 {
            None
        } else if self.job != context.job() {
            Some("holds the output of another job")
        } else if self.epoch > context.epoch() {
            Some("holds output from after this state's last commit")
        } else if self.generation == context.generation() || restored {
            None
        } else {
            Some("holds the output of another copy of this state")
        }
    }
}
