//! Adds steps to the engine's job. Python knows each stream by a number, and uses it once.

use std::cell::RefCell;
use std::time::Duration;

use forebay::host::{NamedKind, convert, diverts, fail, time_reading};
use forebay::join::Interval;
use forebay::operator_state::Rescale;
use forebay::{Feedback, Job, Stream, Watermark};
use pyo3::prelude::*;

use super::aggregates::Fold;
use super::getter::Getter;
use super::handlers::{Calling, Hooks};
use super::keyed::{KeySpec, Keyed, Layout, WindowSpec};
use super::outside::{self, PolicySpec};
use super::records::{record, window_parts};
use crate::calls::States;
use crate::connectors::{self, RecordType};
use crate::datum::Datum;
use crate::errors::{self, to_python, usage};
use crate::gil;
use crate::python::{Moment, plainly};

struct Building {
    job: Job,
    streams: Vec<Option<Stream<Datum>>>,
    loops: Vec<Option<Feedback<Datum>>>,
}

/// It is emptied once the job is described, so that no traceback can keep the state folder locked.
#[pyclass(unsendable, module = "forebay._native")]
pub struct Builder(RefCell<Option<Building>>);

/// Has the Python function `build` describe the job.
pub fn describe(job: &Job, build: &Py<PyAny>) -> forebay::Result<()> {
    let describe = |py: Python<'_>| {
        let building = Building { job: job.clone(), streams: Vec::new(), loops: Vec::new() };
        let builder = Bound::new(py, Builder(RefCell::new(Some(building))))?;
        let built = build.call1(py, (&builder,));
        builder.borrow().0.take();
        built.map(drop)
    };
    gil::with(|py| describe(py).map_err(|exception| errors::account(py, exception).0))
}

impl Builder {
    fn with<R>(&self, act: impl FnOnce(&mut Building) -> Option<R>) -> PyResult<R> {
        let result = self.0.borrow_mut().as_mut().and_then(act);
        result.ok_or_else(|| usage("the stream is used up"))
    }

    fn job(&self) -> PyResult<Job> {
        self.with(|building| Some(building.job.clone()))
    }

    fn take(&self, stream: usize) -> PyResult<Stream<Datum>> {
        self.with(|building| building.streams.get_mut(stream)?.take())
    }

    fn keyed(&self, (stream, spec): (usize, KeySpec)) -> PyResult<Keyed> {
        spec.apply(self.take(stream)?)
    }

    fn add<const N: usize>(&self, streams: [Stream<Datum>; N]) -> Added {
        self.with(|building| {
            let first = building.streams.len();
            building.streams.extend(streams.map(Some));
            Some(Vec::from_iter(first..first + N))
        })
    }

    fn calling(&self, hooks: Hooks) -> PyResult<Calling> {
        Ok(Calling::new(hooks, diverts(&self.job()?)))
    }
}

/// The numbers of a step's streams.
type Added = PyResult<Vec<usize>>;
type By = (usize, KeySpec);

#[derive(FromPyObject)]
struct WatermarkSpec {
    delay: Duration,
    rule: Option<Py<PyAny>>,
    idle_after: Option<Duration>,
    max_ahead: Duration,
    late_files: Duration,
    keep_late: bool,
}

impl From<WatermarkSpec> for Watermark<Datum> {
    fn from(spec: WatermarkSpec) -> Self {
        let watermark = match spec.rule {
            None => Self::delay(spec.delay),
            Some(rule) => Self::rule(move |event, time| {
                let mark = errors::call(|py| rule.bind(py).call1((event, Moment(time)))?.extract());
                mark.map_or_else(
                    |error| fail(error),
                    |mark: Option<Moment>| mark.map(|mark| mark.0),
                )
            }),
        };
        let watermark = spec.idle_after.into_iter().fold(watermark, Self::idle_after);
        let watermark = watermark.max_ahead(spec.max_ahead).late_files(spec.late_files);
        if spec.keep_late { watermark.keep_late() } else { watermark }
    }
}

fn keyed_pair((key, value): (Datum, impl Into<Datum>)) -> Datum {
    Datum::pair(key.into_key(), value.into())
}

fn pair((left, right): (impl Into<Datum>, impl Into<Datum>)) -> Datum {
    Datum::pair(left.into(), right.into())
}

#[pymethods]
impl Builder {
    fn read(&self, name: &str, source: &Bound<'_, PyAny>, kind: &RecordType) -> Added {
        let job = self.job()?;
        self.add([job.read(name, connectors::source(&job, source, kind)?)])
    }

