//! A topic as the engine reads it. Nothing here waits for a broker once the source is open.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use forebay_files::JsonReader;
use forebay_value::Time;

use super::fetcher::{Fetcher, Halt};
use super::piece::{Decoder, Fetched};
use super::places::{Place, Places, replaced};
use super::watcher::Watcher;
use super::{KafkaSource, OnGap, Shape, Start};
use crate::connectors::feed::{Change, Feed, Mended, OnCommit, Piece, Take, Unpack};
use crate::connectors::kafka::address::Address;
use crate::connectors::kafka::probe::Probe;
use crate::connectors::source::stored_positions;
use crate::runtime::environment::has_elapsed;
use crate::runtime::shared::lock;
use crate::runtime::step::Step;
use crate::{AtEnd, Data, Error, ErrorKind, Result};

const UPKEEP_EVERY: Duration = Duration::from_millis(50);
/// An older survey says nothing about whether a partition is at its end.
const SURVEY_LASTS: Duration = Duration::from_millis(2500);

pub(super) struct KafkaFeed<T, E> {
    stated: Option<KafkaSource<T, E>>,
    open: Option<(Reader, Arc<Decoder<T, E>>)>,
}

struct Reader {
    address: Address,
    group: String,
    on_gap: OnGap,
    at_end: AtEnd,
    places: Places,
    /// Where a bounded read ends.
    bounds: Option<Vec<u64>>,
    /// The partitions as of the last survey, and their ends as of when each was last found empty.
    extents: Vec<Range<u64>>,
    reached: Vec<u64>,
    announced: usize,
    /// `None` until a survey has shown where to fetch.
    fetcher: Option<Fetcher>,
    watcher: Watcher,
    /// The first survey that counts, as those before it began before some trouble.
    trusted_from: u64,
    surveyed_at: Option<Time>,
    kept_up_at: Time,
}

impl<T, E> KafkaFeed<T, E> {
    pub fn new(source: KafkaSource<T, E>) -> Self {
        Self { stated: Some(source), open: None }
    }
}

fn decoder_for<T: Data, E>(
    source: &mut KafkaSource<T, E>,
    step: &Step,
) -> Result<(Address, Decoder<T, E>)> {
    let (address, format) = source.settle()?;
    let json = JsonReader::new(step.shared.settings.reading.clone()).map_err(Error::usage)?;
    let decoder = Decoder { topic: address.topic.clone(), format, json, shape: source.shape };
    Ok((address, decoder))
}

fn not_open() -> Error {
    Error::usage("the topic was not opened")
}

impl<T: Data, E: Data> Feed<E> for KafkaFeed<T, E> {
    fn open(
        &mut self,
        stored: Option<serde_json::Value>,
        at_end: AtEnd,
        step: &Step,
    ) -> Result<()> {
        let mut source = self.stated.take().ok_or_else(not_open)?;
        let (address, decoder) = decoder_for(&mut source, step)?;
        let stored = stored.map(stored_positions).transpose()?;
        let reader = Reader::open(address, stored, (&source.start, source.on_gap, at_end), step)?;
        self.open = Some((reader, Arc::new(decoder)));
        Ok(())
    }

    fn scan(&mut self, step: &Step) -> Result<Vec<Change>> {
        self.open.as_mut().ok_or_else(not_open)?.0.scan(step)
    }

    fn take(&mut self, partition: u32, records: usize, step: &Step) -> Result<Take<E>> {
        let (reader, decoder) = self.open.as_mut().ok_or_else(not_open)?;
        let whole = matches!(decoder.shape, Shape::Message(_));
        let fetched = reader.fetch(partition as usize, records, whole, step);
        let fetched = fetched.map_err(|error| error.at(step.place()))?;
        if fetched.len() == 0 {
            return Ok(reader.standing(partition as usize));
        }
        if step.shared.processes.is_some() {
            let mut bytes = Vec::new();
            forebay_value::encode(&fetched, &mut bytes)?;
            return Ok(Take::Packed(bytes));
        }
        let decoder = decoder.clone();
        Ok(Take::Piece(Box::new(move |out| decoder.decode(partition, fetched, out))))
    }

    fn unpacker(&mut self, step: &Step) -> Result<Option<Unpack<E>>> {
        let (_, decoder) = decoder_for(self.stated.as_mut().ok_or_else(not_open)?, step)?;
        Ok(Some(Box::new(move |partition, bytes, out, _| {
            decoder.decode(partition, forebay_value::decode(&bytes)?, out);
            Ok(())
        })))
    }

