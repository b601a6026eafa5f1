//! Nexmark's people, auctions and bids as JSON Lines, in the proportions and sizes of the suite
//! for Flink. The same flags always give the same bytes.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use jiff::Timestamp;

/// 2025-01-01T00:00:00Z.
const START_MILLIS: i64 = 1_735_689_600_000;
/// A round is one person, three auctions and then bids.
const ROUND: i64 = 50;
const AUCTIONS_A_ROUND: i64 = 3;
const FIRST_ID: i64 = 1_000;
const OPEN_AUCTIONS: i64 = 100;
const ACTIVE_PEOPLE: i64 = 1_000;
/// An event may name an id this far ahead of the newest, so joins meet both orders.
const LEAD: i64 = 10;
/// One of each so many ids is hot, until the next such id appears.
const HOT_EVERY: i64 = 100;

const STATES: [&str; 6] = ["AZ", "CA", "ID", "OR", "WA", "WY"];
const CITIES: [&str; 6] = ["Tucson", "Sacramento", "Twin Falls", "Eugene", "Spokane", "Laramie"];
const GIVEN_NAMES: [&str; 8] = ["Ada", "Boris", "Carmen", "Dev", "Edith", "Femi", "Greta", "Hugo"];
const SURNAMES: [&str; 8] =
    ["Alvarez", "Berg", "Chandra", "Dubois", "Eriksen", "Fujita", "Grant", "Haddad"];
const HOT_CHANNELS: [&str; 4] = ["Search", "Friends", "Portal", "Store"];
const OTHER_CHANNELS: usize = 10_000;

pub fn run(mut args: pico_args::Arguments) -> Result<()> {
    let events: i64 = args.value_from_str("--events")?;
    let per_second: i64 = args.value_from_str("--per-second")?;
    let mut site = Site::new(args.value_from_str("--seed")?, per_second);
    let path: PathBuf = args.free_from_str()?;
    ensure!(per_second > 0, "--per-second must be 1 or more");

    let file = File::create(&path).with_context(|| format!("cannot create {}", path.display()))?;
    let mut out = BufWriter::with_capacity(1 << 20, file);
    for number in 0..events {
        let round = number / ROUND;
        let time = Timestamp::from_millisecond(START_MILLIS + number * 1000 / per_second)?;
        match number % ROUND {
            0 => site.person(&mut out, round, time)?,
            place @ ..=AUCTIONS_A_ROUND => site.auction(&mut out, round, place - 1, time)?,
            _ => site.bid(&mut out, round, time)?,
        }
    }
    // Write-back must not run beside the first contender.
    Ok(out.into_inner()?.sync_all()?)
}

/// Within it, people and auctions are numbered from 0, and a round has its person's number.
struct Site {
    random: Rng,
    mean_auction_millis: i64,
    /// Names with their URLs, the hot ones first.
    channels: Vec<(String, String)>,
    /// Padding is cut from this, which is far cheaper than drawing each letter.
    letters: String,
}

impl Site {
    fn new(seed: u64, per_second: i64) -> Self {
        let mut random = Rng::with_seed(seed);
        let letters = (0..1 << 20).map(|_| random.lowercase()).collect();
        let events_while_open = OPEN_AUCTIONS * ROUND / AUCTIONS_A_ROUND;
        let mean_auction_millis = (events_while_open * 1000 / per_second.max(1)).max(1);
        let mut site = Self { random, mean_auction_millis, channels: Vec::new(), letters };
        for name in HOT_CHANNELS {
            let url = site.url();
            site.channels.push((name.to_owned(), url));
        }
        for number in 0..OTHER_CHANNELS {
            let mut url = site.url();
            if site.random.u8(..10) > 0 {
                url += &format!("&channel_id={}", site.random.i32(0..));
            }
            site.channels.push((format!("channel-{number}"), url));
        }
        site
    }

