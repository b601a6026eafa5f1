//! Python's functions as the engine's handlers.

use forebay::host::abandon;
use forebay::operator_state::{BroadcastHandler, BroadcastState, WorkerHandler, WorkerList};
use forebay::{Batch, Context, Error, Handler, Output, Result, Timer, Transform, WorkerInfo};
use pyo3::call::PyCallArgs;
use pyo3::prelude::*;

use super::records::record;
use crate::calls::{self, Frame, Owner, Parts, States};
use crate::datum::{Class, Datum, Ordered};
use crate::errors;
use crate::python::to_python;

/// A step's functions, and the objects that each call gets. `forebay._hooks` makes it.
#[derive(FromPyObject)]
pub struct Hooks {
    context: Py<calls::Context>,
    state: Py<PyAny>,
    on_event: Py<PyAny>,
    on_batch: Option<Py<PyAny>>,
    on_timer: Option<Py<PyAny>>,
    /// A visit, or a worker's finish.
    on_visit: Option<Py<PyAny>>,
    /// A broadcast step's rule, or a worker's rescale.
    on_change: Option<Py<PyAny>>,
    open: Option<Py<PyAny>>,
    close: Option<Py<PyAny>>,
}

pub struct Calling {
    hooks: Hooks,
    owner: Owner,
    undoable: bool,
    timer: &'static Class,
}

#[inline]
fn invoke<'py>(
    py: Python<'py>,
    function: &Py<PyAny>,
    arguments: impl PyCallArgs<'py>,
) -> PyResult<()> {
    let result = function.bind(py).call1(arguments)?;
    if result.is_none() { Ok(()) } else { refuse_lazy(&result) }
}

/// A generator or coroutine has run none of its code, so its event would be lost in silence.
#[cold]
pub fn refuse_lazy(result: &Bound<'_, PyAny>) -> PyResult<()> {
    result.py().import("forebay._hooks")?.call_method1("refuse_lazy", (result,)).map(drop)
}

fn required<'a>(function: &'a Option<Py<PyAny>>, or_else: &str) -> &'a Py<PyAny> {
    function.as_ref().unwrap_or_else(|| abandon(Error::usage(or_else)))
}

fn worker_info(worker: &WorkerInfo) -> Datum {
    record("WorkerInfo", ["index", "count"])(
        [worker.index, worker.count].map(|n| Datum::Int(n as i64)),
    )
}

impl Calling {
    pub fn new(hooks: Hooks, undoable: bool) -> Self {
        let timer = Class::of("forebay:Timer", &["name", "time", "by_clock"]);
        Self { owner: hooks.context.get().0, hooks, undoable, timer }
    }

    #[inline]
    fn frame<'a, 'b>(&self, parts: Parts<'a, 'b>) -> Frame<'a, 'b> {
        Frame::new(parts, self.owner, self.undoable)
    }

    #[inline]
    fn event(&self, parts: Parts<'_, '_>, event: Datum) -> Result<()> {
        let Hooks { on_event, state, context, .. } = &self.hooks;
        self.frame(parts).run(|py| invoke(py, on_event, (to_python(py, &event)?, state, context)))
    }

    fn opened(&self, worker: &WorkerInfo) -> Result<()> {
        let open = |open| errors::call(|py| invoke(py, open, (worker_info(worker),)));
        self.hooks.open.as_ref().map_or(Ok(()), open)
    }

    fn closed(&self) -> Result<()> {
        self.hooks.close.as_ref().map_or(Ok(()), |close| errors::call(|py| invoke(py, close, ())))
    }
}

impl Handler<Datum, Datum> for Calling {
    type State = States;
    type Output = Datum;

    #[inline]
    fn on_event(
        &mut self,
        event: Datum,
        states: &mut States,
        ctx: &mut Context<Datum, Datum>,
    ) -> Result<()> {
        self.event(Parts::Keyed(states, ctx), event)
    }

