//! The queries that keep no state.

use forebay::{Decimal, Error, Stream, Time};
use serde::{Deserialize, Serialize};

use crate::events::{Bid, Event, Text, bids};

#[derive(Clone, Serialize, Deserialize)]
pub struct ShortBid<Price = i64> {
    auction: i64,
    bidder: i64,
    price: Price,
    date_time: Time,
    extra: Text,
}

impl From<Bid> for ShortBid {
    fn from(Bid { auction, bidder, price, date_time, extra, .. }: Bid) -> Self {
        Self { auction, bidder, price, date_time, extra }
    }
}

/// Every bid.
pub fn q0(events: Stream<Event>) -> Stream<ShortBid> {
    bids(events).map("rows", ShortBid::from)
}

/// Every bid, with its price in euros.
pub fn q1(events: Stream<Event>) -> Stream<ShortBid<Decimal>> {
    let rate = Decimal::new(908, 3);
    bids(events).try_map(
        "euros",
        move |Bid { auction, bidder, price, date_time, extra, .. }| {
            let euros = rate.and_then(|rate| rate.checked_mul(price.into()));
            let price = euros.ok_or_else(|| Error::new("the price is too large to convert"))?;
            Ok(ShortBid { auction, bidder, price, date_time, extra })
        },
    )
}

#[derive(Clone, Serialize, Deserialize)]
pub struct AuctionPrice {
    auction: i64,
    price: i64,
}

/// The bids on every 123rd auction.
pub fn q2(events: Stream<Event>) -> Stream<AuctionPrice> {
    bids(events)
        .filter("chosen", |bid| bid.auction % 123 == 0)
        .map("rows", |Bid { auction, price, .. }| AuctionPrice { auction, price })
}