    fn reread(&mut self, record: &Mended, as_json: Piece<E>) -> Result<Piece<E>> {
        let (reader, decoder) = self.open.as_ref().ok_or_else(not_open)?;
        if record.partition as usize >= reader.places.partitions.len() {
            return Ok(as_json);
        }
        if matches!(decoder.shape, Shape::Message(_)) {
            return Err(Error::usage(
                "the job reads whole messages, and this one's key and headers were not kept. \
                 Produce it to the topic again, and delete the line",
            ));
        }
        let (decoder, partition) = (decoder.clone(), record.partition);
        let fetched = Fetched::of_value(record.position, record.bytes.clone());
        Ok(Box::new(move |out| decoder.decode(partition, fetched, out)))
    }

    fn positions(&self) -> Result<serde_json::Value> {
        let places = self.open.as_ref().map(|(reader, _)| reader.places());
        serde_json::to_value(places).map_err(Error::state)
    }

    fn on_commit(&self) -> Option<OnCommit> {
        let (reader, _) = self.open.as_ref()?;
        Some(reader.watcher.mirror(reader.places().partitions.iter().map(|at| at.next).collect()))
    }

    fn is_live(&self) -> bool {
        true
    }

    fn holds_at_end(&self) -> bool {
        true
    }

    fn report(&mut self, step: &Step) {
        let (control, Some((reader, _))) = (&step.shared.settings.control, &self.open) else {
            return;
        };
        if control.board().is_some() {
            control.set_records_behind(step.number, reader.behind());
        }
    }
}

impl Reader {
    fn open(
        address: Address,
        stored: Option<Places>,
        (start, on_gap, at_end): (&Start, OnGap, AtEnd),
        step: &Step,
    ) -> Result<Self> {
        let (shared, topic) = (&step.shared, &address.topic);
        if let Some(stored) = stored.as_ref().filter(|stored| stored.topic != *topic) {
            return Err(Error::state(format_args!(
                "its stored offsets are those of topic {:?}, not {topic:?}. \
                 Give the new source a new name, and call job.drop_step with the old",
                stored.topic
            )));
        }
        let group = format!("forebay-{}", step.name);
        let mut probe = Probe::new(&address, &group)?;
        // The engine names the step when opening fails, so only a passing failure is named here.
        let found = shared.patiently(&step.place(), || {
            let mut look = || {
                let extents = probe.extents(topic)?.ok_or_else(|| {
                    Error::input(format_args!(
                        "{}. Create it, or mend the URL",
                        probe.missing(topic)
                    ))
                })?;
                let places =
                    stored.clone().map_or_else(|| Places::at_start(start, &probe, &extents), Ok);
                Ok((places?, extents))
            };
            match look() {
                Err(error) if Error::kind(&error) == ErrorKind::Passing => Err(error),
                result => Ok(result),
            }
        });
        let (places, extents) = found??;
        // A start that was looked up must be durable at once, or a kill would move it.
        lock(&shared.draft).urgent |= stored.is_none();
        let bounds = (at_end != AtEnd::Follow).then(|| extents.iter().map(|all| all.end).collect());
        let now = shared.environment.clock.now();
        let mut reader = Self {
            watcher: Watcher::start(probe, step)?,
            address,
            group,
            on_gap,
            at_end,
            places,
            bounds,
            extents,
            reached: Vec::new(),
            announced: 0,
            fetcher: None,
            trusted_from: 0,
            surveyed_at: Some(now),
            kept_up_at: now,
        };
        reader.connect(step)?;
        Ok(reader)
    }

    fn connect(&mut self, step: &Step) -> Result<()> {
        let notify = |notice: &str| step.shared.notify(&format!("{}: {notice}", step.place()));
        self.places.fit(&self.extents, self.on_gap, notify)?;
        self.reached = vec![0; self.extents.len()];
        // A partition that is read again from its start may end sooner than it did.
        for (bound, extent) in self.bounds.iter_mut().flatten().zip(&self.extents) {
            *bound = extent.end.min(*bound);
        }
        self.fetcher = Some(Fetcher::new(&self.address, &self.group, &self.places)?);
        Ok(())
    }

    fn disconnect(&mut self) {
        self.places = self.places();
        self.fetcher = None;
    }

    /// Trusts nothing that was learnt up to now.
    fn doubt(&mut self) {
        (self.trusted_from, self.surveyed_at) = (self.watcher.hurry(), None);
    }

    fn places(&self) -> Places {
        let mut places = self.places.clone();
        self.fetcher
            .iter()
            .for_each(|fetcher| fetcher.pass_markers(&mut places, self.bounds.as_deref()));
        places
    }

