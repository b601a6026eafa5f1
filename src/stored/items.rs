//! What one state of one key holds, as a series of items whose values are still their codec's bytes.

use forebay_value::{Raw, Time, put_varint};
use serde::{Deserialize, Serialize};

use super::rows::Address;
use crate::Result;
use crate::commit::catalog::StateKind;
use crate::state::expiring::Expiring;
use crate::state::frame::{Coded, Element, Stored};
use crate::state::list::Run;
use crate::state::node::{Node, Root};
use crate::state::timers::Pending;

/// A value, an entry of a list or map, or a timer.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Item {
    /// A map entry's key, or a timer's identity.
    #[serde(with = "serde_bytes")]
    pub entry: Vec<u8>,
    #[serde(with = "serde_bytes")]
    pub value: Vec<u8>,
    /// When it expires or is due.
    pub time: Time,
    pub floor: Time,
    pub cause: u64,
}

pub(super) type Undecoded = Coded<Vec<u8>, Raw>;

/// An entry of a tree's leaf.
pub(super) trait Leaf: Element {
    /// `queued` is when the step's queue looks at it.
    fn of(item: Item, queued: Time) -> Self;
    fn into_item(self) -> Item;
}

impl Leaf for Undecoded {
    fn of(item: Item, _: Time) -> Self {
        Self::new(item.value)
    }

    fn into_item(self) -> Item {
        Item { value: self.0, ..Item::default() }
    }
}

impl Leaf for Expiring<Undecoded> {
    fn of(item: Item, queued: Time) -> Self {
        Self { expiry: item.time, queued, value: Coded::new(item.value) }
    }

    fn into_item(self) -> Item {
        Item { time: self.expiry, ..self.value.into_item() }
    }
}

impl Leaf for Pending {
    fn of(item: Item, queued: Time) -> Self {
        Self { due: item.time, floor: item.floor, cause: item.cause, queued }
    }

    fn into_item(self) -> Item {
        Item { time: self.due, floor: self.floor, cause: self.cause, ..Item::default() }
    }
}

pub(super) fn page_address((group, key): &Address, page: u64) -> Address {
    let mut key = key.clone();
    put_varint(&mut key, page);
    (*group, key)
}

type Fetch<'a> = &'a mut dyn FnMut(u64) -> Result<Vec<u8>>;
pub(super) type Each<'a> = &'a mut dyn FnMut(Item) -> Result<()>;

/// Presents a cell's items in order, and fetches one page at a time.
pub(super) fn walk(kind: StateKind, cell: &[u8], fetch: Fetch<'_>, each: Each<'_>) -> Result<()> {
    match kind {
        StateKind::Value | StateKind::Queue => each(Item { value: cell.into(), ..Item::default() }),
        StateKind::List => {
            let tail = Run::<Undecoded>::decode(cell)?;
            let mut present = |run: Run<Undecoded>| {
                run.entries.into_iter().try_for_each(|entry| each(entry.into_item()))
            };
            for page in 0..tail.pages_before {
                present(Run::decode(&fetch(page.into())?)?)?;
            }
            present(tail)
        }
        StateKind::Map => descend(Root::<Undecoded>::decode(cell)?.node, fetch, each),
        StateKind::Expiring => {
            descend(Root::<Expiring<Undecoded>>::decode(cell)?.node, fetch, each)
        }
        StateKind::Timers => descend(Root::<Pending>::decode(cell)?.node, fetch, each),
    }
}

fn descend<E: Leaf>(node: Node<E>, fetch: Fetch<'_>, each: Each<'_>) -> Result<()> {
    match node {
        Node::Leaf(entries) => (entries.into_iter())
            .try_for_each(|(key, entry)| each(Item { entry: key.to_vec(), ..entry.into_item() })),
        Node::Inner(children) => children.into_iter().try_for_each(|(_, page)| {
            descend(Node::<E>::decode(&fetch(page)?)?, &mut *fetch, &mut *each)
        }),
    }
}
