//! Timers and held events, run in the order of their times.

use forebay_value::Time;

use super::ProcessNode;
use crate::runtime::round::{Round, earlier};
use crate::state::key::Key;
use crate::state::keyed::woken_key;
use crate::steps::upcoming::Due;
use crate::{Data, Handler, Result};

/// How many queue entries have their keys fetched together.
const LOOK_AHEAD: usize = 512;

impl<K: Data, T: Data, H: Handler<K, T>> ProcessNode<K, T, H> {
    /// Runs timers up to `timers_until` and held events up to `events_until`, merged by time.
    /// Returns the time of the first that is left over.
    pub(super) fn run_due(
        &mut self,
        timers_until: Time,
        events_until: Option<Time>,
        round: &mut Round<'_>,
    ) -> Result<Option<Time>> {
        let has_tables = self.calls.keyed.link.external.get().is_some();
        for done in 0.. {
            let timer = self.calls.keyed.wakes.peek(timers_until)?;
            let event = match (&mut self.held, events_until) {
                (Some(held), Some(until)) => held.peek(until)?,
                _ => None,
            };
            let next = earlier(timer, event);
            let Some(next) = next.filter(|_| done < 4 * round.orders.portion) else {
                // The calls that wait may set timers.
                if self.calls.flush()? {
                    continue;
                }
                return Ok(next);
            };
            if done % LOOK_AHEAD == 8 {
                self.look_ahead(timers_until)?;
            }
            round.status.active = true;
            self.calls.scene.watermark = self.calls.scene.watermark.max(next);
            if timer == Some(next) {
                let Some(entry) = self.calls.keyed.wakes.pop()? else { continue };
                if self.calls.awaits(entry.group, &entry.item.key)? {
                    self.calls.keyed.wakes.put_back(entry);
                    self.calls.flush()?;
                    continue;
                }
                if has_tables {
                    self.fetch_rows(&entry.item.key, timers_until, false)?;
                }
                self.calls.wake(entry)?;
            } else if let Some(queue) = &mut self.held {
                let Some(held) = queue.pop()? else { continue };
                if self.calls.awaits(held.group, &held.item.key)? {
                    queue.put_back(held);
                    self.calls.flush()?;
                    continue;
                }
                if has_tables {
                    self.fetch_rows(&held.item.key, timers_until, false)?;
                }
                let (key, event) = held.into_event();
                let slot = self.calls.keyed.resolve_one(&Key::in_group(event.stamp.group, &key))?;
                self.calls.submit(slot, Due::Event(event))?;
            }
        }
        Ok(None)
    }

    fn look_ahead(&mut self, until: Time) -> Result<()> {
        let keyed = &mut self.calls.keyed;
        if !keyed.link.table.borrow().is_large() {
            return Ok(());
        }
        let wakes = keyed.wakes.upcoming().take(LOOK_AHEAD).filter(|it| it.rank.time <= until);
        let events = self.held.iter().flat_map(|held| held.upcoming().take(LOOK_AHEAD));
        let events = events.filter(|event| event.rank.time <= until);
        let mut keys = Vec::with_capacity(LOOK_AHEAD);
        keys.extend(wakes.map(woken_key));
        keys.extend(events.map(|event| Key::in_group(event.group, &event.item.key)));
        let mut slots = Vec::new();
        keyed.resolve(&keys, &mut slots)?;
        keyed.warm(&[], &slots, true);
        keyed.warm(&slots, &[], true);
        Ok(())
    }

    /// If external state lacks the key's rows, reads them with those of the keys that are due next.
    fn fetch_rows(&self, key: &[u8], until: Time, by_clock: bool) -> Result<()> {
        let keyed = &self.calls.keyed;
        let Some(external) = keyed.link.external.get().filter(|external| !external.holds(key))
        else {
            return Ok(());
        };
        let wakes = if by_clock { &keyed.clock_wakes } else { &keyed.wakes };
        let wakes = wakes.upcoming().take(LOOK_AHEAD).map(|wake| (wake.rank, &*wake.item.key));
        let held = self.held.iter().filter(|_| !by_clock);
        let events = held.flat_map(|held| held.upcoming().take(LOOK_AHEAD));
        let entries = wakes.chain(events.map(|event| (event.rank, &*event.item.key)));
        let due = entries.filter(|(rank, _)| rank.time <= until).map(|(_, key)| key);
        self.calls.fetch_rows(&mut due.chain([key]), &**external)
    }

    pub(super) fn run_clock_timers(&mut self, round: &mut Round<'_>) -> Result<()> {
        let until = self.until[1].max(round.orders.now);
        for _ in 0..round.orders.portion {
            if self.calls.keyed.clock_wakes.peek(until)?.is_none() {
                return self.calls.flush().map(drop);
            }
            round.status.active = true;
            let Some(entry) = self.calls.keyed.clock_wakes.pop()? else { continue };
            if self.calls.awaits(entry.group, &entry.item.key)? {
                self.calls.keyed.clock_wakes.put_back(entry);
                self.calls.flush()?;
                continue;
            }
            self.fetch_rows(&entry.item.key, until, true)?;
            self.calls.wake(entry)?;
        }
        round.status.busy = true;
        self.calls.flush().map(drop)
    }
}