    fn write(&self, stream: usize, name: &str, sink: &Bound<'_, PyAny>, shape: &str) -> Added {
        connectors::write(self.take(stream)?, name, sink, shape)?;
        self.add([])
    }

    fn map(&self, stream: usize, name: &str, function: Getter) -> Added {
        let map = move |event| function.get(&event).map(std::borrow::Cow::into_owned);
        self.add([self.take(stream)?.try_map(name, map)])
    }

    fn map_batch(&self, stream: usize, name: &str, function: Py<PyAny>) -> Added {
        let map = move |events| errors::call(|py| function.bind(py).call1((events,))?.extract());
        self.add([self.take(stream)?.map_batch(name, map)])
    }

    fn flat_map(&self, stream: usize, name: &str, function: Py<PyAny>) -> Added {
        self.add([self.take(stream)?.apply(name, move |event, out| {
            errors::call(|py| {
                let mut items = function.bind(py).call1((event,))?.try_iter()?;
                items.try_for_each(|item| item?.extract().map(|item| out.emit(item)))
            })
        })])
    }

    fn filter(&self, stream: usize, name: &str, test: Getter) -> Added {
        self.add([self.take(stream)?.filter(name, move |event| test.test(event))])
    }

    fn distribute_if(&self, stream: usize, name: &str, test: Getter) -> Added {
        self.add([self.take(stream)?.distribute_if(name, move |event| test.test(event))])
    }

    fn sample_by(&self, stream: usize, name: &str, fraction: f64, key: Getter) -> Added {
        self.add([self.take(stream)?.sample_by(name, fraction, move |event| key.owned(event))])
    }

    fn transform(&self, stream: usize, name: &str, hooks: Hooks) -> Added {
        self.add([self.take(stream)?.transform(name, self.calling(hooks)?)])
    }

    fn union(&self, left: usize, right: usize, name: &str) -> Added {
        self.add([self.take(left)?.union(name, self.take(right)?)])
    }

    /// A union whose events are each in a `Left` or a `Right`.
    fn connect(&self, left: usize, right: usize, name: &str) -> Added {
        let side = |stream, side| {
            let make = record(side, ["value"]);
            self.take(stream).map(|stream| convert(stream, move |event| make([event])))
        };
        self.add([side(left, "Left")?.union(name, side(right, "Right")?)])
    }

    fn split(&self, stream: usize, name: &str, test: Getter) -> Added {
        self.add(self.take(stream)?.split(name, move |event| test.test(event)).into())
    }

    fn fork(&self, stream: usize, name: &str) -> Added {
        self.add(self.take(stream)?.fork(name).into())
    }

    fn event_time(
        &self,
        stream: usize,
        time: Getter,
        watermark: WatermarkSpec,
        with_late: bool,
    ) -> Added {
        let times = time_reading(&self.job()?).map_err(to_python)?;
        let (stream, time_of) = (self.take(stream)?, move |event: &Datum| time.time(event, &times));
        match with_late {
            true => self.add(stream.event_time_with_late(time_of, watermark).into()),
            false => self.add([stream.event_time(time_of, watermark)]),
        }
    }

    /// Loops are numbered in the order of these calls.
    fn feedback(&self, stream: usize, name: &str) -> Added {
        let (stream, feedback) = self.take(stream)?.feedback(name);
        self.with(|building| {
            building.loops.push(Some(feedback));
            Some(())
        })?;
        self.add([stream])
    }

    fn feed_back(&self, stream: usize, number: usize) -> Added {
        self.take(stream)?.feed_back(self.with(|building| building.loops.get_mut(number)?.take())?);
        self.add([])
    }

    fn process(&self, by: By, name: &str, hooks: Hooks, states: Vec<(String, String)>) -> Added {
        let kind = |kind: &str| match kind {
            "value" => NamedKind::Value,
            "list" => NamedKind::List,
            "map" => NamedKind::Map,
            _ => NamedKind::Expiring,
        };
        let states = Vec::from_iter(states.into_iter().map(|(name, of)| (name, kind(&of))));
        let mut keyed = self.keyed(by)?;
        States::declare_on(&mut keyed, &states);
        self.add([keyed.process(name, self.calling(hooks)?)])
    }

