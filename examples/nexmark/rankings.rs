//! The queries that keep whole bids by rank.

use forebay::aggregate::{max, top_k};
use forebay::{Stream, Time};
use serde::{Deserialize, Serialize};

use crate::events::{Bid, Event, Text, bids};

/// Each bidder's last bid on each auction.
pub fn q18(events: Stream<Event>) -> Stream<Bid> {
    bids(events)
        .key_by(|bid| (bid.bidder, bid.auction))
        .aggregate("last", max(|bid: &Bid| (bid.date_time, bid.clone())))
        .map("rows", |(_, (_, bid))| bid)
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RankedBid {
    auction: i64,
    bidder: i64,
    price: i64,
    channel: Text,
    url: Text,
    date_time: Time,
    extra: Text,
    rank_number: u32,
}

/// Each auction's ten highest bids.
pub fn q19(events: Stream<Event>) -> Stream<RankedBid> {
    bids(events)
        .key_by(|bid| bid.auction)
        .aggregate("highest", top_k(10, |bid: &Bid| (bid.price, bid.clone())))
        .flat_map("rows", |(_, highest)| {
            highest.into_iter().zip(1..).map(|((_, bid), rank_number)| {
                let Bid { auction, bidder, price, channel, url, date_time, extra } = bid;
                RankedBid { auction, bidder, price, channel, url, date_time, extra, rank_number }
            })
        })
}
