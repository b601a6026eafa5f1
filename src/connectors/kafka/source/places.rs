//! Where each partition is read on, and whether the topic still fits that.

use std::ops::Range;

use rdkafka::Offset;
use serde::{Deserialize, Serialize};

use super::{OnGap, Start};
use crate::connectors::kafka::probe::Probe;
use crate::{Error, Result};

/// A source's positions, as they are stored.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Places {
    pub topic: String,
    pub partitions: Vec<Place>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Place {
    pub next: u64,
    /// The offset and a hash of the last record read. Offsets alone cannot tell a topic from a
    /// new one of the same name, so each fetch begins by looking at that record again.
    pub last: Option<(u64, u64)>,
}

impl Places {
    pub fn at_start(start: &Start, probe: &Probe, extents: &[Range<u64>]) -> Result<Self> {
        let topic = probe.address.topic.clone();
        let mut offsets = Vec::from_iter(extents.iter().map(|extent| extent.start));
        match start {
            Start::Earliest => {}
            Start::Latest => offsets = extents.iter().map(|extent| extent.end).collect(),
            Start::Time(time) => {
                let millis = time.micros().max(0).cast_unsigned().div_ceil(1000);
                let found = probe.offsets(&topic, extents.len(), Offset::Offset(millis as i64))?;
                // The ends are the older reading, so no record falls between the two.
                let both = found.into_iter().zip(extents);
                offsets = both.map(|(found, all)| found.unwrap_or(all.end).min(all.end)).collect();
            }
            Start::Offsets(stated) => {
                for (&partition, &offset) in stated {
                    let extent = extents.get(partition as usize);
                    if extent.is_none_or(|extent| offset > extent.end) {
                        return Err(Error::usage(format_args!(
                            "cannot start at offset {offset} of partition {partition}: topic {topic:?} {}",
                            match extent {
                                Some(extent) => format!("ends at {} there", extent.end),
                                None => format!("has {} partitions", extents.len()),
                            }
                        )));
                    }
                    offsets[partition as usize] = offset;
                }
            }
        }
        let partitions = offsets.into_iter().map(|next| Place { next, last: None }).collect();
        Ok(Self { topic, partitions })
    }

    /// Makes the places fit the topic as it is now, if the user allows what that takes.
    pub fn fit(
        &mut self,
        extents: &[Range<u64>],
        on_gap: OnGap,
        notify: impl Fn(&str),
    ) -> Result<()> {
        if extents.len() < self.partitions.len() {
            let (now, before) = (extents.len(), self.partitions.len());
            let finding = format!("topic {:?} has {now} partitions, and had {before}", self.topic);
            notify(&replaced(&finding, on_gap)?);
            self.partitions.fill(Place::default());
        }
        // A partition that was added is read from offset 0, so what it has lost is a gap too.
        self.partitions.resize(extents.len(), Place::default());
        for (partition, extent) in extents.iter().enumerate() {
            let (name, next) = (self.name(partition), self.partitions[partition].next);
            if next > extent.end {
                let finding =
                    format!("{name} ends at offset {}, but was read up to {next}", extent.end);
                notify(&replaced(&finding, on_gap)?);
                self.partitions[partition] = Place::default();
            }
            let place = &mut self.partitions[partition];
            if place.next < extent.start {
                let (first, last) = (place.next, extent.start - 1);
                let gap =
                    format!("{name}: offsets {first} to {last} were deleted before they were read");
                if on_gap == OnGap::Stop {
                    return Err(Error::input(format_args!(
                        "{gap}. To go on without them, add on-gap=skip to the URL."
                    )));
                }
                notify(&format!("{gap}, and are skipped."));
                place.next = extent.start;
            }
            place.last = place.last.filter(|(offset, _)| *offset >= extent.start);
        }
        Ok(())
    }

    pub fn name(&self, partition: usize) -> String {
        format!("{}/{partition}", self.topic)
    }
}

/// The notice that a partition is read again, or else the error that it is not the one that was read.
pub(super) fn replaced(finding: &str, on_gap: OnGap) -> Result<String> {
    let finding = format!("{finding}, so the topic was recreated or has lost records");
    match on_gap {
        OnGap::Restart => Ok(format!("{finding}. It is read again from its start.")),
        OnGap::Stop | OnGap::Skip => Err(Error::input(format_args!(
            "{finding}. To read what it has now from the start, add on-gap=restart to the URL."
        ))),
    }
}
