//! The generated jobs' own code: what a user would write. The engine and the model both run it.

use super::plan::{Item, Kind, Traits};

/// A failure's cause.
pub type Called<T = ()> = Result<T, String>;

/// One key's state and timers during a call.
pub trait Scope {
    fn key(&self) -> u64;
    fn now(&self) -> i64;
    fn emit(&mut self, item: Item);
    fn value(&self) -> Option<[u64; 3]>;
    fn set_value(&mut self, value: Option<[u64; 3]>);
    fn list(&self) -> Vec<u64>;
    fn push(&mut self, value: u64);
    /// Replaces an entry, if the list is that long.
    fn overwrite(&mut self, index: usize, value: u64);
    fn clear_list(&mut self);
    /// The map's entries from `first` on.
    fn entries(&self, first: i64) -> Vec<(i64, u64)>;
    /// Sets or removes an entry, and returns the old one.
    fn put(&mut self, entry: i64, value: Option<u64>) -> Option<u64>;
    fn clear_map(&mut self);
    /// The expiring map's visible values.
    fn recent(&self) -> Vec<u64>;
    fn remember(&mut self, entry: i64, value: u64, expiry: i64);
    fn set_timer(&mut self, name: Option<&'static str>, time: i64);
    fn cancel_timer(&mut self, name: Option<&'static str>, time: i64);
}

#[derive(Clone, Copy)]
pub enum Input<'a> {
    Event(Item),
    Timer(Option<&'a str>, i64),
    Visit,
}

fn mix(left: u64, right: u64) -> u64 {
    let mixed = (left.rotate_left(23) ^ right).wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (mixed ^ mixed >> 29) >> 8
}

/// Fails one call in thirteen. Callers do this last, so that there is something to undo.
fn maybe_fail(traits: Traits, chance: u64) -> Called {
    let fails = traits.failing && mix(chance, 99).is_multiple_of(13);
    if fails { Err(format!("failure {chance}")) } else { Ok(()) }
}

/// A source function, over its partition's digest. It gives events with their distribute flags.
pub fn sift(
    traits: Traits,
    digest: &mut u64,
    item: Item,
    mut emit: impl FnMut(Item, bool),
) -> Called {
    *digest = mix(*digest, item.value);
    let item = Item { value: *digest, ..item };
    match *digest % 8 {
        0 => {}
        1 => emit(Item { time: item.time + 3 * traits.unit, ..item }, false),
        2 => [0, 1]
            .into_iter()
            .for_each(|extra| emit(Item { value: item.value + extra, ..item }, true)),
        3 => [0, 5]
            .into_iter()
            .for_each(|back| emit(Item { time: item.time - back * traits.unit, ..item }, true)),
        _ => emit(item, true),
    }
    maybe_fail(traits, *digest)
}

/// The stateless step on each side of a fork.
pub fn branch(traits: Traits, side: u64, item: Item) -> Called<Vec<Item>> {
    let chance = mix(item.value, side);
    let copies = (0..chance % 3).map(|copy| Item { value: chance + copy, ..item });
    maybe_fail(traits, chance).map(|()| copies.collect())
}

pub fn handle(kind: Kind, traits: Traits, input: Input<'_>, scope: &mut impl Scope) -> Called {
    let chance = match (kind, input) {
        (_, Input::Visit) => visit(kind, traits, scope),
        (Kind::Ledger, Input::Event(item)) => ledger_event(traits, item, scope),
        (Kind::Ledger, Input::Timer(name, due)) => ledger_timer(traits, name, due, scope),
        (_, Input::Event(item)) => window_event(kind, traits, item, scope),
        (_, Input::Timer(_, end)) => {
            let sum = scope.put(end, None).unwrap_or(u64::MAX);
            report(traits, sum, scope);
            sum
        }
    };
    maybe_fail(traits, chance)
}

fn report(traits: Traits, value: u64, scope: &mut impl Scope) {
    scope.emit(Item { key: value % traits.keys, time: scope.now(), value, laps: 0 });
}

/// Folds the input into the key's digest, and keeps the result.
fn absorb(input: u64, scope: &mut impl Scope) -> u64 {
    let before = scope.value().map_or(scope.key(), |[digest, ..]| digest);
    let digest = mix(mix(before, input), scope.now() as u64);
    scope.set_value(Some([digest, 0, 0]));
    digest
}

fn ledger_event(traits: Traits, item: Item, scope: &mut impl Scope) -> u64 {
    let mut digest = absorb(item.value, scope);
    for _ in 0..3 {
        digest = mix(digest, 1);
        let small = (digest >> 16) as i64 % 24;
        let soon = scope.now() + (1 + small) * traits.unit;
        let name = [None, Some("alarm"), Some("beat")][(digest >> 32) as usize % 3];
        match digest % 20 {
            0..=2 => (0..=small as u64 / 4).for_each(|extra| scope.push(digest + extra)),
            3 => scope.overwrite(small as usize, digest),
            4 => digest = scope.list().into_iter().fold(digest, mix),
            5 => (0..small).for_each(|entry| _ = scope.put(entry * 7 % 40, Some(digest))),
            6 => {
                digest =
                    (small..small + 9).filter_map(|entry| scope.put(entry, None)).fold(digest, mix)
            }
            7 => digest = digest_map(scope.entries(small), digest),
            8 | 9 => {
                (0..=small / 2).for_each(|entry| scope.remember(entry + small % 5, digest, soon))
            }
            10 | 11 => digest = scope.recent().into_iter().fold(digest, mix),
            12..=15 => scope.set_timer(name, soon),
            16 | 17 => scope.cancel_timer(name, soon),
            18 if small < 4 => scope.clear_list(),
            18 if small < 8 => scope.clear_map(),
            // Enough timers to need pages, of which most never fire.
            19 if small == 0 && traits.padding > 0 => {
                (0..150).for_each(|later| scope.set_timer(None, soon + later));
                (3..150).for_each(|later| scope.cancel_timer(None, soon + later));
            }
            _ => {}
        }
    }
    if digest.is_multiple_of(9) {
        let name = digest.is_multiple_of(2).then_some("alarm");
        scope.set_timer(name, scope.now() - (digest >> 16) as i64 % 3 * traits.unit);
    }
    scope.emit(Item { key: digest % traits.keys, time: scope.now(), value: digest, ..item });
    digest
}

fn ledger_timer(traits: Traits, name: Option<&str>, due: i64, scope: &mut impl Scope) -> u64 {
    let digest = absorb(mix(due as u64, name.map_or(0, str::len) as u64), scope);
    let digest = scope.recent().into_iter().fold(digest, mix);
    match name {
        Some("beat") => scope.set_timer(Some("beat"), scope.now() + 45 * traits.unit),
        Some(_) => forget(scope),
        None => {}
    }
    report(traits, digest, scope);
    digest
}

fn window_event(kind: Kind, traits: Traits, item: Item, scope: &mut impl Scope) -> u64 {
    let (now, width) = (scope.now(), 16 * traits.unit);
    let end = (now.div_euclid(width) + 1) * width;
    let sum = scope.put(end, None).unwrap_or(0);
    scope.put(end, Some(sum.wrapping_add(item.value)));
    scope.set_timer(None, end);
    scope.push(item.value);
    scope.remember(now, 0, now + width);
    let [mut earlier, mut present, time] = scope.value().unwrap_or_default();
    if kind == Kind::OrderedWindows {
        if time != now as u64 {
            (earlier, present) = (mix(earlier, present), 0);
        }
        scope.set_value(Some([earlier, present.wrapping_add(item.value), now as u64]));
        report(traits, mix(earlier, item.value), scope);
    } else {
        scope.set_value(Some([earlier + 1, 0, 0]));
    }
    if kind == Kind::Loop {
        let value = mix(item.value, 2);
        scope.emit(Item {
            key: value % traits.keys,
            time: now,
            value,
            laps: item.laps.saturating_sub(1),
        });
    }
    item.value
}

fn visit(kind: Kind, traits: Traits, scope: &mut impl Scope) -> u64 {
    let mut list = scope.list();
    if kind != Kind::Ledger {
        list.sort_unstable();
    }
    let digest = list.into_iter().chain(scope.value().unwrap_or_default()).fold(scope.key(), mix);
    let digest = digest_map(scope.entries(i64::MIN), digest);
    scope.set_value(None);
    scope.clear_list();
    if kind == Kind::Ledger {
        scope.clear_map();
    }
    report(traits, digest, scope);
    digest
}

fn forget(scope: &mut impl Scope) {
    scope.set_value(None);
    scope.clear_list();
    scope.clear_map();
}

fn digest_map(entries: Vec<(i64, u64)>, start: u64) -> u64 {
    entries.into_iter().fold(start, |digest, (entry, value)| mix(mix(digest, entry as u64), value))
}
