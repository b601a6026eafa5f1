//! Walks over all keys, a round's portion at a time.

use forebay_value::Time;

use super::{ProcessNode, Purpose, Stage};
use crate::runtime::environment::has_elapsed;
use crate::runtime::round::Round;
use crate::state::walk::Walk;
use crate::{Data, Handler, Result};

impl<K: Data, T: Data, H: Handler<K, T>> ProcessNode<K, T, H> {
    pub(super) fn start_scheduled_visit(&mut self, round: &mut Round<'_>) -> Result<()> {
        let (Some(period), now) = (self.options.visit_every, round.orders.now) else {
            return Ok(());
        };
        if round.before.visiting || round.finishing {
            return Ok(());
        }
        // The period runs from the end of a visit, so that a long one leaves time for all else.
        if has_elapsed(*self.visited_at.get_or_insert(now), period, now) && !round.orders.pause {
            self.walk = Some((Walk::begin(&mut self.calls.keyed)?, Purpose::Visit { began: now }));
            self.visited_at = None;
        }
        Ok(())
    }

    pub(super) fn continue_walk(&mut self, round: &mut Round<'_>) -> Result<()> {
        let Some((walk, purpose)) = &mut self.walk else { return Ok(()) };
        let slots = walk.next(&mut self.calls.keyed, round.orders.portion)?;
        let time = match (self.stage, self.calls.scene.watermark) {
            (Stage::Running, Time::MIN) => Time::EPOCH,
            (Stage::Running, watermark) => watermark,
            _ => round.before.largest_time.unwrap_or(Time::EPOCH).max(self.output.watermark()),
        };
        let link = &self.calls.keyed.link;
        if let (Some(external), Purpose::Visit { .. }) = (link.external.get(), &purpose) {
            let keys =
                Vec::from_iter(slots.iter().map(|slot| link.table.borrow().key(*slot as usize)));
            self.calls.fetch_rows(&mut keys.iter().map(|key| &*key.bytes), &**external)?;
        }
        for slot in slots.iter().map(|slot| *slot as usize) {
            match purpose {
                Purpose::Visit { began } => self.calls.visit(slot, time, *began)?,
                Purpose::FindDeadlines => {
                    self.calls.keyed.raise_to_deadlines(slot, &mut self.deadlines)?
                }
            }
        }
        self.calls.flush()?;
        round.status.active |= !slots.is_empty();
        if slots.len() < round.orders.portion {
            self.walk = None;
        }
        round.status.visiting |= self.walk.is_some();
        Ok(())
    }
}
