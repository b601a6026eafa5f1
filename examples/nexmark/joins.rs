//! Joins with no bound in time, of many events to the one whose id they name.

use forebay::join::Side;
use forebay::{Data, Stream, Time, ValueState};
use serde::{Deserialize, Serialize};

use crate::events::{Event, Person, Text};

const CATEGORY: i64 = 10;

#[derive(Clone, Serialize, Deserialize)]
pub struct LocalItem {
    name: Text,
    city: Text,
    state: Text,
    id: i64,
}

/// Who sells in category 10 from Oregon, Idaho or California, and in which auctions?
pub fn q3(events: Stream<Event>) -> Stream<LocalItem> {
    let sides = events.flat_map("sides", |event| match event {
        Event::Auction(auction) if auction.category == CATEGORY => {
            Some((auction.seller, Side::Left(auction.id)))
        }
        Event::Person(Person { id, name, city, state, .. }) => {
            let local = matches!(state.as_str(), "OR" | "ID" | "CA");
            Some((id, Side::Right(local.then_some((name, city, state)))))
        }
        _ => None,
    });
    join_by_id("sellers", sides, |id, (name, city, state)| LocalItem { name, city, state, id })
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ExpandedBid {
    auction: i64,
    bidder: i64,
    price: i64,
    channel: Text,
    url: Text,
    bid_date_time: Time,
    bid_extra: Text,
    item_name: Text,
    description: Text,
    initial_bid: i64,
    reserve: i64,
    auction_date_time: Time,
    expires: Time,
    seller: i64,
    category: i64,
    auction_extra: Text,
}

/// Each bid in category 10, with its auction.
pub fn q20(events: Stream<Event>) -> Stream<ExpandedBid> {
    let sides = events.flat_map("sides", |event| match event {
        Event::Bid(bid) => Some((bid.auction, Side::Left(bid))),
        Event::Auction(auction) => {
            Some((auction.id, Side::Right((auction.category == CATEGORY).then_some(auction))))
        }
        Event::Person(_) => None,
    });
    join_by_id("auctions", sides, |bid, auction| ExpandedBid {
        auction: bid.auction,
        bidder: bid.bidder,
        price: bid.price,
        channel: bid.channel,
        url: bid.url,
        bid_date_time: bid.date_time,
        bid_extra: bid.extra,
        item_name: auction.item_name,
        description: auction.description,
        initial_bid: auction.initial_bid,
        reserve: auction.reserve,
        auction_date_time: auction.date_time,
        expires: auction.expires,
        seller: auction.seller,
        category: auction.category,
        auction_extra: auction.extra,
    })
}

/// What is known of the one right event of an id.
#[derive(Clone, Serialize, Deserialize)]
enum Partner<L, R> {
    AwaitedBy(Vec<L>),
    Wanted(R),
    Unwanted,
}

/// A right event of `None` is one that the query leaves out, so that nothing waits for it.
fn join_by_id<L: Data, R: Data, Row: Data>(
    name: &str,
    sides: Stream<(i64, Side<L, Option<R>>)>,
    row: impl Fn(L, R) -> Row + 'static,
) -> Stream<Row> {
    let keyed = sides.key_by(|(id, _)| *id);
    keyed.apply(name, move |(_, side), partner: &mut ValueState<Partner<L, R>>, ctx| {
        match (side, partner.get()) {
            (Side::Left(left), Some(Partner::Wanted(right))) => ctx.emit(row(left, right.clone())),
            (Side::Left(_), Some(Partner::Unwanted)) => {}
            (Side::Left(left), _) => match partner.get_mut() {
                Some(Partner::AwaitedBy(waiting)) => waiting.push(left),
                _ => partner.set(Partner::AwaitedBy(vec![left])),
            },
            (Side::Right(None), _) => partner.set(Partner::Unwanted),
            (Side::Right(Some(right)), _) => {
                if let Some(Partner::AwaitedBy(waiting)) = partner.take() {
                    waiting.into_iter().for_each(|left| ctx.emit(row(left, right.clone())));
                }
                partner.set(Partner::Wanted(right));
            }
        }
        Ok(())
    })
}