    fn process_per_worker(&self, stream: usize, name: &str, union: bool, hooks: Hooks) -> Added {
        let rescale = if union { Rescale::Union } else { Rescale::Split };
        self.add([self.take(stream)?.process_per_worker(name, rescale, self.calling(hooks)?)])
    }

    fn process_broadcast(&self, stream: usize, rules: usize, name: &str, hooks: Hooks) -> Added {
        self.add([self.take(stream)?.process_broadcast(
            name,
            self.take(rules)?,
            self.calling(hooks)?,
        )])
    }

    fn aggregate(&self, by: By, name: &str, fold: Fold, running: bool) -> Added {
        let keyed = self.keyed(by)?;
        let results =
            if running { keyed.running_aggregate(name, fold) } else { keyed.aggregate(name, fold) };
        self.add([convert(results, keyed_pair)])
    }

    fn update_by_key(&self, by: By, name: &str, function: Py<PyAny>) -> Added {
        let update = move |events, state: Option<Datum>| {
            errors::call(|py| function.bind(py).call1((events, state))?.extract())
        };
        self.add([convert(self.keyed(by)?.update_by_key(name, update), keyed_pair)])
    }

    fn deduplicate(&self, by: By, name: &str, within: Duration) -> Added {
        self.add([self.keyed(by)?.deduplicate(name, within)])
    }

    fn window(
        &self,
        by: By,
        name: &str,
        spec: WindowSpec,
        fold: Fold,
        function: Option<Py<PyAny>>,
    ) -> Added {
        self.add([spec.apply((self.keyed(by)?, &self.job()?), name, fold, function)?])
    }

    /// The bounds are how much later the right event is, in microseconds.
    fn interval_join(
        &self,
        left: By,
        right: By,
        name: &str,
        bounds: (i64, i64),
        how: &str,
    ) -> Added {
        let [least, most] = [bounds.0, bounds.1].map(|bound| forebay::ticks(bound.unsigned_abs()));
        let interval = match bounds {
            (0.., _) => Interval::after(least..=most),
            (_, ..0) => Interval::before(most..=least),
            _ => Interval::around(least, most),
        };
        let (left, right) = (self.keyed(left)?, self.keyed(right)?);
        self.add([match how {
            "inner" => convert(left.interval_join(name, right, interval), pair),
            "left" => convert(left.left_interval_join(name, right, interval), pair),
            _ => convert(left.full_interval_join(name, right, interval), pair),
        }])
    }

    fn as_of_join(&self, left: By, right: By, name: &str, tolerance: Option<Duration>) -> Added {
        let joined = self.keyed(left)?.as_of_join(
            name,
            self.keyed(right)?,
            tolerance.unwrap_or(Duration::MAX),
        );
        self.add([convert(joined, pair)])
    }

    fn window_join(&self, left: By, right: By, name: &str, layout: Layout) -> Added {
        let (joined, make) =
            (self.keyed(left)?.window_join(name, self.keyed(right)?, layout.0), window_parts());
        self.add([convert(joined, move |it| make(it.key, (it.start, it.end), pair(it.value)))])
    }

    fn call_outside(
        &self,
        by: By,
        name: &str,
        policy: PolicySpec,
        start: Py<PyAny>,
        with_failures: bool,
    ) -> Added {
        let (keyed, call) =
            (self.keyed(by)?, move |event, attempt| outside::call(&start, event, attempt));
        if !with_failures {
            return self.add([keyed.call_outside(name, policy.into(), call)]);
        }
        let (results, failures) = keyed.call_outside_with_failures(name, policy.into(), call);
        let make = record("Failed", ["event", "cause", "attempts"]);
        let failures = convert(failures, move |it| {
            make([it.event, Datum::text(&it.cause), Datum::Int(it.attempts.into())])
        });
        self.add([results, failures])
    }

    fn rename_step(&self, old: &str, new: &str) -> Added {
        self.job()?.rename_step(old, new);
        self.add([])
    }

    fn drop_step(&self, name: &str) -> Added {
        self.job()?.drop_step(name);
        self.add([])
    }

    fn drop_state(&self, step: &str, state: &str) -> Added {
        self.job()?.drop_state(step, state);
        self.add([])
    }

    fn migrate(&self, step: &str, state: &str, label: &str, function: Py<PyAny>) -> Added {
        self.job()?.migrate(step, state, label, move |old: Datum| {
            errors::call(|py| function.bind(py).call1((plainly(old),))?.extract::<Datum>())
        });
        self.add([])
    }
}
