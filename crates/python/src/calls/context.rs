//! A call's output and setting.

use pyo3::prelude::*;

use super::frame::{Ctx, Emission, Frame, Owner, Parts};
use super::tables::TableRow;
use crate::datum::Datum;
use crate::python::Moment;

/// In a step without a key, only the output is there.
#[pyclass(frozen, subclass, module = "forebay._native")]
pub struct Context(pub Owner);

impl Context {
    #[inline]
    fn keyed<R>(&self, act: impl FnOnce(&mut Ctx<'_>) -> R) -> PyResult<R> {
        Frame::with(self.0, |frame| frame.keyed(|_, ctx| Ok(act(ctx))))
    }

    #[inline]
    fn send(&self, emission: Emission) -> PyResult<()> {
        Frame::with(self.0, |frame| match frame.parts {
            Parts::Batch(_) => {
                frame.emitted.push((frame.selected, emission));
                Ok(())
            }
            _ => frame.output(|out| emission.send(out)),
        })
    }
}

#[pymethods]
impl Context {
    #[new]
    fn new() -> Self {
        Self(Owner::unique())
    }

    #[pyo3(signature = (value, time = None))]
    fn emit(&self, value: Datum, time: Option<Moment>) -> PyResult<()> {
        self.send(Emission { time: time.map(|time| time.0), value, distribute: true })
    }

    fn emit_undistributed(&self, value: Datum) -> PyResult<()> {
        self.send(Emission { time: None, value, distribute: false })
    }

    #[getter]
    fn time(&self) -> PyResult<Moment> {
        Frame::with(self.0, |frame| frame.output(|out| Moment(out.time())))
    }

    #[getter]
    fn id(&self) -> PyResult<String> {
        Frame::with(self.0, |frame| frame.output(|out| out.id().to_string()))
    }

    #[getter]
    fn position(&self) -> PyResult<Option<u64>> {
        Frame::with(self.0, |frame| frame.output(|out| out.id().position()))
    }

    #[getter]
    fn partition(&self) -> PyResult<Option<String>> {
        Frame::with(self.0, |frame| {
            frame.output(|out| out.partition().map(|name| name.to_string()))
        })
    }

    #[getter]
    fn key(&self) -> PyResult<Datum> {
        self.keyed(|ctx| ctx.key().clone().into_key())
    }

    #[getter]
    fn watermark(&self) -> PyResult<Moment> {
        self.keyed(|ctx| Moment(ctx.watermark()))
    }

    #[getter]
    fn clock(&self) -> PyResult<Moment> {
        self.keyed(|ctx| Moment(ctx.clock()))
    }

    fn set_timer(&self, time: Moment) -> PyResult<()> {
        self.keyed(|ctx| ctx.set_timer(time.0))
    }

    fn set_named_timer(&self, name: &str, time: Moment) -> PyResult<()> {
        self.keyed(|ctx| ctx.set_named_timer(name, time.0))
    }

    fn set_clock_timer(&self, name: &str, time: Moment) -> PyResult<()> {
        self.keyed(|ctx| ctx.set_clock_timer(name, time.0))
    }

    fn cancel_timer(&self, time: Moment) -> PyResult<()> {
        self.keyed(|ctx| ctx.cancel_timer(time.0))
    }

    fn cancel_named_timer(&self, name: &str) -> PyResult<()> {
        self.keyed(|ctx| ctx.cancel_named_timer(name))
    }

    fn cancel_clock_timer(&self, name: &str) -> PyResult<()> {
        self.keyed(|ctx| ctx.cancel_clock_timer(name))
    }

    fn _row(&self, name: String, owned: bool) -> PyResult<TableRow> {
        TableRow::open(self.0, name, owned)
    }
}

/// Binds a step's states and context to one event of the batch under way.
#[pyclass(frozen, module = "forebay._native")]
pub struct Batch(pub Owner);

#[pymethods]
impl Batch {
    fn select(&self, index: usize) -> PyResult<()> {
        Frame::with(self.0, |frame| {
            frame.selected = index;
            Ok(())
        })
    }
}

/// A window's events, read as they are taken.
#[pyclass(frozen, module = "forebay._native")]
pub struct WindowEvents(pub Owner);

#[pymethods]
impl WindowEvents {
    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__(&self) -> PyResult<Option<Datum>> {
        Frame::with(self.0, |frame| match &mut frame.parts {
            Parts::Window(events) => Ok(events.next()),
            _ => Ok(None),
        })
    }
}
