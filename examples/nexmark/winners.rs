//! The queries on each auction's winning bid.

use std::cmp::Reverse;

use forebay::aggregate::{count, sum};
use forebay::join::Side;
use forebay::{Context, Data, Handler, Result, Stream, Time, Timer, ValueState, ticks};
use serde::{Deserialize, Serialize};

use crate::events::{Auction, Bid, Event, Text};

#[derive(Clone, Serialize, Deserialize)]
pub struct CategoryPrice {
    category: i64,
    average: i64,
}

/// The average winning price in each category, in whole cents.
pub fn q4(events: Stream<Event>) -> Stream<CategoryPrice> {
    winners(events, |auction| auction.category, |_| ())
        .key_by(|(category, _)| *category)
        .aggregate("prices", (count(), sum(|(_, offer): &(i64, Offer<()>)| offer.price)))
        .map("rows", |(category, (count, sum))| CategoryPrice {
            category,
            average: sum / count as i64,
        })
}

#[derive(Clone, Serialize, Deserialize)]
pub struct WonAuction {
    id: i64,
    item_name: Text,
    description: Text,
    initial_bid: i64,
    reserve: i64,
    date_time: Time,
    expires: Time,
    seller: i64,
    category: i64,
    extra: Text,
    auction: i64,
    bidder: i64,
    price: i64,
    bid_date_time: Time,
    bid_extra: Text,
}

/// Each auction with its winning bid.
pub fn q9(events: Stream<Event>) -> Stream<WonAuction> {
    let won = winners(events, |auction| auction, |bid| (bid.bidder, bid.extra));
    won.map("rows", |(auction, Offer { price, time, details: (bidder, bid_extra) })| WonAuction {
        id: auction.id,
        item_name: auction.item_name,
        description: auction.description,
        initial_bid: auction.initial_bid,
        reserve: auction.reserve,
        date_time: auction.date_time,
        expires: auction.expires,
        seller: auction.seller,
        category: auction.category,
        extra: auction.extra,
        auction: auction.id,
        bidder,
        price,
        bid_date_time: time,
        bid_extra,
    })
}

/// Each auction's best bid, as it expires. The functions pick the details that a query needs.
fn winners<A: Data, B: Data + Ord>(
    events: Stream<Event>,
    of_auction: fn(Auction) -> A,
    of_bid: fn(Bid) -> B,
) -> Stream<(A, Offer<B>)> {
    events
        .flat_map("sides", move |event| match event {
            Event::Auction(auction @ Auction { id, date_time: opens, expires, .. }) => {
                Some((id, Side::Left(Lot { opens, expires, details: of_auction(auction) })))
            }
            Event::Bid(bid @ Bid { auction, price, date_time: time, .. }) => {
                Some((auction, Side::Right(Offer { price, time, details: of_bid(bid) })))
            }
            Event::Person(_) => None,
        })
        .key_by(|(auction, _)| *auction)
        .process("winners", Auctioneer)
}

#[derive(Clone, Serialize, Deserialize)]
struct Lot<A> {
    opens: Time,
    expires: Time,
    details: A,
}

#[derive(Clone, Serialize, Deserialize)]
struct Offer<B> {
    price: i64,
    time: Time,
    details: B,
}

impl<B: Ord> Offer<B> {
    fn rank(&self) -> impl Ord {
        (self.price, Reverse(self.time), &self.details)
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Sale<A, B> {
    lot: Option<Lot<A>>,
    /// All offers until the lot is known, and from then on the best.
    offers: Vec<Offer<B>>,
}

struct Auctioneer;

impl<A: Data, B: Data + Ord> Handler<i64, (i64, Side<Lot<A>, Offer<B>>)> for Auctioneer {
    type State = ValueState<Sale<A, B>>;
    type Output = (A, Offer<B>);

    fn on_event(
        &mut self,
        (_, side): (i64, Side<Lot<A>, Offer<B>>),
        sale: &mut Self::State,
        ctx: &mut Context<i64, Self::Output>,
    ) -> Result<()> {
        let Sale { lot, offers } = sale.or_insert_with(|| Sale { lot: None, offers: Vec::new() });
        match side {
            Side::Left(new) => {
                // A bid at the very time of expiry still counts.
                ctx.set_named_timer("close", new.expires + ticks(1));
                *lot = Some(new);
            }
            Side::Right(offer) => {
                // With no lot by then, the offers came before it opened or after it closed.
                if lot.is_none() && offers.iter().rev().all(|other| other.time < offer.time) {
                    ctx.set_named_timer("close", offer.time + ticks(1));
                }
                offers.push(offer);
            }
        }
        if let Some(lot) = lot {
            let valid = offers.drain(..).filter(|it| (lot.opens..=lot.expires).contains(&it.time));
            let best = valid.max_by(|a, b| a.rank().cmp(&b.rank()));
            offers.extend(best);
        }
        Ok(())
    }

    fn on_timer(
        &mut self,
        _: Timer,
        sale: &mut Self::State,
        ctx: &mut Context<i64, Self::Output>,
    ) -> Result<()> {
        if let Some(Sale { lot: Some(lot), mut offers }) = sale.take()
            && let Some(best) = offers.pop()
        {
            ctx.emit((lot.details, best));
        }
        Ok(())
    }
}
