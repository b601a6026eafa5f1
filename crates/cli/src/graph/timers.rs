//! A companion's timers as the engine's named ones: `stream@trigger`, or `stream/name`.

use forebay::{Context, Error, Result, Time, Value};

use super::clock;
use super::request::Plan;
use super::states::{self, States};
use crate::companion::wire;
use crate::rows::Message;

pub struct Change {
    name: String,
    by_clock: bool,
    /// `None` cancels it.
    trigger: Option<Time>,
    /// Only Flow's timers have an event time of their own.
    event_time: Option<Time>,
}

/// A timer's stream, and the name that its companion gave it.
pub fn parts(timer: &str) -> (&str, Option<&str>) {
    let (stream, rest) = timer.split_at(timer.find(['@', '/']).unwrap_or(timer.len()));
    (stream, rest.strip_prefix('/'))
}

impl Change {
    pub fn new(timer: &wire::NewTimer, parents_time: Time, plan: Plan) -> Result<Self> {
        let stream = match (&plan.function.timers[..], timer.stream_id.as_str()) {
            ([only], "") => only,
            (all, name) => all.iter().find(|stream| stream.name == name).ok_or_else(|| {
                let known = Vec::from_iter(all.iter().map(|stream| &stream.name));
                Error::usage(format_args!(
                    "it set a timer in the stream {name:?}, and its timer_streams are {known:?}"
                ))
            })?,
        };
        let trigger = clock::from_wire(timer.trigger_timestamp, plan.is_extended)?;
        let event_time = clock::stated(timer.event_timestamp, plan.is_extended)?;
        Ok(Self {
            name: match timer.name.as_str() {
                "" => format!("{}@{}", stream.name, trigger.micros()),
                name => format!("{}/{name}", stream.name),
            },
            by_clock: stream.by_clock,
            trigger: (!timer.cancel).then_some(trigger),
            event_time: (!plan.is_extended).then(|| event_time.unwrap_or(parents_time)),
        })
    }

    pub fn apply(self, states: &mut States, ctx: &mut Context<'_, Value, Message>) {
        let Self { name, by_clock, trigger, event_time } = self;
        match (trigger, by_clock) {
            (Some(time), true) => ctx.set_clock_timer(&name, time),
            (Some(time), false) => ctx.set_named_timer(&name, time),
            (None, true) => ctx.cancel_clock_timer(&name),
            (None, false) => ctx.cancel_named_timer(&name),
        }
        // Equal timers merge, and keep the least event time.
        if let Some(time) = event_time
            && states::timer_time(states, &name).is_none_or(|pending| time < pending)
        {
            states::set_timer_time(states, &name, Some(time));
            ctx.hold_watermark(&name, by_clock, time);
        }
    }
}
