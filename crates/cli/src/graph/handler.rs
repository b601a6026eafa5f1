//! The handler of a computation whose code is in a companion.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use forebay::host::{Input, Upcoming, abandon, diverts};
use forebay::{Batch, Context, ErrorKind, Handler, Job, Result, Timer, Value, WorkerInfo};

use super::effects::{Effects, Flaw};
use super::request::{Plan, Request};
use super::session::Session;
use super::states::{self, States};
use crate::companion::Companion;
use crate::rows::Message;

type Call<'a> = Context<'a, Value, Message>;
type Events<'a> = Batch<'a, Value, Message, States, Message>;

pub struct Remote {
    plan: Plan,
    session: Session,
    /// If so, the engine sends a failed batch's messages one by one. If not, that is done here.
    diverts: bool,
    /// The calls still to come whose effects are known.
    foreseen: (Range<usize>, Effects),
}

impl Remote {
    pub fn new(job: &Job, plan: Plan, companion: Rc<RefCell<Companion>>) -> Self {
        Self {
            plan,
            session: Session::new(plan, companion),
            diverts: diverts(job),
            foreseen: Default::default(),
        }
    }

    fn most_rows(&self) -> usize {
        self.plan.function.most_rows.unwrap_or(usize::MAX)
    }

    fn send(&mut self, mut request: Request) -> Result<Effects, Flaw> {
        if request.inputs.is_empty() {
            return Ok(Effects::default());
        }
        let results = self.session.process(&mut request)?;
        Effects::new(&request, results).map_err(|flaw| match flaw.error.kind() {
            ErrorKind::Usage => abandon(flaw.error),
            _ => flaw,
        })
    }

    fn call(
        &mut self,
        input: Input<'_, Message>,
        states: &mut States,
        ctx: &mut Call<'_>,
    ) -> Result<()> {
        let mut alone;
        let (call, effects) = match self.foreseen.0.next() {
            Some(call) => (call, &mut self.foreseen.1),
            None => {
                let mut request = Request::new(self.plan, 1);
                request.add(0, &input, states, ctx)?;
                alone = self.send(request).map_err(|flaw| flaw.error)?;
                (0, &mut alone)
            }
        };
        if let Input::Timer(Timer { name: Some(name), .. }) = input {
            states::set_timer_time(states, name, None);
        }
        effects.apply(call, self.plan.is_extended, states, ctx)
    }

    /// Sends the batch's next `count` messages in one request.
    fn send_events(&mut self, batch: &mut Events<'_>, count: usize) -> Result<Effects, Flaw> {
        let mut request = Request::new(self.plan, count);
        let messages = Vec::from_iter(batch.events().take(count).cloned());
        for (call, message) in messages.iter().enumerate() {
            let Some((states, ctx)) = batch.peek(call) else { break };
            let added = request.add(call, &Input::Event(message), states, &ctx);
            added.map_err(|error| Flaw { call: Some(call), error })?;
        }
        self.send(request)
    }

    fn take_events(&mut self, batch: &mut Events<'_>, count: usize) -> Result<()> {
        for _ in 0..count {
            let Some((message, states, mut ctx)) = batch.take() else { break };
            self.call(Input::Event(&message), states, &mut ctx)?;
        }
        Ok(())
    }
}

impl Handler<Value, Message> for Remote {
    type State = States;
    type Output = Message;
    const FORESEES: bool = true;

    fn open(&mut self, _: &WorkerInfo) -> Result<()> {
        self.session.open()
    }

    fn on_event(
        &mut self,
        message: Message,
        states: &mut States,
        ctx: &mut Call<'_>,
    ) -> Result<()> {
        self.call(Input::Event(&message), states, ctx)
    }

    fn on_batch(&mut self, batch: &mut Events<'_>) -> Result<()> {
        while batch.events().len() > 0 {
            let count = batch.events().len().min(self.most_rows());
            // A lone message may be one of those that were foreseen.
            if count == 1 {
                self.take_events(batch, 1)?;
                continue;
            }
            match self.send_events(batch, count) {
                Ok(effects) => self.foreseen = (0..count, effects),
                Err(Flaw { call: None, .. }) if !self.diverts => {}
                Err(Flaw { call, error }) => {
                    // The engine blames the message that was last looked at.
                    batch.peek(call.unwrap_or(0));
                    return Err(error);
                }
            }
            // After a failure, nothing of the reply may reach a later call.
            let taken = self.take_events(batch, count);
            self.foreseen = Default::default();
            taken?;
        }
        Ok(())
    }

    fn on_timer(
        &mut self,
        timer: Timer<'_>,
        states: &mut States,
        ctx: &mut Call<'_>,
    ) -> Result<()> {
        self.call(Input::Timer(timer), states, ctx)
    }

    fn on_visit(&mut self, states: &mut States, ctx: &mut Call<'_>) -> Result<()> {
        self.call(Input::Visit, states, ctx)
    }

    /// If anything fails here, the calls from there on are sent one by one, and meet it again.
    fn foresee(&mut self, calls: &mut Upcoming<'_, Value, Message, States, Message>) -> Result<()> {
        self.foreseen = Default::default();
        while self.foreseen.0.end < calls.count() {
            let start = self.foreseen.0.end;
            let end = calls.count().min(start.saturating_add(self.most_rows()));
            let mut request = Request::new(self.plan, end - start);
            let added = (start..end).try_for_each(|call| {
                let (input, states, ctx) = calls.peek(call);
                request.add(call, &input, states, &ctx)
            });
            let Some(effects) = added.ok().and_then(|()| self.send(request).ok()) else { break };
            // A table may yet refuse one call's row, and that call must take only its own output along.
            if effects.are_entangled && self.diverts && !self.plan.function.tables.is_empty() {
                break;
            }
            self.foreseen.0.end = end;
            self.foreseen.1.append(effects);
        }
        Ok(())
    }
}
