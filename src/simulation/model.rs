//! What a plan must give, worked out all at once in memory. Nothing of the engine is used here.

use std::collections::{BTreeMap, VecDeque};

use super::logic::{self, Input, Scope};
use super::plan::{Item, Kind, Plan, SourcePlan, StepPlan, Traits};

/// How often each row appears, by its folder and its text.
pub type Rows = BTreeMap<(String, String), usize>;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Account {
    pub read: u64,
    pub published: u64,
    pub filtered: u64,
    pub late: u64,
    pub rejected: u64,
    pub written: u64,
    pub timers_cut_off: u64,
}

/// What a step still stores when the job has finished.
#[derive(Clone, Copy, Default)]
pub struct Remains {
    pub keys: usize,
    pub lists: bool,
    pub maps: bool,
}

#[derive(Default)]
pub struct Expected {
    pub rows: Rows,
    pub accounts: BTreeMap<String, Account>,
    pub remains: BTreeMap<String, Remains>,
    largest_time: Option<i64>,
}

/// An event, after its place in the order of ids.
type Placed = (Vec<usize>, Item);

impl Expected {
    pub fn of(plan: &Plan) -> Self {
        let (mut expected, mut events) = (Self::default(), Vec::new());
        for (number, source) in plan.sources.iter().enumerate() {
            for partition in 0..source.partitions.len() {
                events.extend(expected.read(plan.traits, source, [number, partition]));
            }
        }
        if plan.forks {
            events = expected.fork(plan.traits, &events);
        }
        events.sort_by(|left, right| left.0.cmp(&right.0));
        let mut items: Vec<Item> = events.into_iter().map(|(_, item)| item).collect();
        for step in &plan.steps {
            items = KeyedStep::run(*step, plan.traits, items, &mut expected);
            if step.tapped {
                expected.write(&format!("{}-tap", step.name), &items);
            }
        }
        expected.write("results", &items);
        expected
    }

    fn account(&mut self, step: &str) -> &mut Account {
        self.accounts.entry(step.into()).or_default()
    }

    fn add_row(&mut self, folder: &str, text: String) {
        *self.rows.entry((folder.into(), text)).or_default() += 1;
    }

    fn write(&mut self, sink: &str, items: &[Item]) {
        self.account(sink).written += items.len() as u64;
        items.iter().for_each(|item| self.add_row(sink, format!("{item:?}")));
    }

    fn reject(&mut self, step: &str, cause: &str) {
        self.account(step).rejected += 1;
        self.add_row("rejected", format!("{step}: {cause}"));
    }

    fn read(&mut self, traits: Traits, source: &SourcePlan, origin: [usize; 2]) -> Vec<Placed> {
        let (mut events, mut mark, mut digest) = (Vec::new(), i64::MIN, None);
        for (position, record) in source.partitions[origin[1]].iter().enumerate() {
            self.account(source.name).read += 1;
            let Some(item) = *record else {
                self.reject(source.name, &format!("unreadable {position}"));
                continue;
            };
            let mut given = vec![(item, true)];
            if let Some(function) = source.function {
                let mut changed = digest.unwrap_or(0);
                given.clear();
                let emit = |item, distribute| given.push((item, distribute));
                if let Err(cause) = logic::sift(traits, &mut changed, item, emit) {
                    self.reject(function, &cause);
                    self.account(source.name).rejected += 1;
                    continue;
                }
                if digest.replace(changed).is_none() {
                    self.remains.entry(function.into()).or_default().keys += 1;
                }
            }
            let (before, mut late) = (events.len(), false);
            for (index, (item, distribute)) in given.into_iter().enumerate() {
                if distribute && item.time < mark {
                    late = true;
                    self.add_row("late", format!("{}: {item:?}", source.name));
                } else if distribute {
                    events.push((vec![origin[0], origin[1], position, index], item));
                }
                mark = mark.max(item.time - source.delay);
                self.largest_time = self.largest_time.max(Some(item.time));
            }
            let account = self.account(source.name);
            match (late, events.len() > before) {
                (true, _) => account.late += 1,
                (false, true) => account.published += 1,
                (false, false) => account.filtered += 1,
            }
        }
        events
    }

    fn fork(&mut self, traits: Traits, events: &[Placed]) -> Vec<Placed> {
        let mut joined = Vec::new();
        for (side, step) in ["branch-0", "branch-1"].into_iter().enumerate() {
            for (place, item) in events {
                match logic::branch(traits, side as u64, *item) {
                    Ok(items) => joined.extend(
                        (0..)
                            .zip(items)
                            .map(|(index, item)| ([place, &[side, index][..]].concat(), item)),
                    ),
                    Err(cause) => self.reject(step, &cause),
                }
            }
        }
        joined
    }
}

/// A timer is known by its name, or else by its time.
type TimerName = (Option<&'static str>, Option<i64>);

#[derive(Clone, Default, PartialEq)]
struct KeyState {
    value: Option<[u64; 3]>,
    list: Vec<u64>,
    map: BTreeMap<i64, u64>,
    /// Each entry's value and expiry.
    recent: BTreeMap<i64, (u64, i64)>,
    /// When each timer runs, and the time that it was set for.
    timers: BTreeMap<TimerName, (i64, i64)>,
}

struct KeyedStep<'a> {
    plan: StepPlan,
    traits: Traits,
    keys: BTreeMap<u64, KeyState>,
    waiting: VecDeque<Item>,
    output: Vec<Item>,
    cutoff: i64,
    expected: &'a mut Expected,
}

