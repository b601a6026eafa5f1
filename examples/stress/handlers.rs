//! One handler for each kind of stored thing.

use forebay::{
    Context, Error, ExpiringMap, Handler, ListState, Result, Time, Timer, ValueState, days, minutes,
};

/// A pending timer for each key. One in a thousand reports when it fires.
pub struct Waits;

impl Handler<u32, u64> for Waits {
    type State = ();
    type Output = u64;

    fn on_event(&mut self, number: u64, _: &mut (), ctx: &mut Context<u32, u64>) -> Result<()> {
        ctx.set_timer(Time::from_millis(number as i64) + days(1));
        Ok(())
    }

    fn on_timer(&mut self, timer: Timer, _: &mut (), ctx: &mut Context<u32, u64>) -> Result<()> {
        if timer.time.millis() % 1000 == 0 {
            ctx.emit(1);
        }
        Ok(())
    }
}

/// Counts each key's events, and fails if one is out of order.
pub struct InOrder;

impl Handler<u64, u64> for InOrder {
    type State = ValueState<(Time, u64)>;
    type Output = u64;

    fn on_event(
        &mut self,
        _: u64,
        state: &mut Self::State,
        ctx: &mut Context<u64, u64>,
    ) -> Result<()> {
        let (last, count) = state.or_default();
        if ctx.time() < *last {
            return Err(Error::new("an event came out of order"));
        }
        (*last, *count) = (ctx.time(), *count + 1);
        Ok(())
    }

    fn on_visit(&mut self, state: &mut Self::State, ctx: &mut Context<u64, u64>) -> Result<()> {
        ctx.emit(state.get().map_or(0, |(_, count)| *count));
        Ok(())
    }
}

/// Appends every event to a list, and sums the list at the end.
pub struct Appends;

impl Handler<(), u64> for Appends {
    type State = ListState<(u64, String)>;
    type Output = u64;

    fn on_event(
        &mut self,
        number: u64,
        list: &mut Self::State,
        _: &mut Context<(), u64>,
    ) -> Result<()> {
        list.push((number, format!("{number:>64}")));
        Ok(())
    }

    fn on_visit(&mut self, list: &mut Self::State, ctx: &mut Context<(), u64>) -> Result<()> {
        ctx.emit(list.iter().map(|(number, _)| number).sum());
        Ok(())
    }
}

/// Counts each key's events, and reports the count at each event of key 0.
pub struct Counts;

impl Handler<u32, u64> for Counts {
    type State = ValueState<u64>;
    type Output = u64;

    fn on_event(
        &mut self,
        number: u64,
        count: &mut Self::State,
        ctx: &mut Context<u32, u64>,
    ) -> Result<()> {
        let count = count.or_default();
        *count += 1;
        if number.is_multiple_of(1000) && *ctx.key() == 0 {
            ctx.emit(*count);
        }
        Ok(())
    }
}

/// Writes an entry for each new key. All but the first `stored` expire in a minute.
pub struct Expires {
    pub stored: u64,
}

impl Handler<u32, u64> for Expires {
    type State = ExpiringMap<(), u64>;
    type Output = u64;

    fn on_event(
        &mut self,
        number: u64,
        map: &mut Self::State,
        ctx: &mut Context<u32, u64>,
    ) -> Result<()> {
        let life = if number < self.stored { days(3650) } else { minutes(1) };
        map.insert(&(), number, ctx.time() + life);
        Ok(())
    }
}
