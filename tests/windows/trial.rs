//! Runs one job on seeded, shuffled input in two hard ways, and demands the same answer of both.

use std::fmt::Debug;
use std::sync::Arc;

use fastrand::Rng;
use forebay::testing::Rig;
use forebay::{
    AtEnd, Data, Id, Iter, Job, KeyedStream, MemorySink, OnError, Result, Settings, Stream, Time,
    Watermark, ticks,
};
use serde::{Deserialize, Serialize};

/// How far out of order an event may be and still be on time.
pub const DELAY: u64 = 20;
/// The name that each job gives its window or join.
pub const STEP: &str = "step";
const SOURCES: [&str; 2] = ["left", "right"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Event {
    /// Its place in its source.
    pub number: u32,
    pub key: u8,
    pub time: i64,
    pub amount: i64,
}

pub fn at(time: i64) -> Event {
    Event { number: 0, key: 0, time, amount: 1 }
}

pub fn time_of(event: &Event) -> Time {
    Time::from_ticks(event.time)
}

/// Events on both sides of 1970, at most `disorder` out of order. Key 0 is dense, and key 3 sparse.
pub fn shuffled(rng: &mut Rng, count: usize, disorder: u64) -> Vec<Event> {
    let mut times: Vec<i64> = (0..count).map(|_| rng.i64(-200..200)).collect();
    times.sort_by_cached_key(|time| time + rng.i64(0..=disorder as i64));
    let events = (0..).zip(times).map(|(number, time)| {
        let key = rng.u8(..).trailing_zeros().min(3) as u8;
        Event { number, key, time, amount: rng.i64(-1000..1000) }
    });
    events.collect()
}

pub fn sorted<T: Ord>(rows: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut rows: Vec<T> = rows.into_iter().collect();
    rows.sort();
    rows
}

/// A source of a rig's job, by key and with the usual delay.
pub fn keyed(job: &Job, name: &str) -> KeyedStream<u8, Event> {
    Inputs { job, events: Default::default() }.timed(name, ticks(DELAY)).key_by(|event| event.key)
}

pub struct Inputs<'a> {
    job: &'a Job,
    events: [Vec<Event>; 2],
}

impl Inputs<'_> {
    pub fn timed(&self, name: &str, watermark: impl Into<Watermark<Event>>) -> Stream<Event> {
        let events = self.events[usize::from(name == SOURCES[1])].clone();
        self.job.read(name, Iter::new(events)).event_time(time_of, watermark)
    }

    pub fn keyed(&self, name: &str) -> KeyedStream<u8, Event> {
        self.timed(name, ticks(DELAY)).key_by(|event| event.key)
    }
}

type Describe<O> = Arc<dyn Fn(&Inputs<'_>) -> Result<Stream<O>> + Send + Sync>;
type Row<O> = (O, i64, Id);

pub struct Trial<O> {
    sources: Vec<Vec<Event>>,
    describe: Describe<O>,
    drains: bool,
}

impl<O: Data + Ord + Debug> Trial<O> {
    /// `sources` are the events of "left" and, if it is read, of "right".
    pub fn new(
        sources: &[&[Event]],
        describe: impl Fn(&Inputs<'_>) -> Result<Stream<O>> + Send + Sync + 'static,
    ) -> Self {
        let sources = sources.iter().map(|events| events.to_vec()).collect();
        Self { sources, describe: Arc::new(describe), drains: true }
    }

    /// For a step that keeps state until the job finishes.
    pub fn without_draining(self) -> Self {
        Self { drains: false, ..self }
    }

    /// The sorted results, each with its time.
    pub fn run(self, rng: &mut Rng) -> Vec<(O, i64)> {
        let (rescaled, crashed) = (sorted(self.with_rescale(rng)), sorted(self.with_crashes(rng)));
        assert_eq!(rescaled, crashed, "values, times and ids must all agree");
        rescaled.into_iter().map(|(value, time, _)| (value, time)).collect()
    }

    /// Pauses midway, and finishes with other workers and batches.
    fn with_rescale(&self, rng: &mut Rng) -> Vec<Row<O>> {
        let (folder, sink, workers) =
            (tempfile::tempdir().unwrap(), MemorySink::new(), rng.usize(..3));
        for (run, at_end) in [AtEnd::Pause, AtEnd::Finish].into_iter().enumerate() {
            let mut events = <[Vec<Event>; 2]>::default();
            for (part, all) in events.iter_mut().zip(&self.sources) {
                let cut =
                    if run == 0 { rng.usize(all.len() / 3..=all.len() * 2 / 3) } else { all.len() };
                *part = all[..cut].to_vec();
            }
            let settings = Settings::new()
                .state(folder.path())
                .workers((workers + run) % 3 + 1)
                .batch_size(rng.usize(8..100))
                .memory(if workers == 0 { 48 << 10 } else { 1 << 30 })
                .at_end(at_end);
            let (describe, sink) = (self.describe.clone(), sink.clone());
            let summary = forebay::run(settings, move |job| {
                let results = describe(&Inputs { job, events: events.clone() })?;
                stamped(results).write("results", sink.clone());
                Ok(())
            });
            assert_eq!(summary.unwrap().counts(STEP).unwrap().timers_cut_off, 0);
        }
        sink.take()
    }

    /// Interleaves the sources at random, with commits and crashes, and checks that state drains.
    fn with_crashes(&self, rng: &mut Rng) -> Vec<Row<O>> {
        let describe = self.describe.clone();
        let settings = match rng.u8(..3) {
            0 => Settings::new().memory(32 << 10),
            1 => Settings::new().on_error(OnError::Divert),
            _ => Settings::new(),
        };
        let mut rig = Rig::with_settings(settings, move |job| {
            let results = describe(&Inputs { job, events: Default::default() })?;
            stamped(results).write("results", MemorySink::new());
            Ok(())
        })
        .unwrap();
        let mut rests: Vec<&[Event]> = self.sources.iter().map(Vec::as_slice).collect();
        while rests.iter().any(|rest| !rest.is_empty()) {
            let source = rng.usize(..rests.len());
            let count = rng.usize(1..30).min(rests[source].len());
            rig.push_all(SOURCES[source], rests[source].split_off(..count).unwrap()).unwrap();
            match rng.u8(..8) {
                0 => rig.crash().unwrap(),
                1 | 2 => rig.commit().unwrap(),
                _ => {}
            }
        }
        if self.drains {
            for source in &SOURCES[..rests.len()] {
                rig.set_watermark(source, Time::from_ticks(1000)).unwrap();
            }
            assert_eq!(rig.key_count(STEP).unwrap(), 0, "state must drain");
        }
        rig.finish().unwrap();
        rig.output("results").unwrap()
    }
}

fn stamped<O: Data>(results: Stream<O>) -> Stream<Row<O>> {
    results.apply("stamped", |value, out| {
        out.emit((value, out.time().ticks(), out.id()));
        Ok(())
    })
}

/// A rig whose job ends in the sink "results".
pub fn rig<O: Data>(
    settings: Settings,
    describe: impl Fn(&Job) -> Result<Stream<O>> + 'static,
) -> Result<Rig> {
    Rig::with_settings(settings, move |job| {
        describe(job)?.write("results", MemorySink::new());
        Ok(())
    })
}