impl<'a> KeyedStep<'a> {
    fn run(
        plan: StepPlan,
        traits: Traits,
        mut items: Vec<Item>,
        expected: &'a mut Expected,
    ) -> Vec<Item> {
        let largest_time = expected.largest_time.unwrap_or(0);
        let (keys, output, waiting) = Default::default();
        let mut step = Self { plan, traits, keys, waiting, output, cutoff: i64::MAX, expected };
        let (ordered, mut end) =
            (matches!(plan.kind, Kind::Ledger | Kind::OrderedWindows), largest_time);
        items.sort_by_key(|item| item.time);
        step.waiting = items.into();
        while let Some(item) = step.waiting.pop_front() {
            if ordered {
                end = end.max(item.time);
                step.fire(item.key, item.time);
            }
            step.call(item.key, item.time, Input::Event(item));
        }
        let keys: Vec<u64> = step.keys.keys().copied().collect();
        keys.iter().for_each(|key| step.fire(*key, end));
        // In a loop, the final visit waits for the timers.
        if plan.kind == Kind::Loop {
            end = step.fire_pending(&keys, end);
        }
        for key in &keys {
            let state = step.keys.get_mut(key).unwrap();
            state.recent.retain(|_, (_, expiry)| *expiry > end);
            if plan.visits && *state != KeyState::default() {
                step.call(*key, largest_time, Input::Visit);
            }
        }
        step.fire_pending(&keys, end);

        let remains = step.expected.remains.entry(plan.name.into()).or_default();
        for KeyState { value, list, map, .. } in step.keys.values() {
            remains.keys += usize::from(value.is_some() || !list.is_empty() || !map.is_empty());
            remains.lists |= !list.is_empty();
            remains.maps |= !map.is_empty();
        }
        step.output
    }

    /// Returns the cut-off: the last deadline, or `end` if that is later.
    fn fire_pending(&mut self, keys: &[u64], end: i64) -> i64 {
        let pending = self.keys.values().flat_map(|state| state.timers.values());
        self.cutoff = pending.map(|(_, due)| *due).fold(end, i64::max);
        keys.iter().for_each(|key| self.fire(*key, i64::MAX));
        std::mem::replace(&mut self.cutoff, i64::MAX)
    }

    fn fire(&mut self, key: u64, until: i64) {
        loop {
            let timers = &mut self.keys.entry(key).or_default().timers;
            let first = timers.iter().map(|(name, (at, due))| (*at, *due, *name)).min();
            let Some((at, due, name)) = first.filter(|(at, ..)| *at <= until) else { return };
            timers.remove(&name);
            self.call(key, at, Input::Timer(name.0, due));
        }
    }

    fn call(&mut self, key: u64, now: i64, input: Input<'_>) {
        let state = self.keys.entry(key).or_default().clone();
        let mut call =
            Call { key, now, state, emitted: Vec::new(), cutoff: self.cutoff, cut_off: 0 };
        let outcome = logic::handle(self.plan.kind, self.traits, input, &mut call);
        self.expected.account(self.plan.name).timers_cut_off += call.cut_off;
        if let Err(cause) = outcome {
            return self.expected.reject(self.plan.name, &cause);
        }
        self.keys.insert(key, call.state);
        for item in call.emitted {
            if self.plan.kind == Kind::Loop && item.laps > 0 {
                self.waiting.push_back(item);
            } else {
                self.output.push(item);
            }
        }
    }
}

/// A call works on a copy, which is kept if it succeeds.
struct Call {
    key: u64,
    now: i64,
    state: KeyState,
    emitted: Vec<Item>,
    cutoff: i64,
    cut_off: u64,
}

impl Scope for Call {
    fn key(&self) -> u64 {
        self.key
    }

    fn now(&self) -> i64 {
        self.now
    }

    fn emit(&mut self, item: Item) {
        self.emitted.push(item);
    }

    fn value(&self) -> Option<[u64; 3]> {
        self.state.value
    }

    fn set_value(&mut self, value: Option<[u64; 3]>) {
        self.state.value = value;
    }

    fn list(&self) -> Vec<u64> {
        self.state.list.clone()
    }

    fn push(&mut self, value: u64) {
        self.state.list.push(value);
    }

    fn overwrite(&mut self, index: usize, value: u64) {
        self.state.list.get_mut(index).into_iter().for_each(|entry| *entry = value);
    }

    fn clear_list(&mut self) {
        self.state.list.clear();
    }

    fn entries(&self, first: i64) -> Vec<(i64, u64)> {
        self.state.map.range(first..).map(|(entry, value)| (*entry, *value)).collect()
    }

    fn put(&mut self, entry: i64, value: Option<u64>) -> Option<u64> {
        match value {
            Some(value) => self.state.map.insert(entry, value),
            None => self.state.map.remove(&entry),
        }
    }

    fn clear_map(&mut self) {
        self.state.map.clear();
    }

    fn recent(&self) -> Vec<u64> {
        let visible = self.state.recent.values().filter(|(_, expiry)| *expiry > self.now);
        visible.map(|(value, _)| *value).collect()
    }

    fn remember(&mut self, entry: i64, value: u64, expiry: i64) {
        self.state.recent.insert(entry, (value, expiry));
    }

    fn set_timer(&mut self, name: Option<&'static str>, time: i64) {
        if time > self.cutoff {
            self.cut_off += 1;
            return self.cancel_timer(name, time);
        }
        self.state
            .timers
            .insert((name, name.is_none().then_some(time)), (time.max(self.now), time));
    }

    fn cancel_timer(&mut self, name: Option<&'static str>, time: i64) {
        self.state.timers.remove(&(name, name.is_none().then_some(time)));
    }
}
