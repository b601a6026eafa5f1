//! A keyed stream in windows, and the steps that give their results.

use std::marker::PhantomData;
use std::rc::Rc;
use std::time::Duration;

use forebay_value::format_duration;

use super::combined::Combined;
use super::counted::Counted;
use super::disjoint::Disjoint;
use super::grid::{Grid, INSTANT};
use super::layout::Layout;
use super::report::{Events, Full, Incremental, Report};
use super::revised::{Revised, Revising};
use super::sessions::Sessions;
use super::sliding::Sliding;
use super::{Revision, Window, Windows};
use crate::aggregate::Aggregate;
use crate::operators::combine::Slicer;
use crate::{Data, KeyedStream, OnError, Result, Stream, Time};

/// A keyed stream in windows. Each window with events gives one result, dated at its last
/// microsecond, when the watermark reaches its end.
#[must_use = "windows do nothing until a step follows them"]
pub struct WindowedStream<K, T> {
    keyed: KeyedStream<K, T>,
    windows: Windows,
}

/// A keyed stream in windows that may each give several results, as [`Revision`]s.
#[must_use = "windows do nothing until a step follows them"]
pub struct RevisedStream<K, T> {
    windowed: WindowedStream<K, T>,
    rules: Revising<T>,
}

impl<K: Data, T: Data> KeyedStream<K, T> {
    /// Divides each key's events into windows.
    pub fn window(self, windows: Windows) -> WindowedStream<K, T> {
        WindowedStream { keyed: self.output_lag(INSTANT), windows }
    }
}

impl<K: Data, T: Data> WindowedStream<K, T> {
    /// Folds each window's events as they come, and stores none of them.
    pub fn aggregate<A: Aggregate<T>>(
        self,
        name: &str,
        aggregate: A,
    ) -> Stream<Window<K, A::Output>> {
        let report = Incremental(Rc::new(aggregate));
        let Some(panes) = self.windows.0.panes().filter(|_| self.may_combine()) else {
            return self.step(name, report);
        };
        let keyed = self.keyed.state_depends_on(self.windows.to_string());
        let keyed = keyed.gathered(name, report.0.clone(), Slicer::panes(panes.clone()));
        match (self.windows.0, panes) {
            (Layout::Sessions(gap), _) => {
                keyed.process(name, Combined(Sessions { gap, report }, PhantomData))
            }
            (_, Grid::Fixed(fixed)) if fixed.slide < fixed.length => {
                keyed.process(name, Combined(Sliding { fixed, report }, PhantomData))
            }
            (_, grid) => keyed.process(name, Combined(Disjoint { grid, report }, PhantomData)),
        }
    }

    /// Under `--on-error divert`, each event must be able to fail alone.
    fn may_combine(&self) -> bool {
        let KeyedStream { stream, local, options, external, .. } = &self.keyed;
        let diverts = stream.job.shared.settings.on_error == OnError::Divert;
        !(*local || options.in_time_order || external.is_some() || diverts)
    }

    /// Calls `function` with each window and its events, in time order with ties by id.
    ///
    /// The events are read as it takes them, so a window may be larger than memory.
    pub fn process<V: Data>(
        self,
        name: &str,
        function: impl FnMut(&Window<K, ()>, &mut dyn Iterator<Item = T>) -> Result<V> + 'static,
    ) -> Stream<Window<K, V>> {
        self.aggregate_and_process(name, (), function)
    }

    /// As [`process`](Self::process), with the aggregate's result as the window's value.
    pub fn aggregate_and_process<A: Aggregate<T>, V: Data>(
        self,
        name: &str,
        aggregate: A,
        function: impl FnMut(&Window<K, A::Output>, &mut dyn Iterator<Item = T>) -> Result<V> + 'static,
    ) -> Stream<Window<K, V>> {
        self.step(name, Full::new(aggregate, function))
    }

    /// Also reports an open window that has changed, after at most `period` on the wall clock.
    pub fn early_every(self, period: Duration) -> RevisedStream<K, T> {
        self.revised().early_every(period)
    }

    /// Takes events up to `lateness` behind their mark, and corrects the windows that have closed.
    ///
    /// The source must [`keep_late`](crate::Watermark::keep_late) events, and `time_of` gives an
    /// event's true time again. Events that are later still are set aside.
    pub fn allow_lateness(
        self,
        lateness: Duration,
        time_of: impl FnMut(&T) -> Time + 'static,
    ) -> RevisedStream<K, T> {
        self.revised().allow_lateness(lateness, time_of)
    }

    fn revised(self) -> RevisedStream<K, T> {
        let rules = Revising { early_every: None, lateness: Duration::ZERO, time_of: None };
        RevisedStream { windowed: self, rules }
    }

    fn step<R: Report<K, T>>(self, name: &str, report: R) -> Stream<Window<K, R::Value>> {
        let keyed = self
            .keyed
            .state_depends_on(self.windows.to_string())
            .state_depends_on(R::Events::SETTING);
        match self.windows.0 {
            Layout::Grid(Grid::Fixed(fixed)) if fixed.slide < fixed.length => {
                keyed.process(name, Sliding { fixed, report })
            }
            Layout::Grid(grid) => keyed.process(name, Disjoint { grid, report }),
            Layout::Sessions(gap) => keyed.process(name, Sessions { gap, report }),
            Layout::Count(size) => {
                keyed.in_time_order().visit_at_end().process(name, Counted { size, report })
            }
        }
    }
}

impl<K: Data, T: Data> RevisedStream<K, T> {
    /// As [`WindowedStream::early_every`].
    pub fn early_every(mut self, period: Duration) -> Self {
        self.rules.early_every = Some(period);
        self
    }

    /// As [`WindowedStream::allow_lateness`].
    pub fn allow_lateness(
        mut self,
        lateness: Duration,
        time_of: impl FnMut(&T) -> Time + 'static,
    ) -> Self {
        self.rules.lateness = lateness;
        self.rules.time_of = Some(Box::new(time_of));
        self.windowed.keyed = self.windowed.keyed.in_time_order();
        self
    }

    /// As [`WindowedStream::aggregate`].
    pub fn aggregate<A: Aggregate<T>>(
        self,
        name: &str,
        aggregate: A,
    ) -> Stream<Revision<K, A::Output>> {
        self.step(name, Incremental(Rc::new(aggregate)))
    }

    /// As [`WindowedStream::process`].
    pub fn process<V: Data>(
        self,
        name: &str,
        function: impl FnMut(&Window<K, ()>, &mut dyn Iterator<Item = T>) -> Result<V> + 'static,
    ) -> Stream<Revision<K, V>> {
        self.aggregate_and_process(name, (), function)
    }

    /// As [`WindowedStream::aggregate_and_process`].
    pub fn aggregate_and_process<A: Aggregate<T>, V: Data>(
        self,
        name: &str,
        aggregate: A,
        function: impl FnMut(&Window<K, A::Output>, &mut dyn Iterator<Item = T>) -> Result<V> + 'static,
    ) -> Stream<Revision<K, V>> {
        self.step(name, Full::new(aggregate, function))
    }

    fn step<R: Report<K, T>>(self, name: &str, report: R) -> Stream<Revision<K, R::Value>> {
        let Self { windowed: WindowedStream { keyed, windows }, rules } = self;
        let setting =
            format!("{windows}, revised with a lateness of {}", format_duration(rules.lateness));
        keyed
            .state_depends_on(setting)
            .state_depends_on(R::Events::SETTING)
            .process(name, Revised { layout: windows.0, rules, report })
    }
}