    fn keep_up(&mut self, step: &Step) -> Result<()> {
        let now = step.shared.environment.clock.now();
        if !has_elapsed(self.kept_up_at, UPKEEP_EVERY, now) {
            return Ok(());
        }
        self.kept_up_at = now;
        if let Some(survey) =
            self.watcher.latest().filter(|survey| survey.number >= self.trusted_from)
        {
            self.surveyed_at = None;
            match survey.extents {
                Ok(Some(extents)) => {
                    if self.fetcher.is_some() && extents.len() != self.extents.len() {
                        // Reading has gone on since the survey, so its ends may be behind the places.
                        self.disconnect();
                        self.doubt();
                        return Ok(());
                    }
                    (self.extents, self.surveyed_at) = (extents, Some(survey.began));
                    if self.fetcher.is_none() {
                        self.connect(step)?;
                    }
                }
                // A new topic of its name must not be fetched from the old offsets.
                Ok(None) => self.disconnect(),
                Err(error) if error.kind() == ErrorKind::Passing => {}
                Err(error) => return Err(Error::input(error)),
            }
        }
        self.surveyed_at = self.surveyed_at.filter(|at| !has_elapsed(*at, SURVEY_LASTS, now));
        let complains = self.fetcher.as_ref().map_or(Ok(false), Fetcher::has_complaint)?;
        if complains && self.surveyed_at.is_some() {
            self.doubt();
        }
        Ok(())
    }

    fn scan(&mut self, step: &Step) -> Result<Vec<Change>> {
        self.keep_up(step).map_err(|error| error.at(step.place()))?;
        let count = self.places.partitions.len();
        let before = std::mem::replace(&mut self.announced, count);
        let ready = (before..count).map(|partition| Change::Ready {
            partition: partition as u32,
            name: self.places.name(partition),
        });
        let gone = (count..before).map(|partition| Change::Gone { partition: partition as u32 });
        Ok(ready.chain(gone).collect())
    }

    /// The offsets that are unread as of the last survey.
    fn behind(&self) -> u64 {
        let partitions = self.extents.iter().zip(&self.places.partitions).zip(&self.reached);
        let unread = partitions.map(|((extent, place), reached)| {
            extent.end.saturating_sub(place.next.max(*reached).max(extent.start))
        });
        unread.sum()
    }

    fn bound(&self, partition: usize) -> u64 {
        self.bounds.as_ref().map_or(u64::MAX, |bounds| bounds.get(partition).copied().unwrap_or(0))
    }

    fn fetch(
        &mut self,
        partition: usize,
        room: usize,
        whole: bool,
        step: &Step,
    ) -> Result<Fetched> {
        self.keep_up(step)?;
        let (bound, mut fetched) = (self.bound(partition), Fetched::default());
        let (Some(fetcher), Some(place)) =
            (&mut self.fetcher, self.places.partitions.get_mut(partition))
        else {
            return Ok(fetched);
        };
        if self.reached[partition] >= bound.max(1) {
            return Ok(fetched);
        }
        let halt = fetcher.fetch(partition, place, (room, bound, whole), &mut fetched);
        place.last = fetched.last().or(place.last);
        match halt {
            Halt::ForNow if fetched.len() == 0 || place.next < bound => {}
            Halt::AtEnd if self.bounds.is_none() => {
                self.reached[partition] = self.extents[partition].end
            }
            // Markers, aborted records and holes may fill the rest. The client began to fetch after
            // the bound was found, so an end that it has met is not before the bound.
            Halt::ForNow | Halt::AtEnd | Halt::AtBound => {
                (place.next, self.reached[partition]) = (place.next.max(bound), bound.max(1));
                fetcher.stop(&self.address.topic, partition);
            }
            Halt::Lost => {
                self.disconnect();
                self.doubt();
            }
            Halt::Differs(offset) => {
                let name = self.places.name(partition);
                let finding =
                    format!("{name} has another record at offset {offset} than was read there");
                step.shared.notify(&format!(
                    "{}: {}",
                    step.place(),
                    replaced(&finding, self.on_gap)?
                ));
                self.disconnect();
                self.places.partitions[partition] = Place::default();
                self.doubt();
            }
            Halt::Failed(error) => {
                let act = format!(
                    "read {} from offset {}",
                    self.places.name(partition),
                    self.places.partitions[partition].next
                );
                match self.address.failure(&act, &error) {
                    error if error.kind() == ErrorKind::Passing => {
                        // A client reports each end once, so only a new one can find it again.
                        self.disconnect();
                        self.doubt();
                    }
                    error => return Err(Error::input(error)),
                }
            }
        }
        Ok(fetched)
    }

    /// How a partition stands that has no record at hand.
    fn standing<E>(&self, partition: usize) -> Take<E> {
        let (Some(fetcher), Some(place)) = (&self.fetcher, self.places.partitions.get(partition))
        else {
            return Take::Fetching;
        };
        let reached = self.reached[partition];
        match self.at_end {
            AtEnd::Follow => {
                let known = self.surveyed_at.is_some() && fetcher.is_at_end(partition);
                let has_all = self.extents[partition].end <= reached.max(place.next);
                if known && has_all { Take::Waiting } else { Take::Fetching }
            }
            _ if reached < self.bound(partition) => Take::Fetching,
            AtEnd::Pause => Take::Cutoff,
            AtEnd::Finish => Take::End,
        }
    }
}