    fn on_batch(&mut self, batch: &mut Batch<'_, Datum, Datum, States, Datum>) -> Result<()> {
        let Some(on_batch) = &self.hooks.on_batch else {
            batch.decline();
            return Ok(());
        };
        let events =
            errors::call(|py| Vec::from_iter(batch.events()).into_pyobject(py).map(Bound::unbind))?;
        let mut frame = self.frame(Parts::Batch(batch));
        frame.run(|py| invoke(py, on_batch, (events, calls::Batch(self.owner))))?;
        let mut emitted = std::mem::take(&mut frame.emitted);
        drop(frame);
        // Ids count each event's outputs, so those go out together.
        emitted.sort_by_key(|(event, _)| *event);
        let (mut emitted, mut index) = (emitted.into_iter().peekable(), 0);
        while let Some((_, _, mut ctx)) = batch.take() {
            while let Some((_, emission)) = emitted.next_if(|(event, _)| *event == index) {
                emission.send(&mut ctx);
            }
            index += 1;
        }
        Ok(())
    }

    fn on_timer(
        &mut self,
        timer: Timer,
        states: &mut States,
        ctx: &mut Context<Datum, Datum>,
    ) -> Result<()> {
        let on_timer =
            required(&self.hooks.on_timer, "a timer fired, but the handler has no on_timer");
        let fields = [
            timer.name.map(Datum::text).into(),
            Datum::Time(timer.time),
            Datum::Bool(timer.by_clock),
        ];
        let timer = Datum::Record(self.timer, fields.into());
        let Hooks { state, context, .. } = &self.hooks;
        self.frame(Parts::Keyed(states, ctx))
            .run(|py| invoke(py, on_timer, (timer, state, context)))
    }

    fn on_visit(&mut self, states: &mut States, ctx: &mut Context<Datum, Datum>) -> Result<()> {
        let Hooks { on_visit, state, context, .. } = &self.hooks;
        let on_visit =
            required(on_visit, "the step asks for visits, but its handler has no on_visit");
        self.frame(Parts::Keyed(states, ctx)).run(|py| invoke(py, on_visit, (state, context)))
    }

    fn open(&mut self, worker: &WorkerInfo) -> Result<()> {
        self.opened(worker)
    }

    fn close(&mut self) -> Result<()> {
        self.closed()
    }
}

impl Transform<Datum> for Calling {
    type Output = Datum;

    fn on_event(&mut self, event: Datum, out: &mut Output<Datum>) -> Result<()> {
        let Hooks { on_event, context, .. } = &self.hooks;
        self.frame(Parts::Stateless(out)).run(|py| invoke(py, on_event, (event, context)))
    }

    fn open(&mut self, worker: &WorkerInfo) -> Result<()> {
        self.opened(worker)
    }

    fn close(&mut self) -> Result<()> {
        self.closed()
    }
}

impl WorkerHandler<Datum> for Calling {
    type Entry = Datum;
    type Output = Datum;

    fn on_event(
        &mut self,
        event: Datum,
        list: &mut WorkerList<Datum>,
        out: &mut Output<Datum>,
    ) -> Result<()> {
        self.event(Parts::Worker(list, Some(out)), event)
    }

    fn on_rescale(&mut self, list: &mut WorkerList<Datum>, worker: &WorkerInfo) -> Result<()> {
        let Hooks { on_change: Some(on_rescale), state, .. } = &self.hooks else { return Ok(()) };
        self.frame(Parts::Worker(list, None))
            .run(|py| invoke(py, on_rescale, (state, worker_info(worker))))
    }

    fn on_finish(&mut self, list: &mut WorkerList<Datum>, out: &mut Output<Datum>) -> Result<()> {
        let Hooks { on_visit: Some(on_finish), state, context, .. } = &self.hooks else {
            return Ok(());
        };
        self.frame(Parts::Worker(list, Some(out))).run(|py| invoke(py, on_finish, (state, context)))
    }

    fn open(&mut self, worker: &WorkerInfo) -> Result<()> {
        self.opened(worker)
    }
}

type Rules = BroadcastState<Ordered, Datum>;

impl BroadcastHandler<Datum, Datum> for Calling {
    type Key = Ordered;
    type Value = Datum;
    type Output = Datum;

    fn on_rule(&self, rule: Datum, rules: &mut Rules) -> Result<()> {
        let on_rule = required(&self.hooks.on_change, "the handler has no on_rule");
        self.frame(Parts::Rule(rules)).run(|py| invoke(py, on_rule, (rule, &self.hooks.state)))
    }

    fn on_event(&mut self, event: Datum, rules: &Rules, out: &mut Output<Datum>) -> Result<()> {
        self.event(Parts::Judged(rules, out), event)
    }
}
