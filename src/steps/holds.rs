//! Pending timers that hold back the watermark of their step's output.
//!
//! A Flow timer has an event time of its own, often well before its trigger, and its outputs get
//! that time. As with timers, the key's row is the truth: a hold whose timer has gone is skipped.

use forebay_value::{Native, Time};

use crate::commit::catalog::{StateDeclaration, StateKind};
use crate::runtime::guard::guard_plainly;
use crate::runtime::opening::Opening;
use crate::state::key::Key;
use crate::state::keyed::{KeyTimers, Keyed};
use crate::state::queue::Queue;
use crate::state::timers::Wake;
use crate::{Result, State};

const HOLDS: &str = "$holds";

pub(crate) struct Holds(pub Queue<Wake>);

impl Holds {
    pub fn declare() -> StateDeclaration {
        StateDeclaration::new::<(), Native>(HOLDS, StateKind::Queue)
    }

    pub fn open(opening: &Opening<'_>) -> Result<Self> {
        Queue::open(opening.journal(HOLDS)?).map(Self)
    }

    /// The earlier of `watermark` and the first hold whose timer is pending.
    pub fn limit<S: State>(&mut self, watermark: Time, keyed: &mut Keyed<S>) -> Result<Time> {
        for (group, time, timer) in keyed.columns.timers.new_holds.drain(..) {
            self.0.push(group, time, [0; 3], timer);
        }
        while let Some(time) = self.0.peek(Time::MAX)? {
            let Some(hold) = self.0.first() else { break };
            let slot = keyed.resolve_one(&Key::in_group(hold.group, &hold.item.key))?;
            keyed.enter(slot, time);
            let KeyTimers { event, clock, .. } = &keyed.columns.timers;
            let timers = if hold.item.state == clock.number() { clock } else { event };
            if guard_plainly(|| Ok(timers.is_pending(&hold.item.entry)))? {
                return Ok(time.min(watermark));
            }
            self.0.pop()?;
        }
        Ok(watermark)
    }
}
