//! The steps and states that a job declares, and the numbers under which they are stored.

use std::collections::BTreeMap;
use std::fmt;

use forebay_value::{Codec, Shape};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StepKind {
    Source,
    Stateless,
    Keyed,
    Loop,
    Sink,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StateKind {
    Value,
    List,
    Map,
    Expiring,
    Timers,
    /// Ordered by time and not by key, so it has no cell in a key's row.
    Queue,
}

impl StateKind {
    /// Whether it has a cell in a key's row.
    pub fn is_keyed(self) -> bool {
        self != Self::Queue
    }

    pub fn has_pages(self) -> bool {
        !matches!(self, Self::Value | Self::Queue)
    }

    /// As a manifest spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Value => "value",
            Self::List => "list",
            Self::Map => "map",
            Self::Expiring => "expiring",
            Self::Timers => "timers",
            Self::Queue => "queue",
        }
    }
}

impl fmt::Display for StateKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Value => "a value",
            Self::List => "a list",
            Self::Map => "a map",
            Self::Expiring => "an expiring map",
            Self::Timers => "timers",
            Self::Queue => "a queue",
        })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub kind: StateKind,
    pub codec: String,
    pub value: Shape,
    /// The type of a map's keys.
    pub key: Shape,
}

#[derive(Clone)]
pub(crate) struct StateDeclaration {
    pub name: String,
    pub layout: Layout,
}

impl StateDeclaration {
    pub fn new<T, C: Codec<T>>(name: &str, kind: StateKind) -> Self {
        let layout =
            Layout { kind, codec: C::NAME.into(), value: C::shape(), key: Shape::unknown() };
        Self { name: name.into(), layout }
    }

    pub fn keyed_by<K: DeserializeOwned>(mut self) -> Self {
        self.layout.key = Shape::of::<K>();
        self
    }
}

#[derive(Clone)]
pub(crate) struct StepDeclaration {
    pub name: String,
    pub kind: StepKind,
    pub key: Shape,
    pub local: bool,
    pub setting: String,
    pub timer_driven: bool,
    pub states: Vec<StateDeclaration>,
}

impl StepDeclaration {
    pub fn new(name: &str, kind: StepKind) -> Self {
        let (local, setting, timer_driven, states) = Default::default();
        Self {
            name: name.into(),
            kind,
            key: Shape::unknown(),
            local,
            setting,
            timer_driven,
            states,
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Catalog {
    pub steps: BTreeMap<String, StepEntry>,
    /// Steps and states share one series of numbers, and none is used twice.
    pub last_number: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StepEntry {
    /// Also the table of its keys' rows.
    pub number: u32,
    pub kind: StepKind,
    pub key: Shape,
    /// Whether its keys stay in their events' groups.
    pub local: bool,
    /// What gives its state its meaning, such as the length of its windows.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub setting: String,
    /// Whether it is a built-in step whose states and timers must match, as windows' do.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub timer_driven: bool,
    pub states: BTreeMap<String, StateEntry>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StateEntry {
    /// Its tag in a key's row, and the table of its pages or queue entries.
    pub number: u32,
    pub layout: Layout,
    /// The labels of the migrations that its values have been through.
    pub migrations: Vec<String>,
}

impl StepEntry {
    /// Whether it keeps state by key. Broadcast steps, worker lists and outside calls have only queues.
    pub fn has_keys(&self) -> bool {
        self.kind == StepKind::Keyed
            && self.states.values().any(|state| state.layout.kind.is_keyed())
    }
}

impl Catalog {
    /// The steps as people are shown them: in the order of their making, with the sinks last.
    pub fn shown_steps(&self) -> Vec<(&String, &StepEntry)> {
        let mut steps = Vec::from_iter(&self.steps);
        steps.sort_by_key(|(_, entry)| (entry.kind == StepKind::Sink, entry.number));
        steps
    }

    pub fn next_number(&mut self) -> u32 {
        self.last_number += 1;
        self.last_number
    }
}
