//! A handler made of plain functions, which emits lines of text.

use std::fmt::Display;

use forebay::testing::Rig;
use forebay::{
    Context, Error, Handler, Job, KeyedStream, Result, Settings, State, Timer, ValueState,
};

use super::{Event, FAIL, keyed, timed};

pub type Ctx<'a> = Context<'a, String, String>;
pub type Count = ValueState<i64>;
type Options = fn(KeyedStream<String, Event>) -> KeyedStream<String, Event>;

pub struct Script<S = Count> {
    event: fn(Event, &mut S, &mut Ctx),
    timer: fn(Timer, &mut S, &mut Ctx),
    visit: fn(&mut S, &mut Ctx),
}

/// Emits the key and then `words`.
pub fn say(ctx: &mut Ctx, words: impl Display) {
    let line = format!("{} {words}", ctx.key());
    ctx.emit(line);
}

impl<S: State> Script<S> {
    /// Timers and visits report themselves, until they are given other work.
    pub fn new(event: fn(Event, &mut S, &mut Ctx)) -> Self {
        Self {
            event,
            timer: |timer, _, ctx| {
                say(ctx, format_args!("{} {}", timer.name.unwrap_or("timer"), timer.time.ticks()))
            },
            visit: |_, ctx| say(ctx, "visit"),
        }
    }

    pub fn timer(self, timer: fn(Timer, &mut S, &mut Ctx)) -> Self {
        Self { timer, ..self }
    }

    pub fn visit(self, visit: fn(&mut S, &mut Ctx)) -> Self {
        Self { visit, ..self }
    }

    /// The job `events` → `step` → `results`.
    pub fn job(
        self,
        delay: u64,
        options: Options,
    ) -> impl Fn(&Job) -> Result<()> + Copy + Send + Sync + 'static {
        move |job| {
            options(keyed(timed(job, delay))).process("step", self).write("results", job.output());
            Ok(())
        }
    }

    /// That job in a rig, with a delay so long that only `set_watermark` moves the watermark.
    pub fn rig(self, options: Options) -> Rig {
        self.rig_with(Settings::new(), options)
    }

    pub fn rig_with(self, settings: Settings, options: Options) -> Rig {
        Rig::with_settings(settings, self.job(1 << 40, options)).unwrap()
    }
}

/// Reports how many events each key has had, after each event and on a visit.
pub fn counting() -> Script {
    let script = Script::new(|_, count: &mut Count, ctx| {
        *count.or_default() += 1;
        say(ctx, count.get().unwrap());
    });
    script.visit(|count, ctx| say(ctx, format_args!("total {}", count.get().unwrap())))
}

impl<S> Copy for Script<S> {}

impl<S> Clone for Script<S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S: State> Handler<String, Event> for Script<S> {
    type State = S;
    type Output = String;

    fn on_event(&mut self, event: Event, state: &mut S, ctx: &mut Ctx) -> Result<()> {
        let fails = event.value == FAIL;
        (self.event)(event, state, ctx);
        if fails { Err(Error::new("bad value")) } else { Ok(()) }
    }

    fn on_timer(&mut self, timer: Timer, state: &mut S, ctx: &mut Ctx) -> Result<()> {
        (self.timer)(timer, state, ctx);
        if timer.name == Some("fail") { Err(Error::new("bad timer")) } else { Ok(()) }
    }

    fn on_visit(&mut self, state: &mut S, ctx: &mut Ctx) -> Result<()> {
        (self.visit)(state, ctx);
        Ok(())
    }
}

/// Reports each key's count of events when 30 ticks have passed without one.
pub fn sessions() -> Script {
    let script = Script::new(|event, count: &mut Count, ctx| {
        *count.or_default() += 1;
        ctx.set_named_timer("end", super::at(event.time + 30));
    });
    script.timer(|_, count, ctx| say(ctx, format_args!("session of {}", count.take().unwrap())))
}
