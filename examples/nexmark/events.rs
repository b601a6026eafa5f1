//! The input: one event a line, such as `{"bid": {"auction": 1007, …}}`. Prices are in cents.

use forebay::{Stream, Time};
use serde::{Deserialize, Serialize};

/// Stored inline up to 24 bytes.
pub type Text = compact_str::CompactString;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Person(Person),
    Auction(Auction),
    Bid(Bid),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Person {
    pub id: i64,
    pub name: Text,
    pub email_address: Text,
    pub credit_card: Text,
    pub city: Text,
    pub state: Text,
    pub date_time: Time,
    pub extra: Text,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Auction {
    pub id: i64,
    pub item_name: Text,
    pub description: Text,
    pub initial_bid: i64,
    pub reserve: i64,
    pub date_time: Time,
    pub expires: Time,
    pub seller: i64,
    pub category: i64,
    pub extra: Text,
}

/// Bids compare field by field, which settles ties in a ranking.
#[derive(Clone, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Bid {
    pub auction: i64,
    pub bidder: i64,
    pub price: i64,
    pub channel: Text,
    pub url: Text,
    pub date_time: Time,
    pub extra: Text,
}

impl Event {
    pub fn time(&self) -> Time {
        match self {
            Self::Person(person) => person.date_time,
            Self::Auction(auction) => auction.date_time,
            Self::Bid(bid) => bid.date_time,
        }
    }
}

pub fn bids(events: Stream<Event>) -> Stream<Bid> {
    events.flat_map("bids", |event| match event {
        Event::Bid(bid) => Some(bid),
        _ => None,
    })
}
