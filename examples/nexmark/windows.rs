//! The queries over windows of ten seconds.

use std::time::Duration;

use forebay::aggregate::{Aggregate, count, max};
use forebay::window::{Window, Windows};
use forebay::{Data, Result, Stream, Time, seconds};
use serde::{Deserialize, Serialize};

use crate::events::{Bid, Event, Text, bids};
use crate::selections::ShortBid;

const LENGTH: Duration = seconds(10);
const SLIDE: Duration = seconds(2);

#[derive(Clone, Serialize, Deserialize)]
pub struct HotItem {
    auction: i64,
    num: u64,
}

/// Every two seconds, the auctions with the most bids in the last ten.
pub fn q5(events: Stream<Event>) -> Result<Stream<HotItem>> {
    Ok(bids(events)
        .map("auctions", |bid| bid.auction)
        .key_by(|auction| *auction)
        .window(Windows::sliding(LENGTH, SLIDE)?)
        .aggregate("counts", count())
        .key_by(|counted| counted.end)
        .window(Windows::tumbling(SLIDE)?)
        .aggregate("hottest", Leaders(|counted: &Window<i64, u64>| counted.value))
        .flat_map("rows", |hottest| {
            hottest.value.into_iter().map(|it| HotItem { auction: it.key, num: it.value })
        }))
}

/// The highest bids of each window.
pub fn q7(events: Stream<Event>) -> Result<Stream<ShortBid>> {
    Ok(bids(events)
        .key_by(|_| ())
        .window(Windows::tumbling(LENGTH)?)
        .aggregate("highest", Leaders(|bid: &Bid| bid.price))
        .flat_map("rows", |highest| highest.value.into_iter().map(ShortBid::from)))
}

#[derive(Clone, Serialize, Deserialize)]
pub struct NewSeller {
    id: i64,
    name: Text,
    start_time: Time,
}

/// The people who joined and opened an auction in the same window.
pub fn q8(events: Stream<Event>) -> Result<Stream<NewSeller>> {
    // A person's id, with a name if they joined, and with none if they opened an auction.
    type Act = (i64, Option<Text>);
    Ok(events
        .flat_map("acts", |event| match event {
            Event::Person(person) => Some((person.id, Some(person.name))),
            Event::Auction(auction) => Some((auction.seller, None)),
            Event::Bid(_) => None,
        })
        .key_by(|(person, _)| *person)
        .window(Windows::tumbling(LENGTH)?)
        .aggregate("people", (max(|act: &Act| act.1.clone()), max(|act: &Act| act.1.is_none())))
        .flat_map("rows", |Window { key: id, start: start_time, value: (name, sold), .. }| {
            name.filter(|_| sold).map(|name| NewSeller { id, name, start_time })
        }))
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Session {
    bidder: i64,
    bid_count: u64,
    start_time: Time,
    end_time: Time,
}

/// The number of bids in each of a bidder's sessions.
pub fn q11(events: Stream<Event>) -> Result<Stream<Session>> {
    Ok(bids(events)
        .map("bidders", |bid| bid.bidder)
        .key_by(|bidder| *bidder)
        .window(Windows::sessions(LENGTH)?)
        .aggregate("sessions", count())
        .map("rows", |session| Session {
            bidder: session.key,
            bid_count: session.value,
            start_time: session.start,
            end_time: session.end,
        }))
}

/// All the events that share the highest score.
struct Leaders<F>(F);

impl<T: Data, S: Ord, F: Fn(&T) -> S + 'static> Aggregate<T> for Leaders<F> {
    type Accumulator = Vec<T>;
    type Output = Vec<T>;

    fn empty(&self) -> Vec<T> {
        Vec::new()
    }

    fn add(&self, leaders: &mut Vec<T>, event: &T) -> Result<()> {
        let (score, best) = (Some(self.0(event)), leaders.first().map(&self.0));
        if score > best {
            leaders.clear();
        }
        if score >= best {
            leaders.push(event.clone());
        }
        Ok(())
    }

    fn merge(&self, leaders: &mut Vec<T>, others: &Vec<T>) -> Result<()> {
        others.iter().try_for_each(|event| self.add(leaders, event))
    }

    fn result(&self, leaders: &Vec<T>) -> Result<Vec<T>> {
        Ok(leaders.clone())
    }
}
