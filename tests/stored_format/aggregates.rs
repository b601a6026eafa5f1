//! The accumulators of aggregates and sketches, batch updates and deduplication.

use std::collections::BTreeSet;

use forebay::aggregate::{Aggregate, count, max, mean, min, sum, top_k};
use forebay::sketch::{distinct_count, lossy_counts, quantiles, reservoir};
use forebay::{Decimal, Result, hours};

use crate::harness::{Event, keyed, sorted};
use crate::sample::{Branch, assert_lines, by_key, events, finished, lines, lines_of};

fn value(event: &Event) -> i64 {
    event.value
}

/// The last events repeat the items of the first, which a changed hash would count again.
fn item(event: &Event) -> i64 {
    event.value % 57
}

const BRANCHES: &[Branch] = &[
    ("totals", |name, events| {
        let quarters = sum(|event: &Event| event.value as f64 / 4.0);
        let cents = sum(|event: &Event| format!("{}.01", event.value).parse::<Decimal>().unwrap());
        let ranks = (min(value), max(|event: &Event| -event.value), top_k(30, value));
        let all = (count(), sum(value), quarters, cents, mean(value), ranks);
        Ok(lines(name, keyed(events).aggregate(name, all), |(key, all)| {
            format!("{key} {} {} {} {} {} {:?}", all.0, all.1, all.2, all.3, all.4, all.5)
        }))
    }),
    ("sketches", |name, events| {
        let shares = quantiles(&[0.0, 1.0], |event: &Event| event.value as f64)?;
        let frequent = lossy_counts(0.001, |event: &Event| event.value % 2)?;
        let all = (distinct_count(item), shares, frequent, reservoir(5, value));
        Ok(lines(name, keyed(events).aggregate(name, all), |(key, all)| {
            let frequent = sorted(all.2.iter().map(|it| (it.item, it.count)));
            format!(
                "{key} {} {:?} {frequent:?} {:?}",
                all.0,
                all.1,
                sorted(all.3.iter().map(value))
            )
        }))
    }),
    ("many", |name, events| {
        // Enough items for the sketch to give up its exact list.
        let items =
            events.flat_map("items", |it| Vec::from_iter(item(&it) * 30..item(&it) * 30 + 30));
        let counts = items.key_by(|_| ()).aggregate(name, distinct_count(|item: &i64| *item));
        Ok(lines(name, counts, |((), count)| count.to_string()))
    }),
    ("updates", |name, events| {
        let counts = keyed(events).update_by_key(name, |events, count: Option<usize>| {
            Ok(Some(count.unwrap_or(0) + events.len()))
        });
        Ok(lines(name, counts, |(key, count)| format!("{key} {:02}", count.unwrap())))
    }),
    ("unique", |name, events| {
        Ok(lines(name, keyed(events).deduplicate(name, hours(25)), |event| event.value.to_string()))
    }),
];

fn totals((key, events): (String, Vec<Event>)) -> String {
    let values = sorted(events.iter().map(value));
    let (count, sum) = (values.len(), values.iter().sum::<i64>());
    let ranks = (values[0], -values[0], Vec::from_iter(values.iter().rev().take(30)));
    let (quarters, mean) = (sum as f64 / 4.0, sum as f64 / count as f64);
    format!("{key} {count} {sum} {quarters} {sum}.{count:02} {mean} {ranks:?}")
}

fn sketches((key, events): (String, Vec<Event>)) -> String {
    let values = sorted(events.iter().map(value));
    let distinct = BTreeSet::from_iter(events.iter().map(item)).len();
    let ends = [values[0], values[values.len() - 1]].map(|value| value as f64);
    let parities = [0, 1].map(|rest| (rest, values.iter().filter(|n| *n % 2 == rest).count()));
    let frequent = Vec::from_iter(parities.into_iter().filter(|(_, count)| *count > 0));
    // Only its hash says what a reservoir keeps, so this one takes all events with no job around it.
    let reservoir = reservoir(5, value);
    let mut drawn = reservoir.empty();
    events.iter().for_each(|event| reservoir.add(&mut drawn, event).unwrap());
    let drawn = sorted(reservoir.result(&drawn).unwrap().iter().map(value));
    format!("{key} {distinct} {ends:?} {frequent:?} {drawn:?}")
}

#[test]
fn results_count_the_events_from_before_and_after() -> Result<()> {
    for site in finished("aggregates", BRANCHES)? {
        assert_lines(&site, "totals", by_key().into_iter().map(totals));
        assert_lines(&site, "sketches", by_key().into_iter().map(sketches));

        let many: f64 = lines_of(&site, "many").concat().parse()?;
        assert!((many / (57.0 * 30.0) - 1.0).abs() < 0.03, "{many}");

        let updates = lines_of(&site, "updates");
        for (key, events) in by_key() {
            let last = updates.iter().rfind(|line| line.starts_with(&format!("{key} ")));
            assert_eq!(last, Some(&format!("{key} {:02}", events.len())));
        }

        let mut passed = Vec::<Event>::new();
        for event in events() {
            if !passed.iter().any(|it| it.key == event.key && (it.time - event.time).abs() < 25) {
                passed.push(event);
            }
        }
        assert_lines(&site, "unique", passed.iter().map(|event| event.value.to_string()));
    }
    Ok(())
}
