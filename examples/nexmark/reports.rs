//! Statistics by day, in all and for three ranks of price.

use forebay::aggregate::{Aggregate, max, min, sum};
use forebay::{Stream, Time};
use serde::{Deserialize, Serialize};

use crate::events::{Event, bids};

const DAY_MILLIS: i64 = 86_400_000;

/// A count in all, and one for each rank.
type Counts = (i64, i64, i64, i64);

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Party {
    Bidder(i64),
    Auction(i64),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct DayReport {
    day: String,
    total_bids: i64,
    rank1_bids: i64,
    rank2_bids: i64,
    rank3_bids: i64,
    total_bidders: i64,
    rank1_bidders: i64,
    rank2_bidders: i64,
    rank3_bidders: i64,
    total_auctions: i64,
    rank1_auctions: i64,
    rank2_auctions: i64,
    rank3_auctions: i64,
}

/// Each day's bids, distinct bidders and distinct auctions.
pub fn q15(events: Stream<Event>) -> Stream<DayReport> {
    type Counted = ((i64, Party), Counts);
    let of_bidder = |((_, party), (all, low, middle, high)): &Counted| match party {
        Party::Bidder(_) => [*all, *low, *middle, *high],
        Party::Auction(_) => [0; 4],
    };
    let of_auction = |((_, party), (all, low, middle, high)): &Counted| match party {
        Party::Bidder(_) => [0; 4],
        Party::Auction(_) => [*all, *low, *middle, *high],
    };
    let totals = (
        sums(of_bidder),
        sums(move |counted| of_bidder(counted).map(i64::signum)),
        sums(move |counted| of_auction(counted).map(i64::signum)),
    );
    bids(events)
        .flat_map("parties", |bid| {
            [Party::Bidder(bid.bidder), Party::Auction(bid.auction)]
                .map(|party| ((day_of(bid.date_time), party), bid.price))
        })
        .key_by(|(key, _)| *key)
        .aggregate("party-counts", sums(|(_, price): &((i64, Party), i64)| one_bid(*price)))
        .key_by(|((day, _), _)| *day)
        .aggregate("day-counts", totals)
        .map("rows", |(day, (bids, bidders, auctions))| DayReport {
            day: date(day),
            total_bids: bids.0,
            rank1_bids: bids.1,
            rank2_bids: bids.2,
            rank3_bids: bids.3,
            total_bidders: bidders.0,
            rank1_bidders: bidders.1,
            rank2_bidders: bidders.2,
            rank3_bidders: bidders.3,
            total_auctions: auctions.0,
            rank1_auctions: auctions.1,
            rank2_auctions: auctions.2,
            rank3_auctions: auctions.3,
        })
}

#[derive(Clone, Serialize, Deserialize)]
pub struct AuctionReport {
    auction: i64,
    day: String,
    total_bids: i64,
    rank1_bids: i64,
    rank2_bids: i64,
    rank3_bids: i64,
    min_price: i64,
    max_price: i64,
    avg_price: i64,
    sum_price: i64,
}

/// Each auction's bids and prices, by day.
pub fn q17(events: Stream<Event>) -> Stream<AuctionReport> {
    let price = |(_, price): &((i64, i64), i64)| *price;
    let statistics = (sums(move |bid| one_bid(price(bid))), min(price), max(price), sum(price));
    bids(events)
        .map("prices", |bid| ((bid.auction, day_of(bid.date_time)), bid.price))
        .key_by(|(key, _)| *key)
        .aggregate("statistics", statistics)
        .map("rows", |((auction, day), (bids, min_price, max_price, sum_price))| AuctionReport {
            auction,
            day: date(day),
            total_bids: bids.0,
            rank1_bids: bids.1,
            rank2_bids: bids.2,
            rank3_bids: bids.3,
            min_price,
            max_price,
            avg_price: sum_price / bids.0,
            sum_price,
        })
}

fn one_bid(price: i64) -> [i64; 4] {
    match price {
        ..10_000 => [1, 1, 0, 0],
        10_000..1_000_000 => [1, 0, 1, 0],
        1_000_000.. => [1, 0, 0, 1],
    }
}

fn sums<T: 'static>(
    counts_of: impl Fn(&T) -> [i64; 4] + Copy + 'static,
) -> impl Aggregate<T, Output = Counts> {
    let column = |index: usize| sum(move |event: &T| counts_of(event)[index]);
    (column(0), column(1), column(2), column(3))
}

/// Days since 1970, in UTC.
fn day_of(time: Time) -> i64 {
    time.millis().div_euclid(DAY_MILLIS)
}

fn date(day: i64) -> String {
    let midnight = Time::from_millis(day * DAY_MILLIS).to_string();
    midnight.split('T').take(1).collect()
}
