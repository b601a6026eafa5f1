//! A computation's internal states. Each is stored as its bytes, under its name in the spec.

use forebay::codec::Raw;
use forebay::host::{Named, NamedKind, NamedStates};
use forebay::{KeyedStream, Time, Value};

use crate::rows::Message;
use crate::spec::Function;

pub type States = NamedStates<String, Vec<u8>, Raw>;

/// The event time of each pending Flow timer, by the timer's name.
const TIMER_TIMES: &str = "$timer-times";
/// A state that expires is a map of this one entry.
const SOLE_ENTRY: &str = "";

pub fn declare(keyed: &mut KeyedStream<Value, Message>, function: &Function, is_extended: bool) {
    let mut states = Vec::from_iter(function.states.iter().map(|state| {
        (state.name.clone(), if state.expires { NamedKind::Expiring } else { NamedKind::Value })
    }));
    if !is_extended && !function.timers.is_empty() {
        states.push((TIMER_TIMES.into(), NamedKind::Map));
    }
    States::declare_on(keyed, &states);
}

fn find<'a>(states: &'a States, name: &str) -> Option<&'a Named<String, Vec<u8>, Raw>> {
    states.0.iter().find(|(other, _)| other == name).map(|(_, state)| state)
}

fn edit<'a>(states: &'a mut States, name: &str) -> Option<&'a mut Named<String, Vec<u8>, Raw>> {
    states.0.iter_mut().find(|(other, _)| other == name).map(|(_, state)| state)
}

/// A state's bytes and expiry, if the input at hand can see it.
pub fn get(states: &States, name: &str) -> Option<(Vec<u8>, Option<Time>)> {
    match find(states, name)? {
        Named::Value(state) => Some((state.get()?.clone(), None)),
        Named::Expiring(state) => {
            Some((state.get(SOLE_ENTRY)?, state.expiry(SOLE_ENTRY).filter(|it| *it != Time::MAX)))
        }
        Named::List(_) | Named::Map(_) => None,
    }
}

pub fn set(states: &mut States, name: &str, bytes: Option<Vec<u8>>, expiry: Option<Time>) {
    match (edit(states, name), bytes) {
        (Some(Named::Value(state)), Some(bytes)) => state.set(bytes),
        (Some(Named::Value(state)), None) => state.clear(),
        (Some(Named::Expiring(state)), Some(bytes)) => {
            state.insert(SOLE_ENTRY, bytes, expiry.unwrap_or(Time::MAX));
        }
        (Some(Named::Expiring(state)), None) => state.clear(),
        _ => {}
    }
}

pub fn timer_time(states: &States, timer: &str) -> Option<Time> {
    let Named::Map(times) = find(states, TIMER_TIMES)? else { return None };
    Some(Time::from_micros(i64::from_be_bytes(times.get(timer)?.try_into().ok()?)))
}

pub fn set_timer_time(states: &mut States, timer: &str, time: Option<Time>) {
    let Some(Named::Map(times)) = edit(states, TIMER_TIMES) else { return };
    match time {
        Some(time) => times.insert(timer, time.micros().to_be_bytes().into()),
        None => times.remove(timer),
    };
}