    fn person(&mut self, out: &mut impl Write, round: i64, time: Timestamp) -> Result<()> {
        let id = FIRST_ID + round;
        let name = format!("{} {}", self.one_of(&GIVEN_NAMES), self.one_of(&SURNAMES));
        let email = format!("{}@{}.com", self.words(7, '.'), self.words(5, '-'));
        let card = [(); 4].map(|()| format!("{:04}", self.random.u32(..10_000))).join(" ");
        let (city, state) = (self.one_of(&CITIES), self.one_of(&STATES));
        let size = 8 + name.len() + email.len() + card.len() + city.len() + state.len();
        let extra = self.padding(200 - size);
        write!(out, r#"{{"person":{{"id":{id},"name":"{name}","email_address":"{email}","#)?;
        write!(out, r#""credit_card":"{card}","city":"{city}","state":"{state}","#)?;
        Ok(writeln!(out, r#""date_time":"{time:.3}","extra":"{extra}"}}}}"#)?)
    }

    fn auction(
        &mut self,
        out: &mut impl Write,
        round: i64,
        place: i64,
        time: Timestamp,
    ) -> Result<()> {
        let id = FIRST_ID + round * AUCTIONS_A_ROUND + place;
        let seller = FIRST_ID + self.someone(round, 0);
        let category = self.random.u8(10..15);
        let initial = self.price();
        let reserve = initial + self.price();
        let length = self.random.i64(1..=2 * self.mean_auction_millis);
        let expires = Timestamp::from_millisecond(time.as_millisecond() + length)?;
        let (item, description) = (self.words(20, ' '), self.words(100, ' '));
        let extra = self.padding(500 - 48 - item.len() - description.len());
        write!(out, r#"{{"auction":{{"id":{id},"item_name":"{item}","#)?;
        write!(out, r#""description":"{description}","initial_bid":{initial},"#)?;
        write!(out, r#""reserve":{reserve},"date_time":"{time:.3}","expires":"{expires:.3}","#)?;
        Ok(writeln!(out, r#""seller":{seller},"category":{category},"extra":"{extra}"}}}}"#)?)
    }

    fn bid(&mut self, out: &mut impl Write, round: i64, time: Timestamp) -> Result<()> {
        let newest = (round + 1) * AUCTIONS_A_ROUND - 1;
        let auction = if self.random.bool() {
            newest - newest % HOT_EVERY
        } else {
            self.random.i64((newest - OPEN_AUCTIONS).max(0)..=newest + LEAD)
        };
        let (auction, bidder) = (FIRST_ID + auction, FIRST_ID + self.someone(round, 1));
        let price = self.price();
        let hot = HOT_CHANNELS.len();
        let channels = if self.random.bool() { 0..hot } else { hot..self.channels.len() };
        let (channel, url) = &self.channels[self.random.usize(channels)];
        write!(out, r#"{{"bid":{{"auction":{auction},"bidder":{bidder},"price":{price},"#)?;
        write!(out, r#""channel":"{channel}","url":"{url}","date_time":"{time:.3}","#)?;
        Ok(writeln!(out, r#""extra":"{}"}}}}"#, self.padding(100 - 32))?)
    }

    /// Three times in four the hot one. `role` keeps the hot seller and the hot bidder apart.
    fn someone(&mut self, newest: i64, role: i64) -> i64 {
        if self.random.u8(..4) > 0 {
            newest - newest % HOT_EVERY + role
        } else {
            self.random.i64((newest + 1 - ACTIVE_PEOPLE).max(0)..=newest + LEAD)
        }
    }

    /// Cents, from one dollar to a million, with each power of ten as likely as the next.
    fn price(&mut self) -> i64 {
        10f64.powf(2.0 + 6.0 * self.random.f64()).round() as i64
    }

    fn url(&mut self) -> String {
        let path = [(); 3].map(|()| self.words(5, '_')).join("/");
        format!("https://www.example.com/{path}/item.htm?query=1")
    }

    fn words(&mut self, shorter_than: usize, space: char) -> String {
        let length = self.random.usize(3..shorter_than);
        let letter = |_| if self.random.u8(..13) == 0 { space } else { self.random.lowercase() };
        (0..length).map(letter).collect()
    }

    /// Letters, within a fifth of this many.
    fn padding(&mut self, mean: usize) -> &str {
        let length = self.random.usize(mean - mean / 5..=mean + mean / 5);
        let start = self.random.usize(..self.letters.len() - length);
        &self.letters[start..start + length]
    }

    fn one_of(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.random.usize(..choices.len())]
    }
}
